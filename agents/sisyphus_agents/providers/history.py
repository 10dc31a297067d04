"""Turns a logged conversation into one that the API takes.

What a step sent is never changed by what came after its reply, so the providers' caches hold.
"""

import base64
import hashlib
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from sisyphus_agents.protocol.limits import IMAGE_BYTES
from sisyphus_agents.protocol.messages import Image, Message, Reasoning, ReplyPart, Text, ToolCall, ToolResult
from sisyphus_agents.providers.base import Json
from sisyphus_agents.providers.quirks import Quirks

GO_ON = Text("Go on.")
NO_REPLY = Text("(no reply)")
INTERRUPTED = "This call was interrupted, and may or may not have run. Check its effect before you repeat it."
SIGNATURES = {"image/png": b"\x89PNG", "image/jpeg": b"\xff\xd8\xff", "image/gif": b"GIF8", "image/webp": b"RIFF"}


@dataclass
class Exchange:
    """What the model was shown, and its reply. Only the last step has no reply."""

    results: list[ToolResult] = field(default_factory=list)  # one for each call of the step before, in order
    said: list[Text | Image] = field(default_factory=list)
    reply: list[ReplyPart] = field(default_factory=list)


def repair(messages: Iterable[Message], model: str, quirks: Quirks) -> list[Exchange]:
    steps: list[Exchange] = []
    used: set[str] = set()
    owed: list[tuple[str, str]] = []  # the id of each open call, as logged and as sent
    for shown, answer in _exchanges(messages):
        step = _shown(shown, owed, quirks)
        steps.append(step)
        if answer is None:
            break
        owed = []
        for part in _kept(answer, quirks.api if answer.model == model else None):
            if isinstance(part, ToolCall):
                logged_id, part = part.id, _acceptable(part, used, quirks)
                owed.append((logged_id, part.id))
            step.reply.append(part)
    return steps


def parsed(arguments: str) -> Json | None:
    """None unless they are one object of strict JSON."""
    try:
        return msgspec.json.decode(arguments, type=Json)
    except (ValueError, RecursionError, msgspec.MsgspecError):
        return None


def unused_id(call_id: str, used: set[str], pattern: str = ".+") -> str:
    """The id if it fits and is new, else one derived from it that every API takes. Adds it to `used`."""
    while call_id in used or not re.fullmatch(pattern, call_id, re.ASCII):
        call_id = hashlib.sha256(f"{len(used)} {call_id!a}".encode()).hexdigest()[:9]
    used.add(call_id)
    return call_id


def _exchanges(messages: Iterable[Message]) -> Iterator[tuple[list[Message], Message | None]]:
    shown: list[Message] = []
    for message in messages:
        if message.role == "assistant":
            yield shown, message
            shown = []
        else:
            shown.append(message)
    yield shown, None


def _shown(messages: list[Message], owed: list[tuple[str, str]], quirks: Quirks) -> Exchange:
    """Return what follows a reply as one step: a result for each call that is `owed`, and the user's words."""
    step = Exchange()
    results: defaultdict[str, deque[ToolResult]] = defaultdict(deque)
    for part in (part for message in messages for part in message.parts):
        if isinstance(part, ToolResult):
            results[part.call_id].append(part)
        elif isinstance(part, Image):
            step.said.append(_viewable(part, quirks))
        elif isinstance(part, Text) and part.text.strip():
            step.said.append(part)
    for logged_id, sent_id in owed:
        result = results[logged_id].popleft() if results[logged_id] else ToolResult("", INTERRUPTED, ok=False)
        step.results.append(_sendable(result, sent_id, quirks))
    if not step.results and not step.said:
        step.said.append(GO_ON)
    return step


def _sendable(result: ToolResult, sent_id: str, quirks: Quirks) -> ToolResult:
    seen = [_viewable(image, quirks) for image in result.images]
    text = "\n".join([result.text, *(note.text for note in seen if isinstance(note, Text))])
    images = tuple(image for image in seen if isinstance(image, Image))
    return ToolResult(sent_id, text if text.strip() else "(no text)", result.ok, images)


def _viewable(image: Image, quirks: Quirks) -> Image | Text:
    if not quirks.images:
        return Text("[An image was left out: this model takes none. Say so rather than guess what it shows.]")
    if len(image.data) * 3 // 4 > IMAGE_BYTES:
        return Text("[An image was left out: it is too large.]")
    try:
        # The middle is not decoded, as this runs before every request.
        start = base64.b64decode(image.data[:16], validate=True) if len(image.data) % 4 == 0 else b""
    except ValueError:
        start = b""
    media_type = next((name for name, signature in SIGNATURES.items() if start.startswith(signature)), None)
    return Image(media_type, image.data) if media_type else Text("[An image was left out: its data is unreadable.]")


def _kept(message: Message, api: str | None) -> list[ReplyPart]:
    """`api` is None for another model's reply. What is left in `native` belongs to this model and API."""
    parts: list[ReplyPart] = []
    for part in message.parts:
        if isinstance(part, Text | Reasoning | ToolCall):
            native = part.native.get(api) if api and part.native else None
            is_blank = isinstance(part, Text) and not part.text.strip()
            is_foreign_thought = isinstance(part, Reasoning) and not native
            if not (is_blank or is_foreign_thought):
                parts.append(replace(part, native=native))
    while parts and isinstance(parts[-1], Reasoning):
        parts.pop()
    return parts or [NO_REPLY]


def _acceptable(call: ToolCall, used: set[str], quirks: Quirks) -> ToolCall:
    name = re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64] or "unnamed"
    arguments = "{}" if parsed(call.arguments) is None else call.arguments
    return ToolCall(unused_id(call.id, used, quirks.call_id), name, arguments, call.native)
