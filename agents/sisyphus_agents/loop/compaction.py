"""Keeps a conversation acceptable to the provider: within the window, and without a message that it refuses."""

import msgspec

from sisyphus_agents.loop import verbatim
from sisyphus_agents.loop.agent import Agent, Outcome, Prefix, Stop
from sisyphus_agents.loop.handover import handover
from sisyphus_agents.loop.prefix import forget_prefix
from sisyphus_agents.loop.requests import fall_back, request
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.loop.verbatim import Passage
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.messages import Image, Message, Part, ToolCall, ToolResult
from sisyphus_agents.protocol.text import at_most
from sisyphus_agents.providers.base import ProviderError, Reply
from sisyphus_agents.store.thread import Thread, compacted

BYTES_PER_TOKEN = 3.5
NO_FIT = "The request does not fit the model's window"
FULL, _ROOMY = 0.8, 0.5  # shares of the window: when to shrink, and down to what
_LONGEST_REQUEST = 0.9  # of the room; the rest is for the reply
_IMAGE_BYTES = 6000  # an image costs about as many tokens as this much text
_PART_BYTES = 40  # the JSON around each part
_LEAST = 1500  # bytes of history below which shrinking cannot help


def room(runtime: Runtime, agent: Agent, prefix: Prefix | None) -> int:
    """About how many bytes of messages the model's window holds."""
    window = runtime.window(agent.current_model) * BYTES_PER_TOKEN
    return max(int(window) - len(msgspec.json.encode(prefix)), 2 * _LEAST)


def tokens_in_use(thread: Thread, prefix: Prefix) -> float:
    """The provider's last count, and an estimate for the rest."""
    counted = thread.tokens or len(msgspec.json.encode(prefix)) / BYTES_PER_TOKEN
    return counted + _size(thread.history[thread.counted :]) / BYTES_PER_TOKEN


def refuse_oversized(runtime: Runtime, agent: Agent, prefix: Prefix) -> None:
    """A request is sent whole or not at all, so one that cannot fit never joins the history. Raises Stop."""
    for message in list(runtime.thread(agent).inbox.values()):
        size = len(message.text.encode()) if message.source in ("user", "parent") else 0
        while size > (most := int(room(runtime, agent, prefix) * _LONGEST_REQUEST)):
            problem = f"{NO_FIT}: it has {size:,} bytes, and {agent.current_model} takes about {most:,}."
            if not fall_back(runtime, agent, ProviderError("overflow", problem)):
                runtime.emit(ev.MessageWithdrawn(agent.id, message.id))
                advice = "It was not sent. Put the long part in a file and name that, or choose a larger model."
                raise Stop(Outcome("error", f"{problem} {advice}"))


async def request_within_window(runtime: Runtime, agent: Agent, prefix: Prefix, fresh: int) -> Reply:
    """`fresh` counts the messages that were delivered for this step."""
    while True:
        try:
            return await _request_fitted(runtime, agent, prefix, fresh)
        except ProviderError as error:
            if not fall_back(runtime, agent, error):
                raise


async def _request_fitted(runtime: Runtime, agent: Agent, prefix: Prefix, fresh: int) -> Reply:
    thread, fixed = runtime.thread(agent), len(msgspec.json.encode(prefix))
    window = runtime.window(agent.current_model)
    if (tokens := tokens_in_use(thread, prefix)) > FULL * window:
        bytes_per_token = min(BYTES_PER_TOKEN, (fixed + _size(thread.history)) / tokens)
        free = window * bytes_per_token - fixed - verbatim.latest_size(thread)
        await shrink(runtime, agent, int(free * _ROOMY))
    overflowed, at_floor = 0, False
    while True:
        try:
            reply = await request(runtime, agent, prefix, thread.history)
        except ProviderError as error:
            if error.kind == "rejected":
                return await _without_suspects(runtime, agent, prefix, fresh, error)
            if error.kind != "overflow":
                raise
            if at_floor:
                advice = f"{NO_FIT} even with its history cut. Choose a larger model"
                raise ProviderError("fatal", f"{advice}, or send less. {error}") from None
            before = _size(thread.history)
            # At the floor it gets one more try: a local server shares its window among the requests in flight.
            at_floor = not await _shrink_further(runtime, agent)
            overflowed = overflowed if at_floor else int((fixed + before) / BYTES_PER_TOKEN)
        else:
            if overflowed:  # so that the next compaction comes before the next overflow
                runtime.windows[agent.current_model] = min(window, max(overflowed, window // 8))
            return reply


async def _shrink_further(runtime: Runtime, agent: Agent) -> bool:
    thread = runtime.thread(agent)
    latest = verbatim.latest_size(thread)
    target = before = _size(thread.history) - latest
    while target > _LEAST:
        await shrink(runtime, agent, target := target // 2)
        if _size(thread.history) - latest <= before * 0.9:
            return True
    return False


async def shrink(runtime: Runtime, agent: Agent, target: int, focus: str | None = None) -> None:
    """Bring all but the latest request down to about `target` bytes: by pruning if that is enough, else by a summary.

    A `focus`, even an empty one, means that the user asked for a summary of the whole history.
    """
    was_asked_for = focus is not None
    target = max(target, _LEAST)
    thread = runtime.thread(agent)
    history = list(thread.history)
    latest_size = verbatim.latest_size(thread)

    def is_too_long(messages: list[Message]) -> bool:
        return _size(messages) - latest_size > target

    if not (was_asked_for or is_too_long(history)):
        return
    passages = verbatim.passages(thread)  # the user's own words, which are kept whole as far as they fit
    room_for_passages = int(room(runtime, agent, agent.prefix) * _ROOMY) if was_asked_for else target
    kept_whole = verbatim.fitting(passages, "".join(thread.requests[-1:]), room_for_passages)
    spared = tuple({_last_holding(passage, history) for passage in kept_whole})
    recent = len(history) if was_asked_for else _start_of_recent(history, target // 2)
    event = ev.Compacted(agent.id, pruned=recent, spared=spared)
    if recent and (was_asked_for or is_too_long(compacted(history, event))):
        leaving = _missing_from(history[recent:], passages)
        summary = await _summarise(runtime, agent, history[:recent], leaving, kept_whole, target, focus)
        event = ev.Compacted(agent.id, dropped=recent, summary=summary, spared=spared)
        agent.seen.clear()
        forget_prefix(runtime, agent)  # nested instructions must be shown again
    if not was_asked_for:
        event = _with_clipping(history, event, target, latest_size)
    shrunk = compacted(history, event)
    if shrunk != history:
        await _announce(runtime, agent, event, _missing_from(shrunk, passages), focus)


async def _announce(
    runtime: Runtime, agent: Agent, event: ev.Compacted, lost: list[Passage], focus: str | None
) -> None:
    """Log a compaction, warn of the user's words that it lost, and tell the hooks of its summary."""
    runtime.emit(event)
    if lost:
        runtime.emit(ev.Notice(_warning_about(lost), "warning", agent.id))
    if event.dropped:
        for hook in runtime.hooks.after_summary:
            await hook(agent, focus, event.summary)


def _last_holding(passage: Passage, history: list[Message]) -> int:
    return max(index for index, message in enumerate(history) if passage.is_in(message))


def _missing_from(messages: list[Message], passages: list[Passage]) -> list[Passage]:
    return [passage for passage in passages if not any(map(passage.is_in, messages))]


async def _summarise(
    runtime: Runtime,
    agent: Agent,
    messages: list[Message],
    leaving: list[Passage],
    kept_whole: list[Passage],
    target: int,
    focus: str | None,
) -> str:
    """Summarise some messages. Of the passages that leave with them, those that are kept whole are repeated."""
    for hook in runtime.hooks.before_summary:
        await hook(agent, focus)
    repeated = [passage for passage in leaving if passage in kept_whole]
    let_go = [passage for passage in leaving if passage not in kept_whole]
    return await handover(runtime, agent, messages, repeated, let_go, max(target // 3, _LEAST), focus or "")


def _warning_about(lost: list[Passage]) -> str:
    names = ", ".join(at_most(3, [passage.name for passage in lost]))
    advice = "The log keeps them. Say again what must hold exactly, or put it in AGENTS.md."
    return f"The model's window no longer has room for every word of {names}. {advice}"


def _with_clipping(history: list[Message], event: ev.Compacted, target: int, latest: int) -> ev.Compacted:
    """Cuts the longest texts where the rest was not enough. `latest` is the size of the latest request."""
    whole = len(event.summary.encode()) + _size([history[at] for at in event.spared if at >= event.dropped])
    longest = target
    while longest > 300 and _size(compacted(history, event)) > max(latest + target * 1.3, whole + target / 4):
        longest = longest * 2 // 3
        event = msgspec.structs.replace(event, clipped=longest)
    return event


def _start_of_recent(history: list[Message], room: int) -> int:
    """Where the part that stays begins. It holds at least the latest step, and parts no call from its result."""
    latest = _latest_reply(history)
    start, used = latest, _size(history[latest:])
    for index in reversed(range(latest)):
        if (used := used + _size([history[index]])) > room:
            break
        if history[index].role != "tool":
            start = index
    if used > 2 * room and latest and _calls_size(history[latest]) > room:
        # A call's arguments cannot be cut, so the step goes too.
        return next((index for index in range(latest, len(history)) if history[index].role == "user"), len(history))
    return start


async def _without_suspects(runtime: Runtime, agent: Agent, prefix: Prefix, fresh: int, error: ProviderError) -> Reply:
    """Tries once without what the provider has never accepted. The history changes only if that helps."""
    history = runtime.thread(agent).history
    latest = _latest_reply(history)
    suspects = tuple(
        index
        for index in range(latest, len(history))
        if index < len(history) - fresh or any(isinstance(part, Image) for part in history[index].parts)
    )
    event = ev.Compacted(agent.id, withheld=suspects)
    if (lighter := compacted(history, event)) == history:
        raise error
    reply = await request(runtime, agent, prefix, lighter)
    runtime.emit(event)
    runtime.emit(
        ev.Notice(f"The provider refused a message, which is left out from now on. {error}", "warning", agent.id)
    )
    return reply


def _calls_size(message: Message) -> int:
    return sum(len(part.arguments) for part in message.parts if isinstance(part, ToolCall))


def _latest_reply(history: list[Message]) -> int:
    return next((index for index in reversed(range(len(history))) if history[index].role == "assistant"), 0)


def _size(messages: list[Message]) -> int:
    return sum(part_size(part) for message in messages for part in message.parts)


def part_size(part: Part) -> int:
    return _PART_BYTES + _content_size(part)


def _content_size(part: Part) -> int:
    match part:
        case Image():
            return _IMAGE_BYTES
        case ToolCall():
            return len(part.arguments)
        case ToolResult():
            return len(part.text.encode()) + _IMAGE_BYTES * len(part.images)
    return len(part.text.encode())
