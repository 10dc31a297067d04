"""`/review [BASE]`: the proof and the reviewer, on a change that anybody made."""

import asyncio
import functools

from sisyphus_agents.changes.since_commit import find_base, messages_since
from sisyphus_agents.orchestration.hub import Hub, SlashCommand
from sisyphus_agents.orchestration.proving import cancel_unfinished
from sisyphus_agents.proof.change import Change
from sisyphus_agents.proof.render.text import evidence_text
from sisyphus_agents.proof.since_commit import change_since
from sisyphus_agents.proof.verdict import Facts
from sisyphus_agents.protocol.records import MAIN
from sisyphus_agents.protocol.text import clip

_TOLD_BYTES = 6_000


def install(hub: Hub) -> None:
    about = "Have the checks and the reviewer judge what is uncommitted, or the branch since BASE"
    hub.slashes["review"] = SlashCommand(about, functools.partial(_start, hub))


def _start(hub: Hub, base: str) -> None:
    commit = find_base(hub.runtime.workspace.root, base or None)
    hub.turns.perform(f"/review {base}".strip(), functools.partial(_review, hub, commit))


async def _review(hub: Hub, commit: str) -> Facts:
    runtime, proving, ledger = hub.runtime, hub.evidence.proving, hub.runtime.workspace.ledger
    committed = await change_since(ledger.root, commit, runtime.workspace.shell, confined=runtime.mode != "full")
    if not committed.texts:
        return Facts(summary="there is no change to review")
    # A green verdict covers all of the agents' earlier work, so what they committed themselves is judged too.
    change = Change(ledger.root, {**await ledger.unproved(), **committed.texts}, third_party=committed.third_party)
    try:
        await proving.prove(change, await proving.choose(change), afresh=True, held_to=hub.evidence.examples.held_to)
        tree, claim = await ledger.tree(), await asyncio.to_thread(messages_since, ledger.root, commit)
        await hub.evidence.review(change, tree, claim)
    finally:
        cancel_unfinished(runtime)
        proving.log()
    await hub.evidence.refresh()
    result = clip(evidence_text(runtime.state.evidence), _TOLD_BYTES)
    runtime.tell(MAIN, "context", f"The user had the change since {commit[:12]} reviewed:\n{result}")
    return Facts(runtime.state.evidence)
