"""A file's diff as the rows that the cursor moves over, with findings and comments at their lines."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from sisyphus_agents.protocol.diffs import FileDiff
from sisyphus_agents.protocol.proof import Finding
from sisyphus_tui.state.comments import Comment

_NO_ROW = -1  # the place of a finding or comment whose line is not shown


class DiffRow(NamedTuple):
    kind: Literal["file", "hunk", "line", "finding", "comment", "note", "gap"]
    hunk: int = -1  # its number in the file
    sign: str = ""
    old: int = 0  # for an added line, the old one that follows it
    new: int = 0  # for a removed line, the new one that follows it
    text: str = ""
    item: Finding | Comment | None = None
    lands: bool = False  # a jump to its hunk ends here

    @property
    def number(self) -> int:
        return self.old if self.sign == "-" else self.new

    @property
    def holds_cursor(self) -> bool:
        return self.lands or self.kind in ("finding", "comment", "note") or (self.kind == "line" and self.sign != "\\")


def rows_of(diff: FileDiff, comments: Iterable[Comment]) -> list[DiffRow]:
    """Return a file's rows, with each finding and comment under its line, or else under the file's name."""
    code = [row for number in range(len(diff.hunks)) for row in _hunk_rows(diff, number)]
    remarks = _remarks_by_row(diff.findings, comments, code)
    rows = [DiffRow("file")]
    rows += [_remark_row(remark, DiffRow("note")) for remark in remarks.get(_NO_ROW, ())]
    for at, row in enumerate(code):
        rows.append(row)
        if at in remarks:
            rows += [_remark_row(remark, row) for remark in remarks[at]]
    if diff.note:
        rows.append(DiffRow("note", text=diff.note, lands=True))
    return [*rows, DiffRow("gap")]


def _remarks_by_row(
    findings: Sequence[Finding], comments: Iterable[Comment], code: Sequence[DiffRow]
) -> dict[int, list[Finding | Comment]]:
    """Group the findings and comments by the index of the row that each is about."""
    remarks: defaultdict[int, list[Finding | Comment]] = defaultdict(list)
    if findings:
        row_of_line = {row.new: at for at, row in enumerate(code) if row.sign in (" ", "+")}
        for finding in findings:
            remarks[row_of_line.get(finding.line, _NO_ROW)].append(finding)
    for comment in comments:
        remarks[_place_of(comment, code)].append(comment)
    return remarks


def _remark_row(remark: Finding | Comment, about: DiffRow) -> DiffRow:
    return about._replace(kind="finding" if isinstance(remark, Finding) else "comment", item=remark, lands=False)


def _hunk_rows(diff: FileDiff, number: int) -> list[DiffRow]:
    hunk = diff.hunks[number]
    old, new, signs = hunk.old_start, hunk.new_start, [line[:1] for line in hunk.lines]
    rows = [DiffRow("hunk", number, text=hunk.heading, lands=not hunk.lines)]
    landing = _landing(signs)
    for at, (sign, line) in enumerate(zip(signs, hunk.lines, strict=True)):
        rows.append(DiffRow("line", number, sign, old, new, line[1:], None, at == landing))
        old, new = old + (sign in " -"), new + (sign in " +")
    return rows


def _landing(signs: Sequence[str]) -> int:
    """The first changed line; the new form of it, where that is close below."""
    first = next((at for at, sign in enumerate(signs) if sign != " "), 0)
    after = next((at for at in range(first, min(len(signs), first + 6)) if signs[at] not in "-\\"), first)
    return after if signs[after : after + 1] == ["+"] else first


def _place_of(comment: Comment, code: Sequence[DiffRow]) -> int:
    """The nearest line with its text, since lines move as the file changes."""
    same = [
        at
        for at, row in enumerate(code if comment.line else ())
        if row.kind == "line" and row.text == comment.code and (row.sign == "-") == comment.is_removed
    ]
    return min(same, key=lambda at: abs(code[at].number - comment.line), default=_NO_ROW)
