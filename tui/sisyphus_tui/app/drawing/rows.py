"""A scrolling list of rows, some of which the cursor can rest on."""

from typing import NamedTuple

from textual import events
from textual.message import Message

from sisyphus_tui.app.drawing.canvas import Canvas
from sisyphus_tui.app.drawing.lines import fit
from sisyphus_tui.app.drawing.scroll_bar import thumb_rows
from sisyphus_tui.app.drawing.spans import Line, Span, Spans

WHEEL_LINES = 2


class Row(NamedTuple):
    lines: list[Line]
    key: str | None = None  # the cursor follows it from one filling to the next, and skips rows without one


class RowList(Canvas):
    class Opened(Message):
        """A row was clicked to open it."""

    CLICKS_TO_OPEN = 1

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id)
        self.cursor: str | None = None
        self.top = 0
        self.lines: list[tuple[Line, str | None]] = []
        self.places: dict[str, range] = {}  # the lines of each row that has a key
        self.wheeled = False  # the user scrolled by mouse, so the view stays where it is

    @property
    def shows_cursor(self) -> bool:
        return True

    @property
    def page(self) -> int:
        return max(1, self.size.height)

    def fill(self, rows: list[Row]) -> None:
        position = list(self.places).index(self.cursor) if self.cursor in self.places else 0
        self.lines, self.places = [], {}
        for row in rows:
            if row.key is not None:
                self.places[row.key] = range(len(self.lines), len(self.lines) + len(row.lines))
            self.lines += [(text, row.key) for text in row.lines]
        if self.cursor not in self.places:
            keys = list(self.places)
            self.cursor = keys[min(position, len(keys) - 1)] if keys else None
        self.redraw()

    def select(self, key: str | None) -> None:
        self.cursor, self.wheeled = key, False
        self.redraw()

    def action_move(self, rows: int) -> None:
        keys = list(self.places)
        position = keys.index(self.cursor) if self.cursor in keys else 0
        target = max(0, min(len(keys) - 1, position + rows))
        if target == position:  # past the end of the rows there may be more to read
            self.scroll_lines(rows)
        else:
            self.select(keys[target])

    def action_page(self, pages: int) -> None:
        self.action_move(pages * max(1, self.page * len(self.places) // max(1, len(self.lines))))

    def draw(self, width: int, height: int) -> list[Spans]:
        body = self.body(width - 1, height)
        return [(*spans, Span("▐" if y in self.thumb(height) else " ", "rule")) for y, spans in enumerate(body)]

    def body(self, width: int, height: int) -> list[Spans]:
        """The lines in view, each with a column for the cursor and a margin."""
        self.settle_view(height)
        shown = self.lines[self.top : self.top + height]
        drawn = []
        for text, key in shown + [(Line(), None)] * (height - len(shown)):
            spans = (Span(" "), *fit(text, max(0, width - 2)), Span(" "))
            if self.shows_cursor and key is not None and key == self.cursor:
                marked = (Span("▌", "primary"), *spans[1:])
                spans = tuple(span._replace(tone=f"{span.tone} cursor") for span in marked)
            drawn.append(spans)
        return drawn

    def settle_view(self, height: int) -> None:
        """Scroll to the cursor, unless the user has scrolled away from it, and keep the view within the lines."""
        if self.shows_cursor and not self.wheeled and self.cursor in self.places:
            place = self.places[self.cursor]
            first = self.cursor == next(iter(self.places))
            self.top = min(max(0 if first else self.top, place.stop - height), place.start)
        self.top = max(0, min(self.top, len(self.lines) - height))

    def thumb(self, height: int) -> range:
        """Where the scroll bar's thumb is; empty when all is in view."""
        total = len(self.lines)
        if total <= height:
            return range(0)
        bottom = self.top + height
        return thumb_rows(self.top / total, bottom / total, height, is_at_end=bottom >= total)

    def row_at(self, y: int) -> str | None:
        return self.lines[self.top + y][1] if 0 <= y < min(self.page, len(self.lines) - self.top) else None

    def on_resize(self) -> None:
        if not self.wheeled:
            self.top = 0  # it may have scrolled to the cursor while it had less room

    async def on_click(self, event: events.Click) -> None:
        if (at := event.get_content_offset(self)) is not None and (key := self.row_at(at.y)) is not None:
            self.select(key)
            if event.chain == self.CLICKS_TO_OPEN:
                self.post_message(self.Opened())

    def on_mouse_scroll_down(self) -> None:
        self.scroll_lines(WHEEL_LINES)

    def on_mouse_scroll_up(self) -> None:
        self.scroll_lines(-WHEEL_LINES)

    def scroll_lines(self, lines: int) -> None:
        self.top, self.wheeled = self.top + lines, True
        self.redraw()
