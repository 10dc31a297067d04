"""A window on a source. It knows a place rather than a line number, so it lays out only what it shows."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from sisyphus_tui.app.drawing.spans import Line
from sisyphus_tui.app.transcript.blocks import Block, lines_of
from sisyphus_tui.app.transcript.sources import PagerSource

_BITS = 24


class Place(NamedTuple):
    entry: int = 0
    block: int = 0
    line: int = 0

    @property
    def number(self) -> int:
        """Ordered as places are. It stands for the row in a selection, which so survives scrolling."""
        return (self.entry << 2 * _BITS) + (self.block << _BITS) + self.line

    @classmethod
    def of(cls, number: int) -> "Place":
        return cls(number >> 2 * _BITS, (number >> _BITS) % (1 << _BITS), number % (1 << _BITS))


Shown = tuple[Place, Line]


class Pager:
    def __init__(self, source: PagerSource, follows: bool) -> None:
        self.source = source
        self.follows = follows
        self.top: Place | None = None if follows else Place()  # None: it keeps to the end
        self.width = 80
        self.at_end = True

    def window(self, height: int) -> list[Shown]:
        if self.top is not None:
            rows = list(islice(self.forward(self.top), height + 1))
            if len(rows) > height:
                self.at_end = False
                return rows[:height]
        rows = list(islice(self.backward(None), height))[::-1]
        self.at_end, self.top = True, None if self.follows else rows[0][0] if rows else Place()
        return rows

    def scroll(self, start: Place, lines: int) -> None:
        """Puts the top that many lines from `start`."""
        passed = list(islice(self.forward(start), lines + 1) if lines >= 0 else islice(self.backward(start), -lines))
        self.top = passed[-1][0] if passed else start

    def forward(self, start: Place) -> Iterator[Shown]:
        """From `start` on. Where folding or a resize removed that place, from the nearest one."""
        for entry in range(start.entry, len(self.source)):
            blocks = self.source.blocks(entry)
            first = max(0, min(start.block, len(blocks) - 1)) if entry == start.entry else 0
            for block in range(first, len(blocks)):
                lines = lines_of(blocks[block], self.width)
                skipped = max(0, min(start.line, len(lines) - 1)) if (entry, block) == start[:2] else 0
                for line in range(skipped, len(lines)):
                    yield Place(entry, block, line), lines[line]

    def backward(self, end: Place | None) -> Iterator[Shown]:
        """From the line before `end` back."""
        end = end or Place(len(self.source))
        for entry in range(min(end.entry, len(self.source) - 1), -1, -1):
            blocks = self.source.blocks(entry)
            for block in range(min(end.block, len(blocks) - 1) if entry == end.entry else len(blocks) - 1, -1, -1):
                lines = lines_of(blocks[block], self.width)
                for line in reversed(range(min(end.line, len(lines)) if (entry, block) == end[:2] else len(lines))):
                    yield Place(entry, block, line), lines[line]

    def share(self, place: Place) -> float:
        """Roughly how far into the source a place lies, from 0 to 1."""
        blocks = self.source.blocks(place.entry)
        within = place.line / max(1, len(lines_of(blocks[place.block], self.width)))
        return (place.entry + (place.block + within) / len(blocks)) / len(self.source)

    def jump(self, share: float) -> None:
        entry, within = divmod(share * len(self.source), 1)
        blocks = self.source.blocks(int(entry)) if entry < len(self.source) else ()
        self.top = Place(int(entry), int(within * len(blocks)))


class TextHit(NamedTuple):
    place: Place
    column: int


class TextSearch:
    """Finds text as it is shown, in any case, also across wrapped lines and inside what is folded."""

    def __init__(self, pager: Pager, query: str) -> None:
        self.query = query
        self.current: TextHit | None = None
        self._pager = pager
        self._exact = re.compile(re.escape(query), re.IGNORECASE)
        # In the source, markup may stand between the words.
        self._loose = re.compile(r"[\W_]*+".join(re.findall(r"[^\W_]+", query)) or re.escape(query), re.IGNORECASE)

    def step(self, origin: TextHit, backwards: bool) -> TextHit | None:
        """Moves to the nearest hit beyond `origin`, going round at the end."""
        total, step = len(self._pager.source), -1 if backwards else 1
        for lap in range(total + 1 if total else 0):
            entry = (origin.place.entry + lap * step) % total
            for hit in self._hits(entry, step, None if lap else origin.place.block):
                if lap or (hit < origin if backwards else hit > origin):
                    self.current = hit
                    return hit
        self.current = None
        return None

    def spans(self, place: Place) -> list[tuple[int, int, bool]]:
        """The start and end of each hit on a line, and whether it is the current one."""
        block = self._pager.source.blocks(place.entry)[place.block]
        return [
            (start, end, TextHit(place._replace(line=parts[0][0]), parts[0][1]) == self.current)
            for parts in self._matches(block)
            for line, start, end in parts
            if line == place.line
        ]

    def _hits(self, entry: int, step: int, first: int | None) -> Iterator[TextHit]:
        source = self._pager.source
        if (text := source.text(entry)) is not None and not self._loose.search(text):
            return
        if source.is_folded(entry) and not any(map(self._matches, source.blocks(entry))):
            source.toggle(entry)
            if not any(map(self._matches, source.blocks(entry))):
                source.toggle(entry)
        blocks = source.blocks(entry)
        order = range(len(blocks))[::step] if first is None else range(len(blocks))[first::step]
        for block in order:
            for (line, column, _), *_ in self._matches(blocks[block])[::step]:
                yield TextHit(Place(entry, block, line), column)

    def _matches(self, block: Block) -> list[list[tuple[int, int, int]]]:
        """Each match as its line, start and end on every line that it touches."""
        if not self._loose.search(block.text):
            return []
        text, extents = "", []
        for line in lines_of(block, self._pager.width):
            text += line.joint + line.text
            extents.append((len(text) - len(line.text), len(text)))
        matches = (
            [
                (line, max(found.start(), start) - start, min(found.end(), end) - start)
                for line, (start, end) in enumerate(extents)
                if start < found.end() and found.start() < end
            ]
            for found in self._exact.finditer(text)
        )
        return [parts for parts in matches if parts]
