"""Zeus's interview: from the user's answers to a valid spec on disk, and the offer to run it."""

import asyncio
import functools
import inspect
import json
import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.orchestration.consult import NoAnswer, Question, consult
from sisyphus_agents.orchestration.forms import Call
from sisyphus_agents.orchestration.hub import Hub
from sisyphus_agents.orchestration.lanes import Assignment
from sisyphus_agents.proof.verdict import Facts, Verdict
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import Refusal, UsageError
from sisyphus_agents.protocol.records import MAIN
from sisyphus_agents.protocol.text import encodable
from sisyphus_agents.specs.job import Order, prepare
from sisyphus_agents.specs.layers import layer_names, load_layer
from sisyphus_agents.specs.saving import clear, rewrite, shown
from sisyphus_agents.specs.thanatos import Thanatos
from sisyphus_agents.specs.validation import parse_spec
from sisyphus_agents.tools.base import Arguments
from sisyphus_agents.tools.effects import Edits
from sisyphus_agents.workspace.files.diffs import unified

_SECOND_CHANCES = 10  # the user's answers would be lost with the lane, so it may mend a spec many times


def _as_text(spec: Any) -> Any:
    """The schema asks for text, as some hosts refuse an object with no stated keys; many models send one anyway."""
    return json.dumps(spec) if isinstance(spec, dict) else spec


class Proposal(Arguments):
    path: str = Field(description="A new .json file, from the working folder.")
    spec: Annotated[str, BeforeValidator(_as_text)] = Field(description="The whole spec, as JSON.")


_SUBMIT_SPEC = Call(
    "submit_spec",
    "Hands in the spec. If it is valid the program saves it and your work ends; else you get its faults.",
    Proposal,
    lambda proposal: f"The spec for {proposal.path}.",
)


async def interview(hub: Hub, wish: str) -> Facts:
    runtime = hub.runtime
    brief = await asyncio.to_thread(_brief, wish)
    job = Assignment(runtime.catalog.agents["zeus"], wish or "Write a spec with the user", brief)
    question = Question(job, _SUBMIT_SPEC, functools.partial(_check, runtime), _SECOND_CHANCES)
    consultation = consult(runtime, hub.lanes, question)
    try:
        proposal = await consultation.answer()
    except NoAnswer:
        lane = consultation.lane
        reason = f"no spec was written. {lane.reason}".removesuffix(". ")
        return Facts(stop=Verdict("error", reason)) if lane.state == "failed" else Facts(summary=reason)
    return await _save_and_offer(hub, proposal)


async def _check(runtime: Runtime, proposal: Proposal) -> None:
    folder = runtime.top.cwd
    path = folder / os.path.expanduser(proposal.path)
    is_new_json = proposal.path.isprintable() and path.suffix == ".json" and not os.path.lexists(path)
    if not (is_new_json and path.resolve().is_relative_to(folder)):
        raise Refusal("Not saved: `path` must be a .json file in the working folder that does not exist yet.")
    try:
        spec = await asyncio.to_thread(parse_spec, encodable(proposal.spec).encode(), proposal.path)
        await asyncio.to_thread(prepare, Order(path, loaded=spec), runtime.config, runtime.mode)
    except UsageError as error:
        raise Refusal(f"Not saved. {error}\nMend that, and hand it in again.") from None


async def _save_and_offer(hub: Hub, proposal: Proposal) -> Facts:
    runtime = hub.runtime
    path = runtime.top.cwd / os.path.expanduser(proposal.path)
    name = shown(runtime, path)
    text = json.dumps(json.loads(encodable(proposal.spec)), indent=2, ensure_ascii=False) + "\n"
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
