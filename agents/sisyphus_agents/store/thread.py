"""One agent's conversation, as the model is to see it."""

from dataclasses import dataclass, field

from msgspec.structs import replace

from sisyphus_agents.protocol.events import Compacted, MessageQueued, Replied, ToolFinished
from sisyphus_agents.protocol.messages import Message, Part, Reasoning, Text, ToolCall, ToolResult, calls_of, text_of
from sisyphus_agents.protocol.records import Todo
from sisyphus_agents.protocol.text import clip

_STUB_BYTES = 400
_WITHHELD = "[The provider refused this content, so it is withheld. Do not fetch it again in the same form.]"


@dataclass
class Thread:
    history: list[Message] = field(default_factory=list)
    inbox: dict[int, MessageQueued] = field(default_factory=dict)
    open_calls: dict[str, str] = field(default_factory=dict)  # calls with no result yet, and the call each is within
    todos: tuple[Todo, ...] = ()
    requests: list[str] = field(default_factory=list)  # the latest task and what was added to it, word for word
    earlier: list[str] = field(default_factory=list)  # the requests before those
    kept: dict[str, str] = field(default_factory=dict)  # by heading, the results that hold the user's words
    seen: dict[str, str] = field(default_factory=dict)  # by path, the digest of a file as last read or written
    last_text: str = ""
    settled: int = 0  # how many messages belong to finished turns
    tokens: int = 0  # the provider's count of the first `counted` messages, with prompt and tools
    counted: int = 0

    @property
    def has_mail(self) -> bool:
        """Whether something waits that the agent should wake for."""
        return any(message.source != "context" for message in self.inbox.values())

    @property
    def is_addressed(self) -> bool:
        """Whether the user or a parent has written, and not just the program."""
        return any(message.source in ("user", "parent") for message in self.inbox.values())

    def add_reply(self, reply: Replied) -> None:
        self.history.append(Message("assistant", reply.parts, reply.model))
        self.open_calls |= {call.id: "" for call in calls_of(reply.parts)}
        self.last_text = text_of(reply.parts) or self.last_text
        if reply.usage.input:
            self.tokens = reply.usage.input + reply.usage.output
            self.counted = len(self.history)

    def finish_call(self, finished: ToolFinished) -> None:
        """Close a call. Its result joins the history, unless it ran within another call."""
        self.open_calls.pop(finished.call_id, None)
        self.seen |= finished.seen or {}
        if not finished.within:
            result = ToolResult(finished.call_id, finished.text, finished.ok, finished.images)
            self.history.append(Message("tool", (result,)))
            if finished.kept:
                self.kept[finished.kept] = finished.text

    def deliver(self, message: MessageQueued) -> None:
        text = message.text
        if message.source in ("user", "parent"):
            self.requests.append(text)
        else:
            text = f"<{message.source}>\n{text}\n</{message.source}>"
        self.history.append(Message("user", (Text(text), *message.images)))

    def compact(self, event: Compacted) -> None:
        self.history = compacted(self.history, event)
        if event.dropped:
            self.seen.clear()  # it no longer knows what those files hold
            self.settled = max(0, self.settled - event.dropped) + 1
        self.tokens = self.counted = 0


def compacted(history: list[Message], event: Compacted) -> list[Message]:
    kept = []
    for index, message in enumerate(history[event.dropped :], event.dropped):
        if index in event.withheld:
            message = _withheld(message)
        elif index < event.pruned and index not in event.spared:
            message = _cut(message, _STUB_BYTES, (ToolResult,))
        if event.clipped and index not in event.spared:
            message = _cut(message, event.clipped, (ToolResult, Text))
        kept.append(message)
    return [Message("user", (Text(event.summary),)), *kept] if event.dropped else kept


def _cut(message: Message, size: int, kinds: tuple[type[ToolResult | Text], ...]) -> Message:
    parts: list[Part] = []
    for part in message.parts:
        if isinstance(part, kinds) and len(part.text) > size + 200:
            part = replace(part, text=clip(part.text, size, "Cut to save room; fetch it again if you need it."))
        if isinstance(part, ToolResult) and part.images:
            part = replace(part, images=(), text=f"{part.text}\n[The image was removed to save room.]")
        parts.append(part)
    return replace(message, parts=tuple(parts))


def _withheld(message: Message) -> Message:
    if message.role == "user":
        words = [part for part in message.parts if isinstance(part, Text)]
        # Where there was an image, it is the likelier cause.
        return Message("user", (*(words if len(words) < len(message.parts) else ()), Text(_WITHHELD)))
    parts: list[Part] = []
    for part in message.parts:
        if isinstance(part, ToolResult):
            parts.append(ToolResult(part.call_id, _WITHHELD, ok=False))
        elif isinstance(part, Text | ToolCall):
            parts.append(replace(part, native=None))
        elif not isinstance(part, Reasoning):
            parts.append(part)
    return replace(message, parts=tuple(parts))
