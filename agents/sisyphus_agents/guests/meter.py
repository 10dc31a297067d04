"""Follows what a guest says that it has used, and hands each part out once."""

import math
from contextlib import suppress

import msgspec
from acp.schema import UsageUpdate

from sisyphus_agents.protocol.messages import Usage


class _PromptUsage(msgspec.Struct, rename="camel"):
    """What some guests add to the answer to a prompt. The input leaves out what was cached."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_read_tokens: int | None = None
    cached_write_tokens: int | None = None


class _PromptResult(msgspec.Struct):
    usage: _PromptUsage


class Meter:
    def __init__(self) -> None:
        self.window = 0  # tokens, once the guest has said
        self.total = 0.0  # USD, as the guest counts it for its session
        self.knows_cost = False
        self._new_cost = 0.0
        self._new_context = 0
        self._handed_out = 0  # tokens, in this prompt

    def note(self, update: UsageUpdate) -> None:
        self.window = update.size or self.window
        self._new_context = update.used
        cost = update.cost
        if cost and cost.currency.upper() == "USD" and math.isfinite(cost.amount) and cost.amount >= 0:
            has_restarted = cost.amount < self.total
            self._new_cost += cost.amount if has_restarted else cost.amount - self.total
            self.total = cost.amount
            self.knows_cost = True

    def take_cost(self) -> float:
        """Return the cost that has come since this was last asked."""
        cost = self._new_cost
        self._new_cost = 0.0
        return cost

    def take_context(self) -> Usage:
        """Return the size of the guest's context as a request's input, if it has told of a new one."""
        tokens = self._new_context
        self._new_context = 0
        self._handed_out += tokens
        return Usage(input=tokens)

    def take_rest(self, result: object) -> Usage:
        """Return the tokens of a whole prompt that were not handed out yet, where its result counts them."""
        counted = self._handed_out + self._new_context
        self._handed_out = -self._new_context  # those belong to this prompt, and are yet to be taken
        with suppress(msgspec.ValidationError):
            usage = msgspec.convert(result, _PromptResult).usage
            read = usage.cached_read_tokens or 0
            written = usage.cached_write_tokens or 0
            whole_input = (usage.input_tokens or 0) + read + written
            return Usage(max(0, whole_input - counted), usage.output_tokens or 0, read, written)
        return Usage()
