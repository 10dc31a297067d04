"""What fills the top agent's window, for `/context`."""

import copy
import json
from collections import Counter, defaultdict
from contextlib import suppress

import msgspec

from sisyphus_agents.loop import compaction
from sisyphus_agents.loop.agent import Prefix
from sisyphus_agents.loop.instructions import HEADING
from sisyphus_agents.loop.prefix import build_prefix
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.protocol.context import Share, WindowUse
from sisyphus_agents.protocol.messages import Image, Message, Reasoning, Text, ToolCall, ToolResult
from sisyphus_agents.protocol.text import headline

_LARGEST = 3
_FROM_PROGRAM = ("<context>\n", "<notice>\n", "<program>\n")
Sizes = defaultdict[str, Counter[str]]  # bytes by share, and within that by part


def window_use(runtime: Runtime) -> WindowUse:
    """A provider counts only the whole, so that is shared out by size."""
    top, thread = runtime.top, runtime.thread(runtime.top)
    if top.is_guest:  # it tells only the whole, and compacts by itself
        window = runtime.window(top.current_model)
        whole = Share("The guest's own context", thread.tokens)
        return WindowUse(top.current_model, window, window, (whole,), bool(thread.tokens))
    if not (prefix := top.prefix):  # built for a copy, since building one counts as having shown it
        (twin := copy.copy(top)).instructed = set()
        prefix = build_prefix(runtime, twin)
    sizes: Sizes = defaultdict(Counter)
    _measure_prefix(sizes, prefix)
    _measure_history(sizes, thread.history)
    scale = compaction.tokens_in_use(thread, prefix) / max(1, sum(parts.total() for parts in sizes.values()))
    shares = tuple(
        Share(
            name,
            round(parts.total() * scale),
            tuple(Share(part, round(size * scale)) for part, size in parts.most_common(_LARGEST) if part),
        )
        for name, parts in sizes.items()
        if parts.total() > 0
    )
    window = runtime.window(top.current_model)
    return WindowUse(top.current_model, window, int(window * compaction.FULL), shares, bool(thread.tokens))


def _measure_prefix(sizes: Sizes, prefix: Prefix) -> None:
    prompt, *files = HEADING.split(prefix.system)
    sizes["System prompt"][""] = len(prompt.encode())
    for name, text in zip(files[::2], files[1::2], strict=True):
        sizes["Instruction files"][name] += len(text.encode())
    for tool in prefix.tools:
        sizes["Tool definitions"][tool.name] = len(msgspec.json.encode(tool))


def _measure_history(sizes: Sizes, history: list[Message]) -> None:
    calls: dict[str, str] = {}
    for message in history:
        for part in message.parts:
            match part:
                case Text() if message.role == "user":
                    place = "Notices and reports" if part.text.startswith(_FROM_PROGRAM) else "Your messages", ""
                case Text():
                    place = "Replies", ""
                case Reasoning():
                    place = "Reasoning", ""
                case Image():
                    place = "Images", ""
                case ToolCall():
                    place = "Tool calls and results", calls.setdefault(part.id, _label(part))
                case ToolResult():
                    place = "Tool calls and results", calls.get(part.call_id, "")
            sizes[place[0]][place[1]] += compaction.part_size(part)


def _label(call: ToolCall) -> str:
    with suppress(ValueError, AttributeError, StopIteration, RecursionError):  # as the model wrote them
        subject = next(value for value in json.loads(call.arguments).values() if isinstance(value, str))
        return headline(f"{call.name} {subject}")
    return call.name
