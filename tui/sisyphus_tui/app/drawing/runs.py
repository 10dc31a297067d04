"""Running text with roles instead of colours, and how it wraps."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from rich.cells import cell_len, chop_cells

from sisyphus_agents.protocol.text import encodable, printable

Run = tuple[str, str]  # text, and the palette's roles for it with spaces between
Runs = tuple[Run, ...]

_WIDE = "\u2e80-\u9fff\uf900-\ufaff\uff00-\uffef"
# A line may break after a space or around an ideograph, but not before closing punctuation.
_WORD = re.compile(rf"(?:[{_WIDE}][，。、；：！？）」』】》]*|[^ {_WIDE}]+[，。、；：！？）」』】》]*) *| +")


class TextLine(NamedTuple):
    runs: Runs = ()
    margin: Runs = ()  # decoration before the text, which is neither copied nor searched
    fill: str = ""  # the role behind the text and the rest of the row
    joint: str = "\n"  # what stood between this line and the one before

    @property
    def text(self) -> str:
        return plain(self.runs)


def safe(text: str) -> str:
    return printable(encodable(text))


def plain(runs: Iterable[Run]) -> str:
    return "".join([text for text, _ in runs])


def cells(runs: Iterable[Run]) -> int:
    return cell_len(plain(runs))


def cut(runs: Iterable[Run], start: int, end: int) -> Runs:
    """The characters from `start` up to `end`."""
    kept, at = [], 0
    for text, role in runs:
        if at >= end:
            break
        if piece := text[max(0, start - at) : end - at]:
            kept.append((piece, role))
        at += len(text)
    return tuple(kept)


def marked(runs: Runs, start: int, end: int, role: str) -> Runs:
    inside = tuple((text, f"{own} {role}") for text, own in cut(runs, start, end))
    return cut(runs, 0, start) + inside + cut(runs, end, len(plain(runs)))


def shortened(runs: Runs, width: int) -> Runs:
    if cells(runs) <= max(0, width):
        return runs
    return (*cut(runs, 0, len(chop_cells(plain(runs), max(2, width - 1))[0])), ("…", "muted"))


def split_lines(runs: Iterable[Run]) -> list[Runs]:
    rows: list[list[Run]] = [[]]
    for text, role in runs:
        for index, piece in enumerate(text.split("\n")):
            if index:
                rows.append([])
            if piece:
                rows[-1].append((piece, role))
    return [tuple(row) for row in rows]


def wrap(runs: Iterable[Run], width: int, fill: str = "", hanging: bool = False) -> list[TextLine]:
    """The joints hold the spaces at which lines were broken. With `hanging`, the rest of a line is indented."""
    lines = []
    for row in split_lines(runs):
        if "\t" in (text := plain(row)):
            row = tuple((piece.replace("\t", "    "), role) for piece, role in row)
            text = plain(row)
        if cell_len(text) <= width:
            lines.append(TextLine(row, fill=fill))
            continue
        start, joint = 0, "\n"
        hang = min(len(text) - len(text.lstrip(" ")) + 2, width // 4) if hanging else 0
        for end in breaks(text, max(2, width), hang):
            shown = start + len(text[start:end].rstrip(" "))
            lines.append(TextLine(cut(row, start, shown), ((" " * hang, fill),) if start and hang else (), fill, joint))
            start, joint = end, text[shown:end]
    return lines


def breaks(text: str, width: int, hang: int = 0) -> Iterator[int]:
    """Where each row of one line ends. All but the first are `hang` narrower, and spaces may pass the edge."""
    used = 0
    for match in _WORD.finditer(text):
        word, at = match[0].rstrip(" "), match.start()
        size = len(word) if word.isascii() else cell_len(word)
        if at and word and used + size > width and (size <= width - hang or used > width - 2):
            yield at
            used = hang
        if word and used + size > width:  # longer than a row
            first = chop_cells(word, width - used)[0]
            *full, last = first, *chop_cells(word[len(first) :], width - hang)
            for piece in full:
                yield (at := at + len(piece))
            used, size = hang, cell_len(last)
        used += size + len(match[0]) - len(word)
    yield len(text)


def indented(lines: Sequence[TextLine], first: Run, rest: Run | None = None) -> list[TextLine]:
    """With one more margin on the left."""
    return [
        TextLine(line.runs, (rest if index and rest else first, *line.margin), line.fill, line.joint)
        for index, line in enumerate(lines)
    ]
