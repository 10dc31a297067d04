"""Finds known values in a text: long ones wherever they stand, and weak ones where they stand as a password."""

import re
from collections.abc import Iterator

from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.secret_forms import is_scrambled, json_escaped

_SHORTEST_PIECE = 12
_BLOCK_LENGTH = 6
# JSON escapes none of these characters, so an encoded event holds the same blocks as its text.
_BLOCK = re.compile(rf"[A-Za-z0-9+/_.-]{{{_BLOCK_LENGTH}}}")
# However a text is cut into blocks, one of them lies wholly within a run of this length.
_SURE_RUN = re.compile(rf"[A-Za-z0-9+/_.-]{{{2 * _BLOCK_LENGTH - 1},}}")

_LOOK_BACK = 200
_USER_IN_URL = r"//[^/\s:@]*:"
_BETWEEN_NAME_AND_VALUE = r"""(?:["']?(?:[ \t]*(?:=>|[:?]?=|[:>])[ \t]*| value=| )["']?|["'], ?["'])"""
_END_OF_VALUE = r"(?![\w(\[/-]|\.\w)"
_LINE_START = r"(?:^|\n)(?:[^\s:]+:)*"  # with the path and the line number that a search puts first


class Sighting(Data, frozen=True):
    start: int
    end: int
    name: str


class DistinctValues:
    """Values that count wherever they stand, as do their scrambled pieces.

    A text is cut into blocks, which are looked up, so a search costs the same for five values as for thousands.
    One thread at a time may add while others search.
    """

    def __init__(self) -> None:
        self._names: dict[str, str] = {}  # by value
        self._by_block: dict[str, tuple[tuple[str, int], ...]] = {}  # the values that hold a block, and where
        self._without_run: dict[str, str] = {}  # the values that no block is sure to find, with their JSON

    def add(self, value: str, name: str) -> None:
        if value in self._names:
            return
        self._names[value] = name
        runs = list(_SURE_RUN.finditer(value))
        if not runs:
            self._without_run = self._without_run | {value: json_escaped(value)}
        for run in runs:
            for offset in range(run.start(), run.end() - _BLOCK_LENGTH + 1):
                block = value[offset : offset + _BLOCK_LENGTH]
                self._by_block[block] = (*self._by_block.get(block, ()), (value, offset))

    def may_be_in_json(self, document: str) -> bool:
        if any(escaped in document for escaped in self._without_run.values()):
            return True
        return self._has_block_in(document)

    def find(self, text: str) -> Iterator[Sighting]:
        for value in self._without_run:
            start = text.find(value)
            while start >= 0:
                yield Sighting(start, start + len(value), self._names[value])
                start = text.find(value, start + 1)
        if self._has_block_in(text):
            yield from self._find_by_block(text)

    def _has_block_in(self, text: str) -> bool:
        return bool(self._by_block) and not self._by_block.keys().isdisjoint(_BLOCK.findall(text))

    def _find_by_block(self, text: str) -> Iterator[Sighting]:
        compared_until: dict[tuple[str, int], int] = {}  # by a value and where in the text it would start
        for block in _BLOCK.finditer(text):
            for value, offset in self._by_block.get(block[0], ()):
                origin = block.start() - offset
                if compared_until.get((value, origin), 0) > block.start():
                    continue
                start, end = _agreement(text, value, origin, block.start())
                compared_until[value, origin] = end
                piece = text[start:end]
                if piece == value or (len(piece) >= _SHORTEST_PIECE and is_scrambled(piece)):
                    yield Sighting(start, end, self._names[value])


def _agreement(text: str, value: str, origin: int, around: int) -> tuple[int, int]:
    """Return the stretch of the text around one place that agrees with the value, if that starts at `origin`."""
    if origin >= 0 and text.startswith(value, origin):
        return origin, origin + len(value)
    start = end = around
    while start > max(origin, 0) and text[start - 1] == value[start - 1 - origin]:
        start -= 1
    while end < min(origin + len(value), len(text)) and text[end] == value[end - origin]:
        end += 1
    return start, end


class WeakValue(Data, frozen=True):
    """A value that is also an ordinary word. It counts after its name, after `password` and in a URL."""

    value: str
    name: str
    counts_alone: bool  # also on a line of its own, as `echo $PASSWORD` and `grep -o` print it

    def find(self, text: str) -> Iterator[Sighting]:
        if self.value not in text:
            return
        for found in re.finditer(rf"(?<!\w){re.escape(self.value)}{_END_OF_VALUE}", text):
            before = text[max(found.start() - _LOOK_BACK, 0) : found.start()]
            if self._is_password(before, after=text[found.end() : found.end() + 1]):
                yield Sighting(found.start(), found.end(), self.name)

    def _is_password(self, before: str, after: str) -> bool:
        if after == "@" and re.search(rf"{_USER_IN_URL}\Z", before):
            return True
        if re.search(rf"(?i)(?:{re.escape(self.name)}|password){_BETWEEN_NAME_AND_VALUE}\Z", before):
            return True
        return self.counts_alone and after in ("", "\r", "\n") and bool(re.search(rf"{_LINE_START}\Z", before))
