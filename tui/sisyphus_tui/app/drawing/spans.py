"""Styled text, with roles instead of colours, and how it wraps."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from rich.cells import cell_len, chop_cells, set_cell_size

from sisyphus_agents.protocol.text import encodable, printable

_WIDE = "\u2e80-\u9fff\uf900-\ufaff\uff00-\uffef"
# A line may break after a space or around an ideograph, but not before closing punctuation.
_WORD = rf"(?:[{_WIDE}][，。、；：！？）」』】》]*|[^ {_WIDE}]+[，。、；：！？）」』】》]*) *| +"
_NARROW_WORD = r"[^ ]+ *| +"  # the same without ideographs, whose ranges are slow to compile at launch


class Span(NamedTuple):
    text: str
    tone: str = ""  # roles of the palette, such as "error bold"
    action: str = ""  # what a click on it runs


Spans = tuple[Span, ...]


class Line(NamedTuple):
    spans: Spans = ()
    right: Spans = ()  # set against the right edge
    margin: Spans = ()  # decoration before the text, which is neither copied nor searched
    fill: str = ""  # the role behind the text and the rest of the row
    joint: str = "\n"  # what stood between this line and the one before

    @property
    def text(self) -> str:
        return plain(self.spans)


def safe(text: str) -> str:
    return printable(encodable(text))


def plain(spans: Iterable[Span]) -> str:
    return "".join([span.text for span in spans])


def width_of(spans: Iterable[Span]) -> int:
    return cell_len(plain(spans))


def cut(spans: Iterable[Span], start: int, end: int) -> Spans:
    """The characters from `start` up to `end`."""
    kept, at = [], 0
    for text, role, _ in spans:
        if at >= end:
            break
        if piece := text[max(0, start - at) : end - at]:
            kept.append(Span(piece, role))
        at += len(text)
    return tuple(kept)


def marked(spans: Spans, start: int, end: int, role: str) -> Spans:
    inside = tuple(Span(text, f"{own} {role}") for text, own, _ in cut(spans, start, end))
    return cut(spans, 0, start) + inside + cut(spans, end, len(plain(spans)))


def shortened(spans: Spans, width: int) -> Spans:
    if width_of(spans) <= width:
        return spans
    kept = []
    for span in spans:
        if width <= 0:
            break
        size = cell_len(span.text)
        kept.append(span if size < width else span._replace(text=set_cell_size(span.text, width - 1) + "…"))
        width -= size
    return tuple(kept)


def split_lines(spans: Iterable[Span]) -> list[Spans]:
    rows: list[list[Span]] = [[]]
    for text, role, _ in spans:
        for index, piece in enumerate(text.split("\n")):
            if index:
                rows.append([])
            if piece:
                rows[-1].append(Span(piece, role))
    return [tuple(row) for row in rows]


def wrap(spans: Iterable[Span], width: int, fill: str = "", hanging: bool = False) -> list[Line]:
    """The joints hold the spaces at which lines were broken. With `hanging`, the rest of a line is indented."""
    lines = []
    for row in split_lines(spans):
        if "\t" in (text := plain(row)):
            row = tuple(Span(piece.replace("\t", "    "), role) for piece, role, _ in row)
            text = plain(row)
        if cell_len(text) <= width:
            lines.append(Line(row, fill=fill))
            continue
        start, joint = 0, "\n"
        hang = min(len(text) - len(text.lstrip(" ")) + 2, width // 4) if hanging else 0
        for end in breaks(text, max(2, width), hang):
            shown = start + len(text[start:end].rstrip(" "))
            lines.append(
                Line(cut(row, start, shown), (), (Span(" " * hang, fill),) if start and hang else (), fill, joint)
            )
            start, joint = end, text[shown:end]
    return lines


def breaks(text: str, width: int, hang: int = 0) -> Iterator[int]:
    """Yield the index at which each row of a wrapped line ends.

    Rows after the first are `hang` cells narrower. Spaces may pass the edge.
    """
    used = 0  # cells of the current row
    is_narrow = text.isascii() or max(text) < _WIDE[0]  # the first test reads no character
    for match in re.finditer(_NARROW_WORD if is_narrow else _WORD, text):
        word = match[0].rstrip(" ")
        spaces = len(match[0]) - len(word)
        size = len(word) if word.isascii() else cell_len(word)
        if word and used + size > width:
            at = match.start()
            fits_next_row = size <= width - hang
            is_row_full = used > width - 2
            if at and (fits_next_row or is_row_full):
                yield at
                used = hang
            if used + size > width:  # the word is longer than a row, so it is chopped
                first = chop_cells(word, width - used)[0]
                pieces = [first, *chop_cells(word[len(first) :], width - hang)]
                for piece in pieces[:-1]:
                    at += len(piece)
                    yield at
                used = hang
                size = cell_len(pieces[-1])
        used += size + spaces
    yield len(text)


def indented(lines: Sequence[Line], first: Span, rest: Span | None = None) -> list[Line]:
    """With one more margin on the left."""
    return [line._replace(margin=(rest if index and rest else first, *line.margin)) for index, line in enumerate(lines)]
