"""Wraps a draft into rows, and maps between the cursor and the screen."""

import re
from bisect import bisect_right
from functools import lru_cache

from rich.cells import cell_len

from sisyphus_tui.app.drawing.spans import Span, Spans, breaks, width_of
from sisyphus_tui.app.prompt.draft import Draft

_SPECIAL = re.compile("([\x00-\x1f\x7f-\x9f\ud800-\udfff])")


class Layout:
    def __init__(self, draft: Draft, width: int) -> None:
        self._draft = draft
        self.rows: list[tuple[int, int]] = []  # the start and end of each in the draft
        at = 0
        for line in draft.shown.split("\n"):
            sizes = tuple((found.start(), len(self._stand_in(found[0])[0])) for found in _SPECIAL.finditer(line))
            ends = _row_ends(line, sizes, max(2, width - 1))  # one cell is kept for the cursor
            self.rows += [(at + start, at + end) for start, end in zip((0, *ends), ends, strict=False)]
            at += len(line) + 1
        self.cursor_row = bisect_right(self.rows, draft.cursor, key=lambda row: row[0]) - 1
        self.cursor_column = width_of(self._spans(self.rows[self.cursor_row][0], draft.cursor))

    def spans(self, row: int, with_cursor: bool) -> Spans:
        start, end = self.rows[row]
        if selection := self._draft.selection:
            first, last = (max(start, min(end, at)) for at in (selection.start, selection.stop))
            has_line_end = end in selection and self._draft.shown[end] == "\n"
            chosen = (*self._spans(first, last), *[Span(" ", "")] * has_line_end)
            marked = tuple(Span(text, f"{role} selected") for text, role, _ in chosen)
            return self._spans(start, first) + marked + self._spans(last, end)
        if not with_cursor or row != self.cursor_row:
            return self._spans(start, end)
        cursor, after = self._draft.cursor, min(end, self._draft.reach("character", 1))
        under = tuple(Span(text, f"{role} reverse") for text, role, _ in self._spans(cursor, after) or (Span(" ", ""),))
        return self._spans(start, cursor) + under + self._spans(after, end)

    def index_at(self, row: int, column: int) -> int:
        start, end = self.rows[row]
        if row + 1 < len(self.rows) and self.rows[row + 1][0] == end:
            end -= 1  # the end of a wrapped row is the start of the next
        return start + bisect_right(range(start + 1, end + 1), column, key=lambda at: width_of(self._spans(start, at)))

    def _spans(self, start: int, end: int) -> Spans:
        parts = enumerate(_SPECIAL.split(self._draft.shown[start:end]))
        return tuple(self._stand_in(part) if index % 2 else Span(part, "") for index, part in parts if part)

    def _stand_in(self, character: str) -> Span:
        if label := self._draft.label(character):
            return Span(label, "accent")
        return Span("    ", "") if character == "\t" else Span("�", "muted")


@lru_cache(256)
def _row_ends(line: str, sizes: tuple[tuple[int, int], ...], width: int) -> tuple[int, ...]:
    """`sizes` gives the place and the width of each character that shows as something else."""
    widths = dict(sizes)
    origins = [at for at in range(len(line)) for _ in range(widths.get(at, 1))] + [len(line)]
    spelled = "".join("x" * widths[at] if at in widths else character for at, character in enumerate(line))
    ends, start = set(), 0
    for end in breaks(spelled, width):
        # Spaces that hang over the edge get rows too, since the cursor can stand on them.
        while (over := cell_len(spelled[start:end]) - width) > 1:
            start = max(start + 1, end - over + 1)
            ends.add(origins[start])
        ends.add(origins[end])
        start = end
    return tuple(sorted(ends - {0})) or (0,)
