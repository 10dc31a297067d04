"""What the adapters share: gathering a reply from a stream's events."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Literal

from sisyphus_agents.protocol.messages import Image, Reasoning, ReplyPart, Text, ToolCall, Usage
from sisyphus_agents.protocol.text import encodable
from sisyphus_agents.providers.base import Json, OnDelta, Reply
from sisyphus_agents.providers.history import unused_id


@dataclass
class PartialPart:
    kind: Literal["text", "reasoning", "call"]
    pieces: list[str] = field(default_factory=list)
    id: str = ""
    name: str = ""
    native: Json = field(default_factory=dict)

    @property
    def text(self) -> str:
        # Joins the halves of a character that was split between two events.
        return "".join(self.pieces).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


class StreamReader(ABC):
    def __init__(self, on_delta: OnDelta) -> None:
        self.on_delta = on_delta
        self.drafts: dict[object, PartialPart] = {}
        self.usage = Usage()
        self.cost: float | None = None
        self.ended = False
        self.cut = False

    @abstractmethod
    def read(self, event: Json) -> None:
        """Raises ProviderError for an event that reports a failure."""

    def add(self, draft: PartialPart, piece: str | None) -> None:
        if piece:
            draft.pieces.append(piece)
            self.on_delta(draft.kind, encodable(piece))

    def note_cost(self, usage: Json) -> None:
        """OpenRouter and xAI say what a request cost."""
        amounts = [usage.get("cost")]
        if isinstance(ticks := usage.get("cost_in_usd_ticks"), int):
            amounts = [ticks / 1e10]
        elif usage.get("is_byok"):  # OpenRouter's fee alone, since the real host bills the user's own key
            amounts.append((usage.get("cost_details") or {}).get("upstream_inference_cost") or 0)
        known = [one for one in amounts if isinstance(one, int | float) and 0 <= one < math.inf]
        if len(known) == len(amounts):
            self.cost = float(sum(known))

    def reply(self, api: str, used_ids: set[str]) -> Reply:
        parts: list[ReplyPart] = []
        for draft in self.drafts.values():
            text, native = draft.text, {api: draft.native} if draft.native else None
            if draft.kind == "call":
                call_id = unused_id(encodable(draft.id), used_ids)
                parts.append(ToolCall(call_id, encodable(draft.name), text.strip() or "{}", native))
            elif draft.kind == "reasoning" and (text or native):
                parts.append(Reasoning(text, native))
            elif text:
                parts.append(Text(text, native))
        return Reply(tuple(parts), self.usage, self.cut, self.cost)


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.data}"
