"""The one gate. Every call, from a model or a script, is checked, judged, run and logged here."""

import asyncio
import copy
import itertools
import json
from pathlib import Path
from typing import Any

from msgspec.structs import replace
from pydantic import ValidationError

from sisyphus_agents.config.files import faults
from sisyphus_agents.loop import live_output, masking
from sisyphus_agents.loop.agent import Agent, CommandRun, Stop
from sisyphus_agents.loop.decisions import Allow, PermissionContext
from sisyphus_agents.loop.rights import READ_ONLY_MODE, WriteLock
from sisyphus_agents.loop.runtime import Invocation, Runtime, explain
from sisyphus_agents.loop.toolbox import tools_at_hand
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.limits import RESULT_BYTES
from sisyphus_agents.protocol.messages import ToolCall
from sisyphus_agents.protocol.text import clip, headline
from sisyphus_agents.store.journal import StorageError
from sisyphus_agents.tools.base import A, Arguments, CallContext, Result, Tool
from sisyphus_agents.tools.effects import Delegates, Edits, Effect, Reads, Runs
from sisyphus_agents.tools.more_tools import unwrapped
from sisyphus_agents.tools.quoted_json import unquoted
from sisyphus_agents.workspace.commands import reach
from sisyphus_agents.workspace.commands.analysis import analyse
from sisyphus_agents.workspace.confinement import Confinement

INTERRUPTED = "Interrupted: this call may not have run, or only in part. Look at the state before you repeat it."


class Denied(Refusal):
    """A permission was asked for, and not given."""

    def __init__(self, title: str, answer: ev.Answered) -> None:
        super().__init__(denial(title, answer))
        self.has_users_words = bool(answer.text)


async def dispatch(runtime: Runtime, agent: Agent, calls: list[ToolCall]) -> list[Result]:
    """Neighbouring calls that only read run together; the others in order."""

    def is_parallel(call: ToolCall) -> bool:
        return call.name in runtime.tools and runtime.tools[call.name].parallel

    results: list[Result] = []
    for together, group in itertools.groupby(map(unwrapped, calls), is_parallel):
        for batch in [list(group)] if together else [[call] for call in group]:
            if agent.halted or any(result.ends for result in results):
                return results
            done = await asyncio.gather(*(invoke(runtime, agent, call) for call in batch), return_exceptions=True)
            for result in done:
                if isinstance(result, BaseException):
                    raise result
                results.append(result)
    return results


def close_calls(runtime: Runtime, agent: str, text: str = INTERRUPTED) -> None:
    for call_id, within in list(runtime.state.threads[agent].open_calls.items()):
        runtime.emit(ev.ToolFinished(agent, call_id, text, ok=False, within=within))


async def invoke(runtime: Runtime, agent: Agent, call: ToolCall, within: str = "") -> Result:
    """Whatever goes wrong in the tool becomes its result. `within` is the call whose script makes this one."""
    try:
        tool = _find(runtime, agent, call.name)
        args = _parse(tool, call.arguments)
    except Refusal as refusal:
        runtime.emit(ev.ToolStarted(agent.id, call.id, call.name, headline(call.arguments), within))
        result = Result(str(refusal), ok=False)
    else:
        runtime.emit(ev.ToolStarted(agent.id, call.id, call.name, headline(tool.summary(args), 200), within))
        try:
            result = await _run(runtime, agent, call.id, tool, args)
        except (StorageError, Stop):
            raise
        except Refusal as refusal:
            result = Result(str(refusal), ok=False)
        except Exception as error:
            result = Result(f"`{call.name}` failed. {explain(error)} Try another way, or tell the user.", ok=False)
    # Tools cap their own results, and say how to get the rest; this catches any that does not.
    text = runtime.config.mask.hide(result.text) or "(no output)"
    result = replace(result, text=text if result.kept else clip(text, RESULT_BYTES + 2000, "Ask for a smaller part."))
    diff = clip(result.diff, 20 * RESULT_BYTES)
    logged = runtime.thread(agent).seen
    seen = {str(path): digest for path, digest in list(agent.seen.items()) if logged.get(str(path)) != digest} or None
    ran = live_output.for_the_log(runtime, result.ran)
    runtime.emit(
        ev.ToolFinished(agent.id, call.id, result.text, result.ok, result.images, diff, within, seen, result.kept, ran)
    )
    return result


async def admit(runtime: Runtime, invocation: Invocation, call_id: str = "") -> Confinement | None:
    """The gate's one entrance: the user's rules and hooks, claims, rights and permissions. Raises Refusal."""
    for before in runtime.hooks.before_tool:
        await before(invocation)
    if invocation.origin in ("agent", "further"):
        _check_claims(runtime, invocation.agent, _edited(invocation) | await _claims_in_the_way(runtime, invocation))
    confinement = None
    for effect in invocation.effects:
        confinement = await _permit(runtime, invocation, effect, call_id) or confinement
    return confinement


async def admit_program(
    runtime: Runtime,
    effect: Runs | Reads | Edits,
    cwd: Path | None = None,
    *,
    trial: bool = False,
    within: Agent | None = None,
) -> Confinement | None:
    """Puts the program's own work, such as a check, before the gate as the call that an agent would make for it."""
    given: dict[str, str]
    if isinstance(effect, Runs):
        name, given = "bash", {"command": effect.command}
    elif isinstance(effect, Reads):
        name, given = "read", {"path": str(effect.path)}
    else:
        name, given = "write", {"path": str(effect.path), "content": ""}
    agent = copy.copy(runtime.top)
    agent.workspace = (within or agent).workspace
    agent.cwd = cwd or agent.cwd
    tool = runtime.tools[name]
    return await admit(
        runtime, Invocation(agent, tool, tool.arguments(**given), [effect], "trial" if trial else "program")
    )


async def _permit(runtime: Runtime, invocation: Invocation, effect: Effect, call_id: str) -> Confinement | None:
    """Judge one effect, asking the user where needed, and return how it must be confined. Raises Refusal."""

    async def needs_no_answer() -> bool:
        try:
            return isinstance(await runtime.permissions.judge(effect, _context_of(runtime, invocation, effect)), Allow)
        except Refusal:
            return True

    while True:  # it is judged again if the rules or the locks change while the user is deciding
        context = _context_of(runtime, invocation, effect)
        decision = await runtime.permissions.judge(effect, context)
        if isinstance(decision, Allow):
            return decision.confinement
        agent = invocation.agent
        asked = ev.Asked(
            0, agent.id, "permission", decision.title, decision.detail, decision.syntax, (), decision.remember, call_id
        )
        for hook in runtime.hooks.before_asking:
            await hook(invocation)
        answer = await runtime.asker.ask(asked, needs_no_answer)
        if answer.choice == "void":
            continue
        if not answer.granted:
            raise Denied(decision.title, answer)
        if decision.remember and (answer.choice == "session" or answer.choice == "project"):
            runtime.permissions.remember(decision, answer.choice)
            runtime.spawn(runtime.asker.reconsider())
        has_no_new_lock = _context_of(runtime, invocation, effect).locked in (None, context.locked)
        if has_no_new_lock:
            return decision.confinement


def _context_of(runtime: Runtime, invocation: Invocation, effect: Effect) -> PermissionContext:
    """Return the mode, the lock and the place under which a call is judged at this moment."""
    agent = invocation.agent
    if invocation.origin == "trial":
        lock: WriteLock | None = READ_ONLY_MODE
    elif invocation.origin == "program":  # it needs no right of the agent's
        lock = READ_ONLY_MODE if runtime.mode == "read-only" else None
    else:
        lock = runtime.rights.lock(agent, through_lane=isinstance(effect, Delegates))
    return PermissionContext(runtime.mode, lock.advice if lock else None, agent.cwd, agent.workspace, agent.is_lane)


def denial(title: str, answer: ev.Answered) -> str:
    if answer.choice == "absent":
        return (
            f"Denied: this needs the user's approval ({title}), and no user is present. "
            "Go on without it, and say in your answer what was left undone."
        )
    reason = f" They said: {answer.text}" if answer.text else " Do not try it another way; go on without it, or ask."
    return f"The user denied this ({title}).{reason}"


def _find(runtime: Runtime, agent: Agent, name: str) -> Tool[Any]:
    tools = tools_at_hand(runtime, agent)
    if name not in tools:
        listed = ", ".join(name for name, tool in tools.items() if tool.listed)
        advice = f"Use one of: {listed}." if listed else "You have no tools; answer in words."
        raise Refusal(f"Refused: you have no tool called `{headline(name)}`. {advice}")
    return tools[name]


def _parse(tool: Tool[Any], arguments: str) -> Arguments:
    try:
        given = json.loads(arguments.strip() or "{}", strict=False)
    except (ValueError, RecursionError) as error:
        raise Refusal(f"Not run: the arguments are not valid JSON ({error}). Send the call again, whole.") from None
    if not isinstance(given, dict):
        raise Refusal("Not run: the arguments must be one JSON object. Send the call again.")
    schema = tool.schema().parameters
    try:
        args: Arguments = fitted_arguments(tool.arguments, given, schema)
    except Refusal as refusal:
        names = ", ".join(schema.get("properties", ())) or "no arguments"
        raise Refusal(f"Not run: {refusal}. `{tool.name}` takes {names}.") from None
    return args


def fitted_arguments(arguments: type[A], given: dict[str, Any], schema: dict[str, Any]) -> A:
    """Return what a model sent as typed arguments, or raise a Refusal that lists the faults."""
    if arguments.model_config.get("extra") != "allow":  # some models send null for what they leave out
        given = {key: value for key, value in given.items() if value is not None}
    try:
        return arguments.model_validate(unquoted(given, schema))
    except ValidationError as error:
        raise Refusal("; ".join(faults(error)[:10])) from None


async def _run(runtime: Runtime, agent: Agent, call_id: str, tool: Tool[Any], args: Arguments) -> Result:
    async def admit_further(effect: Effect) -> Confinement | None:
        return await admit(runtime, Invocation(agent, tool, args, [effect], "further"), call_id)

    images = runtime.models.info(agent.current_model).images
    call = CallContext(call_id, agent.id, agent.cwd, agent.workspace, agent.seen, images, admit_further)
    args = masking.with_quotation_restored(runtime.config.mask, tool, args)
    # Working out an edit reads the file. Parallel calls stay on the loop, so that lanes start in call order.
    effects = tool.effects(args, call) if tool.parallel else await asyncio.to_thread(tool.effects, args, call)
    invocation = Invocation(agent, tool, args, effects)
    masking.refuse_markers(invocation)
    call.confinement = await admit(runtime, invocation, call_id) or call.confinement
    await masking.learn_before(invocation)
    if agent.halted:
        raise Refusal("Not run: the user stopped the work.")
    edited = _edited(invocation)
    _check_claims(runtime, agent, edited)  # again, since another lane may have edited while the user was asked
    newly_claimed = edited - agent.claims if agent.is_lane else set()
    agent.claims |= newly_claimed
    commands = [CommandRun(one.command, call.confinement.writes) for one in effects if isinstance(one, Runs)]
    agent.commands += commands
    try:
        with live_output.showing(runtime, agent.id, call_id) as call.watch:
            result = await tool.run(args, call)
    except Refusal as refusal:
        agent.claims -= newly_claimed
        for failed in runtime.hooks.tool_failed:
            await failed(invocation, str(refusal))
        raise
    await masking.learn_from(invocation, result.text)
    for command in commands:
        command.failed = not result.ok
    for after in runtime.hooks.after_tool:
        result = await after(invocation, result)
    return result


def _edited(invocation: Invocation) -> set[Path]:
    return {effect.path.resolve() for effect in invocation.effects if isinstance(effect, Edits)}


async def _claims_in_the_way(runtime: Runtime, invocation: Invocation) -> set[Path]:
    """The files of other agents that a command visibly changes."""
    agent = invocation.agent
    claimed = {path for other in runtime.agents.values() if other is not agent for path in other.claims}
    commands = [effect.command for effect in invocation.effects if isinstance(effect, Runs)]
    if not (claimed and commands):
        return set()
    changed = await asyncio.to_thread(lambda: reach.changed(analyse("\n".join(commands)), agent.cwd))
    return {path for path in claimed if path in changed or any(map(changed.get, path.parents))}


def _check_claims(runtime: Runtime, agent: Agent, paths: set[Path]) -> None:
    for other in runtime.agents.values() if paths else ():
        if other is not agent and (taken := paths & other.claims):
            raise Refusal(
                f"Refused: {taken.pop().name} is claimed by {other.id}, which has edited it and is still running. "
                "Work on something else until that lane ends, or leave this change to it and say so."
            )
