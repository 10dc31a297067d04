"""What the loop asks of any model API, and how that can end."""

from collections.abc import Callable
from typing import Any, Literal

from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.messages import Message, ReplyPart, ToolSchema, Usage

Json = dict[str, Any]
OnDelta = Callable[[Literal["text", "reasoning", "call"], str], None]
OnWaste = Callable[[Usage, float | None], None]  # what an attempt used that gave no reply, and the host's cost


class Request(Data, frozen=True):
    model: str  # PROVIDER/MODEL
    system: str
    messages: tuple[Message, ...]  # as logged; they are repaired before they are sent
    tools: tuple[ToolSchema, ...] = ()
    effort: str | None = None
    effort_is_default: bool = False  # from an agent file and not the user, so sent only where known to be taken
    thinking: bool | None = None
    temperature: float | None = None
    cache_key: str = ""


class Reply(Data, frozen=True):
    parts: tuple[ReplyPart, ...]
    usage: Usage
    cut: bool = False  # by the token limit, so its calls must not run
    cost: float | None = None  # USD, where the host itself says


class ModelInfo(Data, frozen=True):
    window: int
    images: bool


FailureKind = Literal[
    "transient",  # 429, 5xx, a lost, garbled or silent stream: worth another try
    "overflow",  # the request does not fit the window
    "quota",  # spent, or told to wait for longer than a minute
    "rejected",  # the server will never take this request's content
    "fatal",  # no key, a bad key, an unknown model, a refusal
    "blocked",  # by the host's safety system, so it goes to no other model either
]


class ProviderError(Exception):
    """Its message gives the provider's own reason, and tells the user what to do where there is something."""

    def __init__(
        self, kind: FailureKind, message: str, retry_after: float | None = None, *, throttled: bool = False
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_after = retry_after
        self.throttled = throttled  # by a rate limit, which may take a minute to clear
