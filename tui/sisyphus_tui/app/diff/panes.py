"""The two panes of the diff view: the list of files, and their hunks."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, groupby, islice

from textual import events

from sisyphus_agents.protocol.diffs import ChangedFile
from sisyphus_agents.protocol.proof import Finding
from sisyphus_tui.app.diff.document import Document, Spot
from sisyphus_tui.app.diff.page import COMMENT, ELSEWHERE, STAGING, file_heading
from sisyphus_tui.app.drawing.canvas import Canvas
from sisyphus_tui.app.drawing.lines import ending, fit, line
from sisyphus_tui.app.drawing.rows import Row, RowList
from sisyphus_tui.app.drawing.scroll_bar import thumb_rows
from sisyphus_tui.app.drawing.spans import Span, Spans, safe
from sisyphus_tui.app.words import FILE_TONES, finding_mark, line_counts
from sisyphus_tui.state.comments import Comment

FILES_WIDTH = 38
_WHEEL_ROWS = 3
_AROUND = 3  # rows that stay in view beyond the cursor


class FilesPane(RowList):
    def list_files(
        self, files: Sequence[ChangedFile], findings: Sequence[Finding], comments: Sequence[Comment]
    ) -> None:
        """List the files under their folders, marked for comments, their first open finding and their staging."""
        finding_marks = {finding.path: finding_mark(finding) for finding in reversed(findings) if finding.is_open}
        commented = {comment.path for comment in comments}
        rows: list[Row] = []
        for folder, group in groupby(files, lambda file: file.path.rpartition("/")[0]):
            has_heading = bool(folder or rows)  # files of the root that come later must not seem to be in a folder
            if has_heading:
                rows.append(Row([line(Span(ending(safe(folder or ".") + "/", FILES_WIDTH - 5), "muted"))]))
            for file in group:
                comment_mark = COMMENT if file.path in commented else None
                marks = [comment_mark, finding_marks.get(file.path), STAGING[file.staging]]
                rows.append(_file_row(file, marks, is_indented=has_heading))
        self.fill(rows)


def _file_row(file: ChangedFile, marks: list[Span | None], *, is_indented: bool) -> Row:
    if not file.path:
        return Row([line(Span(ELSEWHERE, "warning"))], file.path)
    signs = [Span(f" {mark.text[0]}", mark.tone) for mark in marks if mark and mark.text]
    code = Span(f" {file.code} " if is_indented else f"{file.code} ", FILE_TONES[file.code])
    name = file.path.rpartition("/")[2]
    return Row([line(code, name, right=[*signs, *line_counts(file.added, file.removed)])], file.path)


class HunksPane(Canvas):
    """Its first column marks the selected hunk, and its last is the scroll bar."""

    def __init__(self, document: Document, changed: Callable[[], object]) -> None:
        super().__init__()
        self._document, self._changed = document, changed
        self.sought = self.nothing = ""
        self.follows = True  # the view keeps the cursor in sight, until the wheel takes it away
        self._shows_hunk = True  # and with it as much of its hunk as fits
        self._spots: list[Spot] = []  # of each line on screen

    @property
    def lacking(self) -> int | None:
        """A file in view, or the one after those, that has yet to be fetched."""
        document = self._document
        shown = [spot.file for spot in self._spots] or [document.cursor.file]
        near = range(shown[0], min(shown[-1] + 2, len(document.files)))
        return next((file for file in near if not document.is_fresh(file)), None)

    def show_cursor(self, *, with_hunk: bool = False) -> None:
        self.follows, self._shows_hunk = True, with_hunk
        self.redraw()

    def shift(self, rows: int) -> None:
        document = self._document
        for spot in islice(document.walk(document.top, 1 if rows > 0 else -1), abs(rows) + 1):
            document.top = spot

    def draw(self, width: int, height: int) -> list[Spans]:
        """Scroll as far as the cursor needs, and draw the rows in view with the scroll bar beside them."""
        document = self._document
        if not document.files:
            self._spots = []
            return [(), fit(line(Span(f"  {self.nothing}", "muted")), width)]
        room = max(8, width - 2)
        if self.follows:
            self._follow(room, height - 1)
        last_file = len(document.files) - 1
        end = Spot(last_file, len(document.page(last_file).rows) - 1)
        if document.top.file > last_file - height:  # near the end, which must not scroll above the bottom
            document.top = min(document.top, self._top_for(end, room, height))
        drawn = list(islice(self._lines_from_top(room), height))
        self._spots = [spot for spot, _ in drawn]
        is_at_end = self._spots[-1] >= Spot(end.file, end.row - 1)
        thumb = range(0) if is_at_end and document.top == Spot() else self._thumb(height, is_at_end)
        return [(*spans, Span("▐" if y in thumb else " ", "rule")) for y, (_, spans) in enumerate(drawn)]

    def _lines_from_top(self, width: int) -> Iterator[tuple[Spot, Spans]]:
        """Yield each screen line with its row's spot. The top file's heading stays while that file scrolls."""
        document = self._document
        heading = [Spot(document.top.file)] if document.top.row else []
        for spot in chain(heading, document.walk(document.top, 1)):
            bar = Span("▌", "primary") if self._is_selected(spot) else Span(" ")
            for spans in self._lines(spot, width):
                yield spot, (bar, *spans)

    def _is_selected(self, spot: Spot) -> bool:
        """Return whether a row is the cursor's, or is in the same hunk."""
        document = self._document
        if spot == document.cursor:
            return True
        hunk = document.row.hunk
        return hunk >= 0 and spot.file == document.cursor.file and document.page(spot.file).rows[spot.row].hunk == hunk

    def on_resize(self) -> None:
        self.call_after_refresh(self._changed)

    async def on_click(self, event: events.Click) -> None:
        if (at := event.get_content_offset(self)) is not None and at.y < len(self._spots):
            document = self._document
            spots = document.walk(self._spots[at.y], 1)
            document.cursor = next(
                (one for one in spots if document.page(one.file).rows[one.row].holds_cursor), document.cursor
            )
            self.follows = False
            self._changed()

    def on_mouse_scroll_down(self) -> None:
        self._wheel(_WHEEL_ROWS)

    def on_mouse_scroll_up(self) -> None:
        self._wheel(-_WHEEL_ROWS)

    def _wheel(self, rows: int) -> None:
        """The cursor comes along, so that no key acts on a hunk that is out of sight."""
        document, self.follows = self._document, False
        self.shift(rows)
        self.redraw()
        stops = [spot for spot in self._spots if document.page(spot.file).rows[spot.row].holds_cursor]
        if stops:
            document.cursor = max(stops[0], min(document.cursor, stops[-1]))
        self._changed()

    def _lines(self, spot: Spot, width: int) -> list[Spans]:
        document = self._document
        page = document.page(spot.file)
        if spot.row:
            return page.lines(spot.row, width, spot == document.cursor, self.sought)
        extra = not document.files[0].path
        return [file_heading(page.diff.file, f"{spot.file + 1 - extra}/{len(document.files) - extra}", width)]

    def _follow(self, width: int, height: int) -> None:
        document = self._document
        cursor, rows = document.cursor, document.page(document.cursor.file).rows
        first, last = max(0, cursor.row - _AROUND), min(len(rows) - 1, cursor.row + _AROUND)
        if self._shows_hunk:
            near = range(max(0, cursor.row - height // 2), min(len(rows), cursor.row + height))
            own = [at for at in near if rows[at].hunk == rows[cursor.row].hunk >= 0] or [cursor.row]
            first, last = min(first, own[0]), max(last, own[-1])
        top = max(document.top, self._top_for(cursor._replace(row=last), width, height))
        top = min(top, cursor._replace(row=first if first > 1 else 0))
        document.top = max(top, self._top_for(cursor, width, height))

    def _top_for(self, bottom: Spot, width: int, height: int) -> Spot:
        """The earliest row from which `bottom` is still in view."""
        top = bottom
        for spot in self._document.walk(bottom, -1):
            if (height := height - len(self._lines(spot, width))) < 0:
                break
            top = spot
        return top

    def _thumb(self, height: int, is_at_end: bool) -> range:
        document = self._document
        sizes = [file.added + file.removed + 8 for file in document.files]
        total = sum(sizes)

        def share(spot: Spot) -> float:
            return (sum(sizes[: spot.file]) + sizes[spot.file] * spot.row / len(document.page(spot.file).rows)) / total

        return thumb_rows(share(document.top), share(self._spots[-1]), height, is_at_end=is_at_end)
