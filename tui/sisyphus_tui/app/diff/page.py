"""One file of the diff, drawn row by row as each comes into view."""

from collections.abc import Iterable
from itertools import groupby

from sisyphus_agents.protocol.diffs import ChangedFile, FileDiff, Staging
from sisyphus_agents.protocol.proof import Finding
from sisyphus_tui.app.diff.code import coloured
from sisyphus_tui.app.diff.rows import DiffRow, rows_of
from sisyphus_tui.app.drawing.lines import ending, fit, line, wrapped
from sisyphus_tui.app.drawing.spans import Span, Spans, marked, plain, safe, width_of, wrap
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
        row = self.rows[at]
        if row.kind == "line" and row.sign != "\\":
            return self._code_lines(at, width, is_cursor, sought)
        indent = Span(" " * (len(self._numbers(row, width)) + 1))
        if row.kind == "hunk":
            hunk = self.diff.hunks[row.hunk]
            about = Span(f" {hunk.heading} " if hunk.heading else "", "muted" if hunk.kind == "lines" else "accent")
            state = STAGING[hunk.staging]
            whole = line(
                Span("─" * (len(indent.text) + 2), "rule"),
                about,
                right=[state._replace(text=f" {state.text} ")] if state.text else (),
            )
            drawn = [fit(whole, width, Span("─", "rule"))]
        elif isinstance(row.item, Finding):
            drawn = _callout(indent, *self._finding(row, row.item), width)
        elif isinstance(row.item, Comment):
            gone = " (its line has changed)" if row.hunk < 0 and row.item.line else ""
            drawn = _callout(
                indent, COMMENT._replace(text=f"{COMMENT.text} "), row.item.text + gone, "secondary", width
            )
        else:
            drawn = [fit(one, width) for one in wrapped(row.text.strip(), width, "muted italic", (indent, Span("  ")))]
        return [_filled(spans, "cursor") for spans in drawn] if is_cursor else drawn

    def _finding(self, row: DiffRow, finding: Finding) -> tuple[Span, str, str]:
        place = (
            ""
            if row.hunk >= 0
            else finding.place
            if not self.diff.file.path
            else f"line {finding.line}" * bool(finding.line)
        )
        mark = finding_mark(finding)
        text = f"{place}: {finding.text}" if place else finding.text
        return Span(f"{mark.text}  ", f"{mark.tone} bold"), text, "" if finding.is_open else "muted"

    def _numbers(self, row: DiffRow, width: int) -> str:
        sides = [row.old * (row.sign != "+"), row.new * (row.sign != "-")] if width >= _BOTH_NUMBERS else [row.number]
        return "".join(f"{number or '':>{self._digits}} " for number in sides)

    def _code_lines(self, at: int, width: int, is_cursor: bool, sought: str) -> list[Spans]:
        row, spans = self.rows[at], self._coloured(at)
        if sought and (start := plain(spans).lower().find(sought)) >= 0:
            spans = marked(spans, start, start + len(sought), "current" if is_cursor else "match")
        fill, tone = _LOOKS[row.sign]
        proof = RAN if row.new in self.ran else MISSED if row.new in self.missed else Span(" ")
        numbers = Span(self._numbers(row, width), "primary bold reverse" if is_cursor else "muted" if fill else "faint")
        gutter = (numbers, Span(" ") if row.sign == "-" else proof, Span(" "))
        room = max(4, width - width_of(gutter) - 2)
        pieces, drawn = wrap(spans, room, hanging=True), []
        for number, piece in enumerate(pieces[:_MOST_LINES]):
            body = (*piece.margin, *piece.spans)
            if number == _MOST_LINES - 1 and len(pieces) > _MOST_LINES:
                body = (Span("… the rest of this line is not shown", "muted italic"),)
            padded = (Span("  " if number else f"{row.sign} ", tone), *body, Span(" " * (room - width_of(body))))
            left = (Span(" " * width_of(gutter)),) if number else gutter
            drawn.append((*left, *_filled(padded, f"{fill or 'cursor'} bold" if is_cursor else fill)))
        return drawn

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


def _callout(indent: Span, label: Span, text: str, tone: str, width: int) -> list[Spans]:
    lines = wrapped(text, width - len(indent.text) - 2, tone, (label,), most=8)
    return [
        (
            indent,
            *_filled(
                (
                    Span("┃", label.tone),
                    *fit(one._replace(spans=(Span(" "), *one.spans)), width - len(indent.text) - 1),
                ),
                "code",
            ),
        )
        for one in lines
    ]


def _filled(spans: Spans, fill: str) -> Spans:
    return tuple(span._replace(tone=f"{fill} {span.tone}") for span in spans) if fill else spans
