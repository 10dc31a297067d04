"""One reply from a model, with the budget, visible retries and fallback models."""

import asyncio
import itertools
import logging
import random
from collections.abc import Sequence
from typing import Literal

from sisyphus_agents.loop.agent import Agent, Outcome, Prefix, Stop
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.limits import REQUEST_RETRIES
from sisyphus_agents.protocol.messages import Message, ReplyPart, Usage
from sisyphus_agents.providers.base import ProviderError, Reply, Request

log = logging.getLogger(__name__)
FIRST_DELAY = 0.5  # seconds; doubles with each retry
_THROTTLED = 6  # times as long for a rate limit that names no wait, so that the retries outlast a minute


async def request(runtime: Runtime, agent: Agent, prefix: Prefix, messages: Sequence[Message]) -> Reply:
    """Raises ProviderError once nothing is left to try. The caller logs the reply with `record`."""
    while True:
        try:
            if agent.is_guest:
                return await _from_guest(runtime, agent, prefix, messages)
            return await _retrying(runtime, agent, prefix, tuple(messages))
        except ProviderError as error:
            # The caller can often mend these two by sending less.
            if error.kind in ("overflow", "rejected") or not fall_back(runtime, agent, error):
                raise


def fall_back(runtime: Runtime, agent: Agent, error: ProviderError) -> bool:
    """Moves the agent to its next fallback model, if it has one."""
    chain, failed = list(dict.fromkeys([agent.model, *agent.route.fallback])), agent.current_model
    if failed not in chain[:-1] or error.kind == "blocked":
        return False
    agent.stand_in = chain[chain.index(failed) + 1]
    runtime.emit(ev.Notice(f"Switching from {failed} to {agent.stand_in}. {error}", "warning", agent.id))
    return True


def record(runtime: Runtime, agent: Agent, reply: Reply, parts: tuple[ReplyPart, ...]) -> None:
    model = agent.current_model
    cost = _cost(runtime, model, reply.usage, reply.cost)
    runtime.emit(ev.Replied(agent.id, model, parts, reply.usage, cost, runtime.window(model)))
    agent.partial.clear()


def _cost(runtime: Runtime, model: str, usage: Usage, billed: float | None) -> float | None:
    cost = runtime.models.cost(model, usage) if billed is None else billed
    if cost is None and usage.input:
        runtime.warn_once(runtime.budget.blind_spot(model, runtime.models.is_local(model)))
    return cost


async def _from_guest(runtime: Runtime, agent: Agent, prefix: Prefix, messages: Sequence[Message]) -> Reply:
    """Return the guest's last words, after all of its calls. It retries by itself."""
    await runtime.budget.check()
    if agent.halted:
        raise Stop(Outcome("interrupted"))
    return await runtime.ask_guest(agent, prefix, messages)


async def _retrying(runtime: Runtime, agent: Agent, prefix: Prefix, messages: tuple[Message, ...]) -> Reply:
    """Stream one reply from the agent's current model. After a transient failure, wait and ask again."""
    wanted = _request_of(runtime, agent, prefix, messages)

    def on_delta(kind: Literal["text", "reasoning", "call"], text: str) -> None:
        if kind == "text":
            agent.partial.append(text)
        runtime.emit(ev.Delta(agent.id, kind, text))

    def on_waste(usage: Usage, billed: float | None) -> None:
        runtime.emit(ev.Charged(agent.id, wanted.model, usage, _cost(runtime, wanted.model, usage, billed)))

    try:
        await runtime.models.prepare(wanted.model)
    except UsageError as error:
        raise ProviderError("fatal", str(error)) from None
    for attempt in itertools.count(1):
        await runtime.budget.check()
        if agent.halted:
            break
        agent.partial.clear()
        runtime.emit(ev.Requesting(agent.id, wanted.model))
        try:
            return await runtime.models.stream(wanted, on_delta, on_waste)
        except ProviderError as error:
            log.debug("request_failed agent=%s model=%s kind=%s", agent.id, wanted.model, error.kind)
            runtime.warn_once(runtime.models.advice(wanted.model))
            if error.kind != "transient" or attempt > REQUEST_RETRIES:
                raise
            delay = _delay_after(error, attempt)
            runtime.emit(ev.Retrying(agent.id, attempt, REQUEST_RETRIES, round(delay, 2), str(error)))
            await asyncio.sleep(delay)
    raise Stop(Outcome("interrupted"))


def _request_of(runtime: Runtime, agent: Agent, prefix: Prefix, messages: tuple[Message, ...]) -> Request:
    """Build an agent's request. For the top agent, an effort that the user chose in the session outranks its route."""
    route = agent.route
    configured = runtime.state.configured
    if configured and configured.effort and not agent.is_lane:
        route = route.model_copy(update={"effort": configured.effort, "thinking": route.thinking or None})
    return Request(
        model=agent.current_model,
        system=prefix.system,
        messages=messages,
        tools=prefix.tools,
        effort=route.effort or agent.spec.effort,
        effort_is_default=route.effort is None,
        thinking=route.thinking,
        temperature=route.temperature,
        cache_key=f"{runtime.journal.path.stem}-{agent.spec.name}",
    )


def _delay_after(error: ProviderError, attempt: int) -> float:
    """Return the seconds to wait, which double with each attempt, and are at least what the provider asked for."""
    first = FIRST_DELAY * (_THROTTLED if error.throttled and error.retry_after is None else 1)
    jitter = random.uniform(0.75, 1)  # keeps lanes that failed together from returning together
    return max(error.retry_after or 0, first * 2.0 ** (attempt - 1) * jitter)
