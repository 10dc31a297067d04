"""Keeps reasoning that its own host has refused out of later requests, also after a restart.

A host binds signed reasoning to an account or to all that came before it, so a summary or a new key can make it stale.
The first reply that is made without it carries a mark, and the mark is stored with that reply.
"""

import re

from msgspec.structs import replace

from sisyphus_agents.protocol.messages import Message, Reasoning, Text, ToolCall
from sisyphus_agents.providers.base import ProviderError, Reply, Request

_COMPLAINT = re.compile(r"signature|encrypted.content", re.IGNORECASE)
_MARK = "without_earlier_reasoning"  # a key of a part's `native`, beside those of the APIs


class StaleReasoning:
    def __init__(self) -> None:
        self._refused: set[str] = set()

    def __len__(self) -> int:
        return len(self._refused)

    def learn(self, request: Request, error: ProviderError) -> None:
        """Take all of the request's reasoning for stale, if the error blames any of it."""
        if error.kind != "transient" and _COMPLAINT.search(str(error)):
            for message in _own_replies(request).values():
                self._refused |= _seals(message)

    def left_out(self, request: Request) -> list[Message]:
        """Return the messages, with the stale replies shown as another model's, so that they lose their reasoning."""
        first_kept = max(_last_marked(request), self._last_refused(request) + 1)
        stale = [replace(message, model="") for message in request.messages[:first_kept]]
        return [*stale, *request.messages[first_kept:]]

    def marked(self, reply: Reply, request: Request) -> Reply:
        """Return the reply, with the mark if it is the first that was made without the refused reasoning."""
        if not reply.parts or self._last_refused(request) < max(_last_marked(request), 0):
            return reply
        first = replace(reply.parts[0], native=(reply.parts[0].native or {}) | {_MARK: True})
        return replace(reply, parts=(first, *reply.parts[1:]))

    def _last_refused(self, request: Request) -> int:
        replies = _own_replies(request) if self._refused else {}
        return max((place for place, message in replies.items() if self._refused & _seals(message)), default=-1)


def _own_replies(request: Request) -> dict[int, Message]:
    return {place: message for place, message in enumerate(request.messages) if message.model == request.model}


def _last_marked(request: Request) -> int:
    return max((place for place, message in _own_replies(request).items() if _has_mark(message)), default=-1)


def _has_mark(message: Message) -> bool:
    parts = (part for part in message.parts if isinstance(part, Text | Reasoning | ToolCall))
    return any(_MARK in (part.native or {}) for part in parts)


def _seals(message: Message) -> set[str]:
    return {repr(part.native) for part in message.parts if isinstance(part, Reasoning) and part.native}
