"""Lines up two texts, in about linear time however large they are."""

import bisect
import difflib
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

_AFFORDABLE = 250_000  # pairs of lines that difflib may compare at once


def lines_of(text: str) -> list[str]:
    """With their endings. Only a line feed ends a line, as in an editor and in grep."""
    return io.StringIO(text, newline="\n").readlines()


class Alignment(difflib.SequenceMatcher[str]):
    """difflib is quadratic, so it is given only the gaps between lines that occur once on each side."""

    def __init__(self, old: Sequence[str], new: Sequence[str]) -> None:
        super().__init__()
        self.old, self.new = old, new

    def get_matching_blocks(self) -> list[difflib.Match]:
        blocks: list[difflib.Match] = []
        for a, b, size in _matches(self.old, self.new, 0, 0, anchored=False):
            if blocks and (blocks[-1].a + blocks[-1].size, blocks[-1].b + blocks[-1].size) == (a, b):
                blocks[-1] = blocks[-1]._replace(size=blocks[-1].size + size)
            elif size:
                blocks.append(difflib.Match(a, b, size))
        return [*blocks, difflib.Match(len(self.old), len(self.new), 0)]


def unified(name: str, old: str | None, new: str) -> str:
    """`old` is None for a new file."""
    before, after = lines_of(old or ""), lines_of(new)
    out = []
    for group in Alignment(before, after).get_grouped_opcodes():
        out.append(f"@@ -{_span(group[0][1], group[-1][2])} +{_span(group[0][3], group[-1][4])} @@\n")
        for tag, a, a_end, b, b_end in group:
            out += [(" " if tag == "equal" else "-") + line for line in before[a:a_end]]
            out += ["+" + line for line in after[b:b_end] if tag != "equal"]
    body = "".join(line if line.endswith("\n") else line + "\n\\ No newline at end of file\n" for line in out)
    return f"--- {'/dev/null' if old is None else f'a/{name}'}\n+++ b/{name}\n{body}"


def interleaved(base: str, ours: str, theirs: str) -> str | None:
    """`base` with both changes, which may adjoin. None where they touch the same line, or add at the same place."""
    old = lines_of(base)
    edits = {
        (start, end, tuple(new[first:last]))
        for new in map(lines_of, (ours, theirs))
        for tag, start, end, first, last in Alignment(old, new).get_opcodes()
        if tag != "equal"
    }
    merged: list[str] = []
    previous = (-1, 0)
    for start, end, lines in sorted(edits):
        if start < previous[1] or (start, end) == previous:
            return None
        merged += [*old[previous[1] : start], *lines]
        previous = start, end
    merged += old[previous[1] :]
    return "".join(merged) if all(line.endswith("\n") for line in merged[:-1]) else None


def _span(start: int, end: int) -> str:
    return f"{start + 1 if end > start else start},{end - start}"


def _matches(
    old: Sequence[str], new: Sequence[str], old_start: int, new_start: int, anchored: bool
) -> Iterator[tuple[int, int, int]]:
    """Yield each run of equal lines as its index in the old text, its index in the new one, and its length.

    `old` and `new` are parts of the texts that begin at the two starts. `anchored` says that they lie between anchors.
    """
    head = _equal_lines(old, new)
    tail = _equal_lines(old[head:][::-1], new[head:][::-1])
    yield old_start, new_start, head
    old = old[head : len(old) - tail]
    new = new[head : len(new) - tail]
    old_start += head
    new_start += head
    if 1 < len(old) * len(new) <= _AFFORDABLE:
        for in_old, in_new, size in difflib.SequenceMatcher(None, old, new).get_matching_blocks():
            yield old_start + in_old, new_start + in_new, size
    elif old and new and not anchored:  # too large for difflib, so it is cut at the anchors
        cuts = [(0, 0), *_anchors(old, new), (len(old), len(new))]
        for (old_from, new_from), (old_to, new_to) in pairwise(cuts):
            pieces = old[old_from:old_to], new[new_from:new_to]
            yield from _matches(*pieces, old_start + old_from, new_start + new_from, anchored=True)
    elif len(old) == len(new):  # still too large, so each line is compared only with the one opposite
        yield from ((old_start + at, new_start + at, 1) for at in range(len(old)) if old[at] == new[at])
    yield old_start + len(old), new_start + len(new), tail


def _equal_lines(old: Sequence[str], new: Sequence[str]) -> int:
    """Return how many lines at the start of two texts are the same."""
    shorter = min(len(old), len(new))
    return next((at for at in range(shorter) if old[at] != new[at]), shorter)


def _anchors(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """The longest rising chain of places where a line that is unique on both sides stands."""
    in_old, in_new = Counter(old), Counter(new)
    places = {line: j for j, line in enumerate(new) if in_new[line] == in_old[line] == 1}
    ends: list[tuple[int, int]] = []
    previous = {}
    for pair in ((i, places[line]) for i, line in enumerate(old) if line in places):
        length = bisect.bisect_left(ends, pair[1], key=lambda end: end[1])
        if length:
            previous[pair] = ends[length - 1]
        ends[length : length + 1] = [pair]
    chain = ends[-1:]
    while chain and chain[-1] in previous:
        chain.append(previous[chain[-1]])
    return chain[::-1]
