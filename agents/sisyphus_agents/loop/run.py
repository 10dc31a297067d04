"""The one loop. Every agent, from the orchestrator to a reviewer, is this with another agent file."""

import contextlib
from pathlib import Path

from sisyphus_agents.loop import compaction, gate
from sisyphus_agents.loop.agent import Agent, Outcome, Stop
from sisyphus_agents.loop.context import situation
from sisyphus_agents.loop.non_answers import CHANCES, NonAnswer, non_answer
from sisyphus_agents.loop.prefix import build_prefix, lasting_prefix
from sisyphus_agents.loop.repeats import STOP_AT, WARN_AT, Repeats
from sisyphus_agents.loop.requests import record, request
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.limits import STEPS_PER_TURN
from sisyphus_agents.protocol.messages import calls_of, text_of
from sisyphus_agents.providers.base import ProviderError, Reply

_CUT = "Not run: your reply was cut off by the output limit. Send it again in smaller pieces."
_CIRCLING = "You have made the same calls with the same results three times. Change your approach, or stop and say why."


async def run(runtime: Runtime, agent: Agent) -> Outcome:
    """Steps until the agent answers with no mail left, or something stops it."""
    try:
        return await _steps(runtime, agent)
    except Stop as stop:
        return stop.outcome
    except ProviderError as error:
        return Outcome("quota" if error.kind == "quota" else "error", str(error))
    finally:
        gate.close_calls(runtime, agent.id)


async def _steps(runtime: Runtime, agent: Agent) -> Outcome:
    thread, repeats = runtime.thread(agent), Repeats(runtime.state.lanes)
    agent.seen = agent.seen or {Path(path): digest for path, digest in thread.seen.items()}  # after a restart
    misses = 0  # replies in a row that were neither an answer nor a call
    while not agent.halted:
        if agent.steps >= STEPS_PER_TURN:
            return Outcome("limit", f"The agent reached its limit of {STEPS_PER_TURN} steps in a turn.")
        reply = await _next_reply(runtime, agent)
        record(runtime, agent, reply, reply.parts)
        if miss := _miss_in(reply, agent):
            misses += 1
            if misses > CHANCES:
                return Outcome("error", miss.failure)
            runtime.tell(agent.id, "program", miss.correction, miss.label)
            continue
        misses = 0
        if calls_of(reply.parts):
            outcome = await _after_calls(runtime, agent, reply, repeats)
        else:
            outcome = await _after_answer(runtime, agent, reply)
        if outcome:
            return outcome
    return Outcome("interrupted")


def _miss_in(reply: Reply, agent: Agent) -> NonAnswer | None:
    """Return what is wrong with a reply that is neither an answer nor a call. A guest may well end in silence."""
    if calls_of(reply.parts) or reply.cut or agent.is_guest:
        return None
    tools = agent.prefix.tools if agent.prefix else ()
    return non_answer(text_of(reply.parts), (tool.name for tool in tools))


async def _after_answer(runtime: Runtime, agent: Agent, reply: Reply) -> Outcome | None:
    """Return how the run ends, or None if the agent has been told more."""
    if reply.cut:
        runtime.emit(ev.Notice("The reply was cut off by the model's output limit.", "warning", agent.id))
    for hook in runtime.hooks.before_rest:
        await hook(agent)
    if runtime.thread(agent).has_mail:
        return None
    return Outcome("done", "its reply was cut off" if reply.cut else "")


async def _after_calls(runtime: Runtime, agent: Agent, reply: Reply, repeats: Repeats) -> Outcome | None:
    """Run the reply's calls. Return how the run ends, or None if it goes on."""
    calls = calls_of(reply.parts)
    if reply.cut:
        gate.close_calls(runtime, agent.id, _CUT)
    results = [] if reply.cut else await gate.dispatch(runtime, agent, calls)
    if last := next((result for result in results if result.ends), None):
        gate.close_calls(runtime, agent.id, "Not run: an earlier call ended your work.")
        return Outcome("done", report=last.text)
    if (times := repeats.after(calls, results)) >= STOP_AT:
        return Outcome("limit", f"The agent repeated the same calls {times} times with the same results.")
    if times == WARN_AT:
        runtime.tell(agent.id, "program", _CIRCLING, "Warned: the same calls keep giving the same results")
    return None


async def _next_reply(runtime: Runtime, agent: Agent) -> Reply:
    thread = runtime.thread(agent)
    gate.close_calls(runtime, agent.id)
    if agent.spec.context != "none" and (not agent.prefix or (agent.spec.context == "each-turn" and not agent.steps)):
        runtime.tell(agent.id, "context", await situation(runtime, agent))
    with contextlib.suppress(UsageError):  # the request reports it, and tries the fallbacks
        await runtime.models.prepare(agent.current_model)  # so that the model's facts load off the event loop
    runtime.warn_once(runtime.models.advice(agent.current_model))
    for hook in runtime.hooks.before_step:
        await hook(agent)
    # Nothing is awaited from here to the delivery, so no message slips past a hook.
    if agent.is_guest:  # it has a prompt and a window of its own, so ours are only for a fallback model
        agent.prefix = agent.prefix or build_prefix(runtime, agent)
    else:
        agent.prefix = agent.prefix or lasting_prefix(runtime, agent)
        compaction.refuse_oversized(runtime, agent, agent.prefix)
    agent.steps += 1
    prefix, fresh_from = agent.prefix, len(thread.history)
    # Background facts go first, so that the last thing read is what must be answered.
    for message in sorted(thread.inbox.values(), key=lambda message: message.source != "context"):
        runtime.emit(ev.MessageDelivered(agent.id, message.id))
    if agent.is_guest:
        return await request(runtime, agent, prefix, thread.history)
    return await compaction.request_within_window(runtime, agent, prefix, len(thread.history) - fresh_from)
