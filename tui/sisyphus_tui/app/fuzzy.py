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
        """Yield the places of the matches, from the best kind of match to the worst. A place may come again."""
        first = words[0]
        in_name = _places_with_all(words, self._names)
        yield from (at for at in in_name if self._ends[at].startswith(first.lstrip("/")))
        yield from (at for at in in_name if first in self._ends[at])
        yield from in_name
        yield from _places_with_all(words, self._texts)
        yield from _places_with_scattered("".join(words), self._ends)
        yield from _places_with_scattered("".join(words), self._names)


def _places_with_all(words: list[str], texts: list[str]) -> Sequence[int]:
    """Return the places of the texts that contain every word."""
    places: Sequence[int] = range(len(texts))
    for word in words:
        places = [at for at in places if word in texts[at]]
    return places


def _places_with_scattered(letters: str, texts: list[str]) -> Iterator[int]:
    """Yield the places of the texts whose start has these letters in order, with anything between them."""
    pattern = re.compile("".join(f"[^{letter}]*+{letter}" for letter in map(re.escape, letters)))
    return (at for at, text in enumerate(texts) if pattern.match(text, 0, 200))
