"""The widget under both views: paints a pager's window, and scrolls, searches and selects in it."""

from itertools import takewhile, zip_longest
from typing import ClassVar, Self

from rich.segment import Segment
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region
from textual.selection import Selection
from textual.strip import Strip
from textual.widget import Widget

from sisyphus_tui.app.drawing.palette import Palette
from sisyphus_tui.app.drawing.scroll_bar import thumb_rows
from sisyphus_tui.app.drawing.spans import Line, marked, plain
from sisyphus_tui.app.transcript.pager import Pager, Place, Shown, TextHit, TextSearch

_WHEEL_LINES = 3


class Reader(Widget, can_focus=True):
    """Its last column is the scroll bar."""

    DEFAULT_CSS = "Reader { height: 1fr; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "scroll_up", "Scroll up", show=False, id="read.up"),
        Binding("down", "scroll_down", "Scroll down", show=False, id="read.down"),
        Binding("pageup", "page_up", "Page up", show=False, id="read.page_up"),
        Binding("pagedown,space", "page_down", "Page down", show=False, id="read.page_down"),
        Binding("home", "scroll_home", "Go to the start", show=False, id="read.start"),
        Binding("end", "scroll_end", "Go to the end", show=False, id="read.end"),
    ]

    def __init__(self, pager: Pager, id: str | None, classes: str | None) -> None:
        super().__init__(id=id, classes=classes)
        self._pager = pager
        self._search: TextSearch | None = None
        self._palette: Palette | None = None
        self._rows: list[Shown] = []
        self._looks: list[tuple[Line, bool]] = []  # each row with its highlights, and whether the thumb is on it
        self._drawn_size = (0, 0)
        self._painted: dict[object, Strip] = {}
        self._painting = False

    def find(self, text: str) -> bool:
        """Highlights the text and shows its nearest match, the latest in a transcript. An empty text ends that."""
        self._search = TextSearch(self._pager, text) if text.strip() else None
        return self._step(backwards=self._pager.follows)

    def find_next(self) -> bool:
        return self._step(backwards=False)

    def find_previous(self) -> bool:
        return self._step(backwards=True)

    def scroll_lines(self, lines: int) -> None:
        if self._rows:
            self._pager.scroll(self._rows[0][0], lines)
            self._draw()

    def action_scroll_up(self) -> None:
        self.scroll_lines(-1)

    def action_scroll_down(self) -> None:
        self.scroll_lines(1)

    def action_page_up(self) -> None:
        self.scroll_lines(-max(1, self.size.height - 2))

    def action_page_down(self) -> None:
        self.scroll_lines(max(1, self.size.height - 2))

    def action_scroll_home(self) -> None:
        self._pager.top = Place()
        self._draw()

    def action_scroll_end(self) -> None:
        self._pager.top = None
        self._draw()

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self.refresh())

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        event.stop()
        self.scroll_lines(-_WHEEL_LINES)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        event.stop()
        self.scroll_lines(_WHEEL_LINES)

    def on_mouse_up(self) -> None:
        if self.text_selection and (text := self.screen.get_selected_text()):
            self.app.copy_to_clipboard(text)

    def on_click(self, event: events.Click) -> None:
        event.prevent_default()  # a double click would select the whole history
        at = event.get_content_offset(self)
        if at is None or at.y >= len(self._rows) or self.text_selection:
            return
        if at.x == self.size.width - 1:
            self._pager.jump(at.y / max(1, self.size.height - 1))
        else:
            self._pager.top = self._rows[0][0]
            self._pager.source.toggle(self._rows[at.y][0].entry)
        self._draw()

    def selection_updated(self, selection: Selection | None) -> None:
        self._draw()

    def get_selection(self, selection: Selection) -> tuple[str, str] | None:
        """Without margins, and with wrapped lines whole again. An open end is the edge of the window."""
        if not self._rows:
            return None
        first = Place.of(selection.start.y) if selection.start else self._rows[0][0]
        last = Place.of(selection.end.y) if selection.end else self._rows[-1][0]
        parts = []
        for place, line in takewhile(lambda row: row[0] <= last, self._pager.forward(first)):
            start, end = _selected(selection, place, line)
            parts += [line.joint, line.text[start:end]]
        return "".join(parts[1:]), "\n"

    def refresh(self, *regions: Region, repaint: bool = True, layout: bool = False, recompose: bool = False) -> Self:
        if not regions:
            self._painted = {}
        return super().refresh(*regions, repaint=repaint, layout=layout, recompose=recompose)

    def render_lines(self, crop: Region) -> list[Strip]:
        """Paint the rows in `crop`. A row that only moved keeps its strip, with border, filters and escape codes."""
        self._notice_theme_and_size()
        looks = dict(enumerate(self._looks, self.gutter.top))
        keys = {y: (looks.get(y, y), crop.x, crop.width) for y in crop.line_range}
        if len(self._painted) > 4 * self.outer_size.height:
            self._painted = {key: self._painted[key] for key in keys.values() if key in self._painted}
        unpainted = [y for y, key in keys.items() if key not in self._painted]
        if unpainted:
            first, last = unpainted[0], unpainted[-1]
            self._painting = True
            strips = super().render_lines(Region(crop.x, first, crop.width, last - first + 1))
            self._painting = False
            for y, strip in enumerate(strips, first):
                self._painted[keys[y]] = strip
        return [self._painted[key] for key in keys.values()]

    def _notice_theme_and_size(self) -> None:
        if self._palette and not self._palette.suits(self):
            self._palette = None
            self.refresh()
        if self._drawn_size != self.size:
            self._look()

    def render_line(self, y: int) -> Strip:
        palette = self._palette = self._palette or Palette(self)
        line, thumb = self._looks[y] if y < len(self._looks) else (Line(), False)
        strip = palette.strip(line, self._pager.width)
        if self._painting:
            bar = Segment("▐" if thumb else " ", palette.style("faint"))
            return Strip([*strip, bar], self._pager.width + 1)
        # Textual asks for a single line to find the text under the mouse. Offsets are too dear to paint with.
        return strip.apply_offsets(0, self._rows[min(y, len(self._rows) - 1)][0].number) if self._rows else strip

    def _replace(self, pager: Pager) -> None:
        self._pager, self._search, self._rows = pager, None, []
        if self.is_attached and self.text_selection:
            self.screen.clear_selection()
        self._draw()

    def _draw(self) -> None:
        """Repaints the rows that changed."""
        if not (self.is_mounted and self.is_attached and self.size):
            self._drawn_size = (0, 0)
            self.refresh()
            return
        before = self._looks
        self._look()
        if changed := [y for y, (old, new) in enumerate(zip_longest(before, self._looks)) if old != new]:
            self.refresh(Region(0, changed[0], self.size.width, changed[-1] - changed[0] + 1))

    def _look(self) -> None:
        pager = self._pager
        if self._drawn_size != self.size:
            self._painted = {}
        self._drawn_size = width, height = self.size
        pager.width = max(1, width - 1)
        self._rows = pager.window(height)
        thumb = range(0)
        if self._rows and not (pager.at_end and (pager.follows or self._rows[0][0] == Place())):
            start, end = pager.share(self._rows[0][0]), pager.share(self._rows[-1][0])
            thumb = thumb_rows(start, end, height, is_at_end=pager.at_end)
        selection = self.text_selection
        self._looks = [(self._lit(place, line, selection), y in thumb) for y, (place, line) in enumerate(self._rows)]

    def _lit(self, place: Place, line: Line, selection: Selection | None) -> Line:
        if self._search:
            for start, end, current in self._search.spans(place):
                line = line._replace(spans=marked(line.spans, start, end, "current" if current else "match"))
        if selection:
            line = line._replace(spans=marked(line.spans, *_selected(selection, place, line), "selected"))
        return line

    def _step(self, backwards: bool) -> bool:
        hit = None
        if self._search and self._rows:
            edge = TextHit(self._rows[-1][0], self._pager.width) if backwards else TextHit(self._rows[0][0], -1)
            hit = self._search.step(self._search.current or edge, backwards)
            if hit and hit.place not in dict(self._pager.window(self.size.height)):
                self._pager.scroll(hit.place, -(self.size.height // 3))
        self._draw()
        return hit is not None


def _selected(selection: Selection, place: Place, line: Line) -> tuple[int, int]:
    """The part of a line's text that lies in a selection."""
    start, end = selection.get_span(place.number) or (0, 0)
    margin = len(plain(line.margin))
    return max(0, start - margin), len(line.text) if end < 0 else max(0, end - margin)
