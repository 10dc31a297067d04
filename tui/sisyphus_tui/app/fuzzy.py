"""Ranks names against a few typed letters."""

import re
from collections.abc import Iterator, Sequence


class Index:
    def __init__(self, names: Sequence[str], descriptions: Sequence[str] = ()) -> None:
        """Of equally good matches, the earlier one comes first."""
        self._names = [name.lower() for name in names]
        self._ends = [name.rstrip("/").rpartition("/")[2] for name in self._names]
        self._texts = [f"{name} {about.lower()}" for name, about in zip(self._names, descriptions, strict=False)]

    def match(self, query: str, most: int | None = None) -> list[int]:
        """The places of the matches, best first."""
        best: dict[int, None] = {}
        for at in self._ranked(query.lower().split() or [""]):
            best[at] = None
            if len(best) == most:
                break
        return list(best)

    def _ranked(self, words: list[str]) -> Iterator[int]:
        holding = [at for at, name in enumerate(self._names) if words[0] in name]
        holding = [at for at in holding if all(word in self._names[at] for word in words[1:])]
        yield from (at for at in holding if self._ends[at].startswith(words[0].lstrip("/")))
        yield from (at for at in holding if words[0] in self._ends[at])
        yield from holding
        yield from (at for at, text in enumerate(self._texts) if all(word in text for word in words))
        scattered = re.compile("".join(f"[^{letter}]*+{letter}" for letter in map(re.escape, "".join(words)))).match
        for names in (self._ends, self._names):
            yield from (at for at, name in enumerate(names) if scattered(name, 0, 200))
