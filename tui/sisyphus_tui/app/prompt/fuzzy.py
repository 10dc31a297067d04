"""Ranks names against a few typed letters."""

import re
from collections.abc import Iterator, Sequence

from sisyphus_agents.protocol.records import Choice

MOST_MATCHES = 50


class Index:
    def __init__(self, choices: Sequence[Choice]) -> None:
        self._given = choices
        self._choices = sorted(choices, key=lambda choice: len(choice.name))
        self._names = [choice.name.lower() for choice in self._choices]
        self._files = [name.rstrip("/").rpartition("/")[2] for name in self._names]

    def match(self, query: str) -> list[Choice]:
        if not query:
            return list(self._given[:MOST_MATCHES])
        best: dict[int, Choice] = {}
        for at in self._ranked(query.lower()):
            best[at] = self._choices[at]
            if len(best) == MOST_MATCHES:
                break
        return sorted(best.values(), key=lambda choice: choice.name != query)

    def _ranked(self, query: str) -> Iterator[int]:
        """The better kinds of match first, and in each the shorter names."""
        holding = [at for at, name in enumerate(self._names) if query in name]
        yield from (at for at in holding if self._files[at].startswith(query))
        yield from (at for at in holding if query in self._files[at])
        yield from holding
        scattered = re.compile("".join(f"[^{letter}]*+{letter}" for letter in map(re.escape, query))).match
        for names in (self._files, self._names):
            yield from (at for at, name in enumerate(names) if scattered(name))
