"""Git's comparison of two versions of a text, and arithmetic on the lines that differ."""

import bisect
import io
import re
from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from sisyphus_agents.changes.objects import Objects
from sisyphus_agents.protocol.files import Version

_HEADER = re.compile(rb"(?m)^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@ ?(.*)\n")


class Edit(NamedTuple):
    """One unbroken run of changed lines, counted from 0."""

    old: range
    new: range


class Block(NamedTuple):
    """A hunk of a unified diff."""

    old_start: int  # counted from 1
    new_start: int
    heading: bytes
    lines: list[bytes]
    edits: list[Edit]


def blocks(objects: Objects, old: Version | None, new: Version | None) -> list[Block] | None:
    """None where either is binary."""
    first, second = (version.blob if version else objects.put(b"") for version in (old, new))
    if first == second:
        return []
    head, *rest = _HEADER.split(objects.git("diff", "--no-color", "--no-ext-diff", first, second))
    if b"\nBinary files " in head:
        return None
    return [_block(*rest[at : at + 6]) for at in range(0, len(rest), 6)]


def edits(objects: Objects, old: Version | None, new: Version | None) -> list[Edit] | None:
    found = blocks(objects, old, new)
    return None if found is None else [edit for block in found for edit in block.edits]


def split(block: Block) -> list[Block]:
    """One for each edit. The unchanged lines between two are shared out."""
    signs = [line[:1] for line in block.lines]
    runs = [list(run) for _, run in groupby(range(len(signs)), lambda at: signs[at] == b" ")]
    cuts = [run[len(run) // 2] for run in runs[1:-1] if signs[run[0]] == b" "][: len(block.edits) - 1]
    found, old, new = [], block.old_start, block.new_start
    for (start, end), edit in zip(pairwise([0, *cuts, len(signs)]), block.edits, strict=True):
        found.append(Block(old, new, b"" if start else block.heading, block.lines[start:end], [edit]))
        same = signs[start:end].count(b" ")
        old, new = old + same + len(edit.old), new + same + len(edit.new)
    return found


def flipped(edits: Iterable[Edit]) -> list[Edit]:
    return [Edit(new, old) for old, new in edits]


def taken_back(objects: Objects, old: Version, new: Version, edits: Iterable[Edit]) -> Version:
    """`new` without some of the edits that lead to it from `old`."""
    source, lines = (io.BytesIO(objects.get(version.blob)).readlines() for version in (old, new))
    for edit in sorted(set(edits), key=lambda edit: edit.new.start, reverse=True):
        lines[edit.new.start : edit.new.stop] = source[edit.old.start : edit.old.stop]
    return Version(objects.put(b"".join(lines)), new.mode)


def touching(edits: Sequence[Edit], places: Iterable[range]) -> list[Edit]:
    """The edits whose new lines meet one of the places. A deletion meets the lines on both sides of it."""
    found: list[Edit] = []
    for place in places:
        first = bisect.bisect_left(edits, place.start, key=lambda edit: edit.new.stop)
        for edit in edits[first : bisect.bisect_right(edits, place.stop, key=lambda edit: edit.new.start)]:
            if not (place and edit.new) or (edit.new.start < place.stop and place.start < edit.new.stop):
                found.append(edit)
    return found


def old_place(edits: Sequence[Edit], place: range) -> range:
    """Where some of the new lines were before the edits."""
    met = touching(edits, [place])
    starts, stops = [edit.old.start for edit in met], [edit.old.stop for edit in met]
    start, stop = (_old_position(edits, at) for at in (place.start, place.stop))
    return range(min([start, *starts]), max([stop, *stops]))


def new_line(edits: Sequence[Edit], line: int) -> int:
    """Where a line stands after the edits, counted from 1. It is 0 for one that they changed."""
    at = bisect.bisect_left(edits, line, key=lambda edit: edit.old.stop)
    if at < len(edits) and line - 1 in edits[at].old:
        return 0
    return line + edits[at - 1].new.stop - edits[at - 1].old.stop if at else line


def _old_position(edits: Sequence[Edit], position: int) -> int:
    at = bisect.bisect_right(edits, position, key=lambda edit: edit.new.stop)
    if at < len(edits) and edits[at].new.start < position:
        return edits[at].old.start
    return position + edits[at - 1].old.stop - edits[at - 1].new.stop if at else position


def _block(old_start: bytes, old_size: bytes, new_start: bytes, new_size: bytes, heading: bytes, body: bytes) -> Block:
    old, new = int(old_start) - (old_size != b"0"), int(new_start) - (new_size != b"0")
    block = Block(old + 1, new + 1, heading, body.split(b"\n")[:-1], [])
    for is_same, run in groupby((line[:1] for line in block.lines), lambda sign: sign == b" "):
        signs = list(run)
        removed, added = (len(signs), len(signs)) if is_same else (signs.count(b"-"), signs.count(b"+"))
        if not is_same and (removed or added):
            block.edits.append(Edit(range(old, old + removed), range(new, new + added)))
        old, new = old + removed, new + added
    return block
