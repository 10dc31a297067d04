"""Lines up two texts, in about linear time however large they are."""

import bisect
import difflib
import io
from collections import Counter
from collections.abc import Iterator, Sequence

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


def _matches(old: Sequence[str], new: Sequence[str], a: int, b: int, anchored: bool) -> Iterator[tuple[int, int, int]]:
    shorter = min(len(old), len(new))
    head = next((n for n in range(shorter) if old[n] != new[n]), shorter)
    tail = next((n for n in range(shorter - head) if old[-1 - n] != new[-1 - n]), shorter - head)
    yield a, b, head
    old, new, a, b = old[head : len(old) - tail], new[head : len(new) - tail], a + head, b + head
    if 1 < len(old) * len(new) <= _AFFORDABLE:
        yield from ((a + i, b + j, n) for i, j, n in difflib.SequenceMatcher(None, old, new).get_matching_blocks())
    elif old and new and not anchored:
        i = j = 0
        for next_i, next_j in [*_anchors(old, new), (len(old), len(new))]:
            yield from _matches(old[i:next_i], new[j:next_j], a + i, b + j, anchored=True)
            i, j = next_i, next_j
    elif len(old) == len(new):
        yield from ((a + n, b + n, 1) for n in range(len(old)) if old[n] == new[n])
    yield a + len(old), b + len(new), tail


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
