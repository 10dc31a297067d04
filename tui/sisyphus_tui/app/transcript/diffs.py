"""Unified diffs as blocks, with line numbers and each file's own highlighting."""

import re
from typing import NamedTuple

from sisyphus_agents.protocol.text import encodable
from sisyphus_tui.app.drawing.spans import Line, Span, indented, wrap
from sisyphus_tui.app.transcript.blocks import GAP, PIECE_CHARS, Block, Plain, pieces, row
from sisyphus_tui.app.transcript.diff_colours import coloured
from sisyphus_tui.app.transcript.syntax import language_of

_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@(.*)")
_LOOKS = {"+": ("added", "success"), "-": ("removed", "error"), " ": ("", "faint")}
_HUNK_ROWS = 40
_GIT_HEADERS = ("diff --git", "index ", "new file mode", "deleted file mode")


class HunkLine(NamedTuple):
    sign: str
    number: int  # 0 where none is shown
    text: str


class Hunk(Block, frozen=True):
    changes: tuple[HunkLine, ...] = ()
    path: str = ""
    indent: int = 0
    digits: int = 0

    def lay_out(self, width: int) -> list[Line]:
        code = coloured(self.changes, language_of(self.path))
        lines = []
        for (sign, number, _), spans in zip(self.changes, code, strict=True):
            fill, colour = _LOOKS[sign]
            gutter = f"{number or '':>{self.digits}} " if self.digits and width > 30 else ""
            rows = wrap(spans, width - self.indent - len(gutter) - 2, fill, hanging=True)
            rows = indented(rows, Span(f"{sign} ", f"{fill} {colour}"), Span("  ", fill))
            lines += indented(rows, Span(gutter, f"{fill} muted"), Span(" " * len(gutter), fill))
        return indented(lines, Span(" " * self.indent, ""))


def diff_blocks(diff: str, indent: int = 0, name_files: bool = True) -> list[Block]:
    return _DiffReader(indent, name_files).read(diff.removesuffix("\n").split("\n"))


class _DiffReader:
    """Reads one diff line by line, and cuts its hunks into blocks that are quick to lay out."""

    def __init__(self, indent: int, name_files: bool) -> None:
        self._indent = indent
        self._margin = Span(" " * indent, "")
        self._name_files = name_files
        self._blocks: list[Block] = []
        self._path = ""
        self._digits = 0  # the width of the line numbers, which is 0 before a file's first hunk
        # For each side of the hunk, the number of its next line and of the line after its last.
        self._old = self._old_end = 0
        self._new = self._new_end = 0
        self._rows: list[HunkLine] = []  # those that are in no block yet
        self._characters = 0  # in these rows

    def read(self, lines: list[str]) -> list[Block]:
        for index, line in enumerate(lines):
            # Within a hunk, "--- x" is a removed line and no file's name.
            in_hunk = self._old < self._old_end or self._new < self._new_end
            sign = line[:1] or " "
            if not in_hunk and _names_file(lines, index):
                self._close_block()
            elif not in_hunk and _names_file(lines, index - 1):
                self._begin_file(lines[index - 1], line)
            elif sign in _LOOKS:
                self._add_change(sign, line[1:], numbered=in_hunk)
            elif header := _HUNK.match(line):
                self._begin_hunk(header)
            else:
                self._add_remark(line, following=lines[index + 1 : index + 5])
        self._close_block()
        return self._blocks

    def _begin_file(self, old_line: str, new_line: str) -> None:
        named = old_line if new_line.startswith("+++ /dev/null") else new_line
        self._path = re.sub(r"^[ab]/", "", named[4:].split("\t")[0].strip())
        self._digits = 0
        if self._name_files:
            if self._blocks:
                self._blocks.append(GAP)
            self._blocks.append(row(self._margin, Span(self._path, "primary bold")))

    def _begin_hunk(self, header: re.Match[str]) -> None:
        self._close_block()
        if self._digits:
            ellipsis = Span(f"{' ' * self._indent}{'⋮':>{self._digits}}  ", "faint")
            self._blocks.append(row(ellipsis, Span(header[5][:200], "muted")))
        self._old = int(header[1])
        self._old_end = self._old + int(header[2] or 1)
        self._new = int(header[3])
        self._new_end = self._new + int(header[4] or 1)
        self._digits = max(3, len(str(max(self._old_end, self._new_end))))

    def _add_change(self, sign: str, text: str, numbered: bool) -> None:
        number = 0
        if numbered:
            number = self._old if sign == "-" else self._new
        for piece in pieces(text):
            self._rows.append(HunkLine(sign, number, encodable(piece)))
            self._characters += len(piece)
            number = 0  # only the first piece of a long line shows it
            if len(self._rows) >= _HUNK_ROWS or self._characters > PIECE_CHARS:
                self._close_block()
        if sign != "+":
            self._old += 1
        if sign != "-":
            self._new += 1

    def _add_remark(self, line: str, following: list[str]) -> None:
        """Show a line that is no part of a hunk, but not git's headers where a "+++" line will name the file."""
        self._close_block()
        if line.startswith(_GIT_HEADERS) and any(later.startswith("+++ ") for later in following):
            return
        self._blocks += [Plain(piece, "muted", self._margin) for piece in pieces(line)]

    def _close_block(self) -> None:
        if self._rows:
            source = "\n".join([text for _, _, text in self._rows])
            self._blocks.append(Hunk(source, tuple(self._rows), self._path, self._indent, self._digits))
        self._rows = []
        self._characters = 0


def _names_file(lines: list[str], index: int) -> bool:
    """Tell whether the pair of lines that name a file, "---" and "+++", begins here."""
    return lines[index].startswith("--- ") and index + 1 < len(lines) and lines[index + 1].startswith("+++ ")


def tally(blocks: list[Block]) -> tuple[int, int]:
    """Return how many lines are added, and how many removed."""
    hunks = [block for block in blocks if isinstance(block, Hunk)]
    signs = [sign for hunk in hunks for sign, number, _ in hunk.changes if number or not hunk.digits]
    return signs.count("+"), signs.count("-")
