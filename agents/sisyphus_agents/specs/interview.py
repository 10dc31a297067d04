"""Zeus's interview: from the user's answers to a valid spec on disk, and the offer to run it."""

import asyncio
import inspect
import json
from pathlib import Path

from sisyphus_agents.orchestration.hub import Hub
from sisyphus_agents.orchestration.lanes import Assignment
from sisyphus_agents.proof.verdict import Facts, Verdict
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.records import MAIN
from sisyphus_agents.specs.job import Order
from sisyphus_agents.specs.layers import layer_names, load_layer
from sisyphus_agents.specs.saving import clear, rewrite, shown
from sisyphus_agents.specs.thanatos import Thanatos
from sisyphus_agents.specs.tools import Proposal, SubmitSpec, accepted
from sisyphus_agents.tools.effects import Edits
from sisyphus_agents.workspace.files.diffs import unified


async def interview(hub: Hub, wish: str) -> Facts:
    runtime, top = hub.runtime, hub.runtime.top
    brief = await asyncio.to_thread(_brief, wish)
    id = hub.lanes.start(top, Assignment(runtime.catalog.agents["zeus"], wish or "Write a spec with the user", brief))
    await hub.lanes.wait(top, id, cancel_with_waiter=True)
    lane = runtime.state.lanes[id]
    if not (given := accepted(runtime.state.threads[id].history, SubmitSpec.name)):
        reason = f"no spec was written. {lane.reason}".removesuffix(". ")
        return Facts(stop=Verdict("error", reason)) if lane.state == "failed" else Facts(summary=reason)
    proposal = Proposal.model_validate(given)
    path = top.cwd / Path(proposal.path).expanduser()
    name = shown(runtime, path)
    text = json.dumps(json.loads(proposal.spec.encode()), indent=2, ensure_ascii=False) + "\n"
    diff = unified(name, None, text)
    await clear(runtime, Edits(path, diff))
    await rewrite(runtime, path, lambda _: text)
    runtime.emit(ev.Notice(f"Saved {name}. /spec {name} runs it."))
    runtime.tell(MAIN, "context", f"The user wrote the spec {name} with /spec.")
    answer = await runtime.asker.ask(ev.Asked(0, MAIN, "permission", f"Run {name} now?", diff, "diff"))
    if answer.granted:
        return await (await Thanatos.admit(hub, Order(Path(name)))).run()
    return Facts(unfinished=f"{name} is a valid spec, and has not been run")


def _brief(wish: str) -> str:
    lines = []
    for name in layer_names():
        lines.append(f'The checks of the layer "{name}":')
        lines += [f"- {check}: {inspect.getdoc(kind)}" for check, kind in load_layer(name).criteria().items()]
    return "\n".join([*lines, "", f"The user wants: {wish}" if wish else "Ask the user what document they want."])
