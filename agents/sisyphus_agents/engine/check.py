"""`sisyphus check`: the proof, on a change that anybody made."""

import asyncio
from collections.abc import Callable

from sisyphus_agents.changes.since_commit import changes_since, find_base, messages_since
from sisyphus_agents.config.options import Options
from sisyphus_agents.engine import opening
from sisyphus_agents.engine.session import Session
from sisyphus_agents.loop import wording
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.records import Evidence

report_text = wording.evidence_text


async def check(
    options: Options, base: str | None, review: bool, on_event: Callable[[ev.Event], None], *, only_run: bool = False
) -> Evidence:
    """Raises UsageError. Only a review needs a model. `only_run` runs every check, and looks at no change."""
    hub = await asyncio.to_thread(opening.assemble, options, for_work=review)
    runtime, proving, session = hub.runtime, hub.evidence.proving, Session(hub)
    root = runtime.workspace.root

    async def follow() -> None:
        async for batch in session.events():
            for event in batch:
                on_event(event)

    following = asyncio.create_task(follow())
    try:
        commit = "" if only_run else await asyncio.to_thread(find_base, root, base)
        if review:
            await runtime.models.check(runtime.top.model)
        opening.begin(hub, sandbox := await runtime.workspace.shell.sandbox())
        if not sandbox and runtime.mode != "full":
            runtime.emit(ev.Notice(f"The checks run with no sandbox. {runtime.workspace.shell.remedy}", "warning"))
        confined = runtime.mode != "full"
        texts = {} if only_run else await changes_since(root, commit, runtime.workspace.shell, confined=confined)
        proving.runner.standalone = True
        proving.inspectors.clear()  # a language server compares with a session's own edits
        subject = await proving.prove(texts, await proving.choose(texts, [*texts]), afresh=True)
        if review and texts:
            claim = await asyncio.to_thread(messages_since, root, commit)
            proving.update(proof=await hub.evidence.reviewer.review(subject, runtime.state.evidence, (), claim))
        return runtime.state.evidence
    finally:
        await session.close()
        await following
