"""Unified diffs as blocks, with line numbers and each file's own highlighting."""

import re

from sisyphus_tui.app.drawing.spans import Line, Span, indented, safe, wrap
from sisyphus_tui.app.transcript.blocks import GAP, PIECE_CHARS, Block, Plain, pieces, row
from sisyphus_tui.app.transcript.syntax import highlight_excerpt, language_of

_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@(.*)")
_LOOKS = {"+": ("added", "success"), "-": ("removed", "error"), " ": ("", "faint")}
_HUNK_ROWS = 40

DiffRow = tuple[str, int, str]  # sign, line number or 0, text


class Hunk(Block, frozen=True):
    changes: tuple[DiffRow, ...] = ()
    path: str = ""
    indent: int = 0
    digits: int = 0

    def lay_out(self, width: int) -> list[Line]:
        language = language_of(self.path)
        # Each side is lexed as the file that it is, so that a changed quote does not colour the rest.
        old, new = (
            iter(highlight_excerpt([safe(c[2]) for c in self.changes if c[0] != other], language)) for other in "+-"
        )
        lines = []
        for sign, number, _ in self.changes:
            spans = next(old if sign == "-" else new)
            if sign == " ":
                next(old)
            fill, colour = _LOOKS[sign]
            gutter = f"{number or '':>{self.digits}} " if self.digits and width > 30 else ""
            rows = wrap(spans, width - self.indent - len(gutter) - 2, fill, hanging=True)
            rows = indented(rows, Span(f"{sign} ", f"{fill} {colour}"), Span("  ", fill))
            lines += indented(rows, Span(gutter, f"{fill} muted"), Span(" " * len(gutter), fill))
        return indented(lines, Span(" " * self.indent, ""))


def diff_blocks(diff: str, indent: int = 0, name_files: bool = True) -> list[Block]:
    blocks: list[Block] = []
    changes: list[DiffRow] = []
    margin = Span(" " * indent, "")
    path, old, new, old_left, new_left, digits, size = "", 0, 0, 0, 0, 0, 0

    def close() -> None:
        nonlocal size
        if changes:
            blocks.append(Hunk("\n".join([text for _, _, text in changes]), tuple(changes), path, indent, digits))
        changes.clear()
        size = 0

    lines = diff.removesuffix("\n").split("\n")
    for index, line in enumerate(lines):
        inside, sign = old_left > 0 or new_left > 0, line[:1] or " "
        if not inside and line.startswith("--- ") and "".join(lines[index + 1 : index + 2]).startswith("+++ "):
            close()
        elif not inside and line.startswith("+++ ") and lines[index - 1].startswith("--- "):
            named = lines[index - 1] if line.startswith("+++ /dev/null") else line
            path, digits = re.sub(r"^[ab]/", "", named[4:].split("\t")[0].strip()), 0
            if name_files:
                blocks += [GAP] * bool(blocks) + [row(margin, Span(path, "primary bold"))]
        elif sign in _LOOKS:
            number = (old if sign == "-" else new) if inside else 0
            for piece in pieces(line[1:]):
                changes.append((sign, number, piece))
                number, size = 0, size + len(piece)
                if len(changes) >= _HUNK_ROWS or size > PIECE_CHARS:
                    close()
            old, old_left = old + (sign != "+"), old_left - (sign != "+")
            new, new_left = new + (sign != "-"), new_left - (sign != "-")
        elif hunk := _HUNK.match(line):
            close()
            if digits:
                blocks.append(row(Span(f"{' ' * indent}{'⋮':>{digits}}  ", "faint"), Span(hunk[5][:200], "muted")))
            old, old_left, new, new_left = (int(group or 1) for group in hunk.groups()[:4])
            digits = max(3, len(str(max(old + old_left, new + new_left))))
        else:
            close()
            # The file's name is shown from its "+++" line, where it has one.
            named_below = any(later.startswith("+++ ") for later in lines[index + 1 : index + 5])
            if not (named_below and line.startswith(("diff --git", "index ", "new file mode", "deleted file mode"))):
                blocks += [Plain(piece, "muted", margin) for piece in pieces(line)]
    close()
    return blocks


def tally(blocks: list[Block]) -> tuple[int, int]:
    """The lines added and removed."""
    hunks = [block for block in blocks if isinstance(block, Hunk)]
    signs = [sign for hunk in hunks for sign, number, _ in hunk.changes if number or not hunk.digits]
    return signs.count("+"), signs.count("-")
