"""One file of the diff, drawn row by row as each comes into view."""

from collections.abc import Iterable
from itertools import groupby

from sisyphus_agents.protocol.diffs import ChangedFile, FileDiff, Hunk, Staging
from sisyphus_agents.protocol.proof import Finding
from sisyphus_tui.app.diff.rows import DiffRow, rows_of
from sisyphus_tui.app.drawing.lines import ending, fit, line, wrapped
from sisyphus_tui.app.drawing.spans import Span, Spans, marked, plain, safe, width_of, wrap
from sisyphus_tui.app.transcript.diff_colours import coloured
from sisyphus_tui.app.transcript.syntax import language_of
from sisyphus_tui.app.words import FILE_TONES, finding_mark, line_counts
from sisyphus_tui.state.comments import Comment

RAN, MISSED, COMMENT = Span("✓", "success"), Span("○", "warning bold"), Span("✎", "secondary")
STAGING: dict[Staging, Span] = {
    "": Span(""),
    "staged": Span("● staged", "success"),
    "partly staged": Span("◐ partly staged", "warning"),
    "committed": Span("committed", "muted"),
}
ELSEWHERE = "Findings elsewhere"
_LOOKS = {"+": ("added", "success"), "-": ("removed", "error"), " ": ("", "")}
_COLOURED_ROWS = 80  # at once
_BOTH_NUMBERS = 90  # columns from which the old line's number has room beside the new one's
_MOST_LINES = 12  # of one wrapped line of code


class Page:
    def __init__(self, diff: FileDiff, comments: Iterable[Comment] = ()) -> None:
        self.diff, self.rows = diff, rows_of(diff, comments)
        self.ran, self.missed = set(diff.ran), set(diff.missed)
        last = diff.hunks[-1] if diff.hunks else None
        self._digits = max(3, len(str(max(last.old_start, last.new_start) + len(last.lines)))) if last else 3
        self._code: dict[int, Spans] = {}
        self._drawn: dict[tuple[int, int], list[Spans]] = {}

    def lines(self, at: int, width: int, is_cursor: bool = False, sought: str = "") -> list[Spans]:
        """Each is exactly `width` cells."""
        if is_cursor or (sought and sought in self.rows[at].text.lower()):
            return self._draw(at, width, is_cursor, sought)
        if (at, width) not in self._drawn:
            if len(self._drawn) > 500:
                self._drawn.clear()
            self._drawn[at, width] = self._draw(at, width, False, "")
        return self._drawn[at, width]

    def _draw(self, at: int, width: int, is_cursor: bool, sought: str) -> list[Spans]:
        """Return the screen lines of one row: code, a hunk's heading, a finding, a comment or a note."""
        row = self.rows[at]
        if row.kind == "line" and row.sign != "\\":
            return self._code_lines(at, width, is_cursor, sought)
        indent = Span(" " * (len(self._numbers(row, width)) + 1))
        if row.kind == "hunk":
            drawn = [_hunk_heading(self.diff.hunks[row.hunk], len(indent.text), width)]
        elif isinstance(row.item, Finding):
            drawn = self._finding_lines(row, row.item, indent, width)
        elif isinstance(row.item, Comment):
            drawn = _comment_lines(row, row.item, indent, width)
        else:
            note = wrapped(row.text.strip(), width, "muted italic", (indent, Span("  ")))
            drawn = [fit(note_line, width) for note_line in note]
        return [_filled(spans, "cursor") for spans in drawn] if is_cursor else drawn

    def _finding_lines(self, row: DiffRow, finding: Finding, indent: Span, width: int) -> list[Spans]:
        """Draw a finding. One that does not stand under its own line says where it belongs."""
        place = ""
        if row.hunk < 0 and not self.diff.file.path:
            place = finding.place
        elif row.hunk < 0 and finding.line:
            place = f"line {finding.line}"
        mark = finding_mark(finding)
        label = Span(f"{mark.text}  ", f"{mark.tone} bold")
        text = f"{place}: {finding.text}" if place else finding.text
        return _callout(indent, label, text, "" if finding.is_open else "muted", width)

    def _numbers(self, row: DiffRow, width: int) -> str:
        sides = [row.old * (row.sign != "+"), row.new * (row.sign != "-")] if width >= _BOTH_NUMBERS else [row.number]
        return "".join(f"{number or '':>{self._digits}} " for number in sides)

    def _code_lines(self, at: int, width: int, is_cursor: bool, sought: str) -> list[Spans]:
        """Return a line of code, wrapped. Only its first screen line has the gutter and the sign."""
        row = self.rows[at]
        code = self._coloured(at)
        if sought and (start := plain(code).lower().find(sought)) >= 0:
            code = marked(code, start, start + len(sought), "current" if is_cursor else "match")
        fill, sign_tone = _LOOKS[row.sign]
        if is_cursor:
            fill = f"{fill or 'cursor'} bold"
        gutter = self._gutter(row, width, is_cursor)
        sign = Span(f"{row.sign} ", sign_tone)
        room = max(4, width - width_of(gutter) - 2)
        drawn = []
        for piece in _wrapped_code(code, room):
            padding = Span(" " * (room - width_of(piece)))
            drawn.append((*gutter, *_filled((sign, *piece, padding), fill)))
            gutter = (Span(" " * width_of(gutter)),)
            sign = Span("  ", sign_tone)
        return drawn

    def _gutter(self, row: DiffRow, width: int, is_cursor: bool) -> Spans:
        """Return a line's numbers, and the mark that says whether a test ran it."""
        tone = "faint" if row.sign == " " else "muted"
        numbers = Span(self._numbers(row, width), "primary bold reverse" if is_cursor else tone)
        coverage = Span(" ")
        if row.sign != "-" and row.new in self.ran:
            coverage = RAN
        elif row.sign != "-" and row.new in self.missed:
            coverage = MISSED
        return numbers, coverage, Span(" ")

    def _coloured(self, at: int) -> Spans:
        if at not in self._code:
            start = at - at % _COLOURED_ROWS
            places = [
                n for n in range(start, min(len(self.rows), start + _COLOURED_ROWS)) if self.rows[n].kind == "line"
            ]
            for hunk, group in groupby(places, lambda n: self.rows[n].hunk):
                if hunk == self.rows[at].hunk:
                    own = list(group)
                    language = language_of(self.diff.file.path)
                    self._code.update(zip(own, coloured([self.rows[n] for n in own], language), strict=True))
        return self._code[at]


def file_heading(file: ChangedFile, position: str, width: int) -> Spans:
    if not file.path:
        return _filled(fit(line(Span(f" {ELSEWHERE}", "bold")), width), "band")
    right = (*line_counts(file.added, file.removed), Span(f"  {position} ", "muted"))
    folder, slash, name = ending(safe(file.path), max(8, width - 5 - width_of(right))).rpartition("/")
    code = Span(f" {file.code} ", f"{FILE_TONES[file.code]} bold")
    return _filled(fit(line(code, folder + slash, Span(name, "bold"), right=right), width), "band")


def _wrapped_code(code: Spans, width: int) -> list[Spans]:
    pieces = [(*piece.margin, *piece.spans) for piece in wrap(code, width, hanging=True)]
    if len(pieces) > _MOST_LINES:
        return [*pieces[: _MOST_LINES - 1], (Span("… the rest of this line is not shown", "muted italic"),)]
    return pieces


def _hunk_heading(hunk: Hunk, indent: int, width: int) -> Spans:
    about = Span(f" {hunk.heading} " if hunk.heading else "", "muted" if hunk.kind == "lines" else "accent")
    staging = STAGING[hunk.staging]
    right = [Span(f" {staging.text} ", staging.tone)] if staging.text else []
    return fit(line(Span("─" * (indent + 2), "rule"), about, right=right), width, Span("─", "rule"))


def _comment_lines(row: DiffRow, comment: Comment, indent: Span, width: int) -> list[Spans]:
    gone = " (its line has changed)" if row.hunk < 0 and comment.line else ""
    return _callout(indent, Span(f"{COMMENT.text} ", COMMENT.tone), comment.text + gone, "secondary", width)


def _callout(indent: Span, label: Span, text: str, tone: str, width: int) -> list[Spans]:
    """Return a labelled text in a filled box, with a bar down its left side."""
    room = width - len(indent.text) - 1
    drawn = []
    for text_line in wrapped(text, room - 1, tone, (label,), most=8):
        inside = fit(text_line._replace(spans=(Span(" "), *text_line.spans)), room)
        drawn.append((indent, *_filled((Span("┃", label.tone), *inside), "code")))
    return drawn


def _filled(spans: Spans, fill: str) -> Spans:
    return tuple(span._replace(tone=f"{fill} {span.tone}") for span in spans) if fill else spans
