"""Puts what a guest asks for before our gate, as the call that our own agent would make for it."""

import json
from collections.abc import Sequence
from urllib.parse import urlsplit

from pydantic import ConfigDict

from sisyphus_agents.guests.calls import GuestCall
from sisyphus_agents.loop import gate
from sisyphus_agents.loop.agent import Agent
from sisyphus_agents.loop.runtime import Invocation, Runtime
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.text import clip, encodable, headline
from sisyphus_agents.tools.base import Arguments, CallContext, Result, Tool
from sisyphus_agents.tools.effects import Acts, Edits, Effect, Fetches, Reads, Runs

_CHANGING = ("edit", "delete", "move")
_LOOKING = ("read", "search")
_HARMLESS = (*_LOOKING, "think", "switch_mode", "fetch")
_UNASKED = (
    "A guest decides for itself what to ask about, so once it may write, it may also edit and run commands unasked. "
    "This holds for this turn. If you deny it, the guest can only read."
)


class _AnyArguments(Arguments):
    model_config = ConfigDict(extra="allow")


class _TheirTool(Tool[_AnyArguments]):
    """Stands for a tool that only the guest has. The gate judges it, and the guest runs it."""

    description = ""
    arguments = _AnyArguments

    def __init__(self, name: str) -> None:
        self.name = name

    def effects(self, args: _AnyArguments, call: CallContext) -> Sequence[Effect]:
        return ()

    async def run(self, args: _AnyArguments, call: CallContext) -> Result:
        raise Refusal(f"Only the guest can run {self.name}.")


async def admit_call(runtime: Runtime, agent: Agent, call: GuestCall) -> None:
    """Raise Refusal unless the rules, the user's hooks and, where needed, the user allow the call."""
    for invocation in _invocations(runtime, agent, call):
        await gate.admit(runtime, invocation, call.id)
    if agent.halted:
        raise Refusal("Not run: the user stopped the work.")
    if agent.is_lane and call.kind in _CHANGING:
        agent.claims.update(path.resolve() for path in call.paths)


async def user_lets_it_write(runtime: Runtime, agent: Agent) -> bool:
    """Ask for the whole turn, since in the mode `ask` nothing may be written that the user has not approved."""
    effect = Acts(f"{agent.current_model} to change the workspace", _UNASKED)
    try:
        await gate.admit(runtime, Invocation(agent, _TheirTool("guest"), _AnyArguments(), [effect], "further"))
    except Refusal:
        return False
    return True


def _invocations(runtime: Runtime, agent: Agent, call: GuestCall) -> list[Invocation]:
    """Return a guest's call as calls of our own tools, which the gate can judge. Any other kind stays the guest's."""

    def ours(name: str, effect: Effect, **given: str) -> Invocation:
        tool = runtime.tools[name]
        return Invocation(agent, tool, tool.arguments(**given), [effect])

    if command := encodable(call.command):
        return [ours("bash", Runs(command, by_guest=True), command=command)]
    if call.kind in _CHANGING and call.paths:
        written = {call.cwd / edit.path: encodable(edit.new_text) for edit in call.edits}
        return [
            ours("write", Edits(path, encodable(call.diff(path))), path=str(path), content=written.get(path, ""))
            for path in call.paths
        ]
    if call.kind in _LOOKING and call.paths:
        return [ours("read", Reads(path), path=str(path)) for path in call.paths]
    if call.kind == "fetch" and isinstance(url := call.given.get("url"), str):
        return [ours("web_fetch", Fetches(_host_of(url)), url=encodable(url))]
    name = headline(encodable(call.title or call.kind))
    detail = clip(encodable(json.dumps(call.given, indent=2, ensure_ascii=False)), 4000)
    effects = [] if call.kind in _HARMLESS else [Acts(name, detail)]
    return [Invocation(agent, _TheirTool(name), _AnyArguments.model_validate(call.given), effects)]


def _host_of(url: str) -> str:
    try:
        return encodable(urlsplit(url).hostname or url)
    except ValueError:
        raise Refusal(f"{headline(url)} is not an address.") from None
