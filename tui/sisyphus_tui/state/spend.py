"""Tokens and money, summed over requests."""

from msgspec import Struct

from sisyphus_agents.protocol.events import Charged, Replied


class Spend(Struct):
    requests: int = 0
    input: int = 0  # cached tokens included
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    priced: float = 0.0  # USD, of the requests whose price is known
    unpriced: int = 0  # how many requests had no price

    def add(self, reply: Charged | Replied) -> None:
        self.requests += 1
        self.input += reply.usage.input
        self.output += reply.usage.output
        self.cache_read += reply.usage.cache_read
        self.cache_write += reply.usage.cache_write
        self.priced += reply.cost or 0.0
        self.unpriced += reply.cost is None

    @property
    def cost(self) -> float | None:
        return None if self.unpriced else self.priced

    def __str__(self) -> str:
        if not self.unpriced:
            return f"${self.priced:.2f}"
        return f"${self.priced:.2f} + unknown" if self.priced else "cost unknown"
