"""A conversation, in a form that belongs to no provider."""

from typing import Any, Literal

from sisyphus_agents.protocol.data import Data, Tagged


class Text(Tagged, frozen=True):
    text: str
    native: dict[str, Any] | None = None  # what the API wants back beside it; for its own model only


class Reasoning(Tagged, frozen=True):
    text: str
    native: dict[str, Any] | None = None


class ToolCall(Tagged, frozen=True):
    id: str
    name: str
    arguments: str  # as the model wrote them, so perhaps not JSON
    native: dict[str, Any] | None = None


class Image(Tagged, frozen=True):
    media_type: str
    data: str  # base64


class ToolResult(Tagged, frozen=True):
    call_id: str
    text: str
    ok: bool = True
    images: tuple[Image, ...] = ()


ReplyPart = Text | Reasoning | ToolCall
Part = ReplyPart | Image | ToolResult


class Message(Data, frozen=True):
    """`user` holds text and images, `assistant` reply parts, and `tool` one result."""

    role: Literal["user", "assistant", "tool"]
    parts: tuple[Part, ...]
    model: str = ""  # PROVIDER/MODEL that wrote an assistant message


class ToolSchema(Data, frozen=True):
    name: str
    description: str
    parameters: dict[str, Any]


class Usage(Data, frozen=True):
    input: int = 0  # cached tokens included
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0


def text_of(parts: tuple[Part, ...]) -> str:
    return "\n\n".join(part.text for part in parts if isinstance(part, Text) and part.text)


def calls_of(parts: tuple[Part, ...]) -> list[ToolCall]:
    return [part for part in parts if isinstance(part, ToolCall)]
