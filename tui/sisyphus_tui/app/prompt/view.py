"""Paints a draft with its popup, and grows with them."""

import time

from textual import events
from textual.geometry import Offset, Region, Size
from textual.strip import Strip
from textual.widget import Widget

from sisyphus_agents.protocol.text import headline
from sisyphus_tui.app.drawing.palette import Palette
from sisyphus_tui.app.drawing.spans import Line, Span, shortened
from sisyphus_tui.app.prompt.draft import Draft
from sisyphus_tui.app.prompt.layout import Layout
from sisyphus_tui.app.prompt.popup import Completions, Popup
from sisyphus_tui.app.textual_private import paint_now

_MOST_ROWS, _MOST_CHOICES = 10, 8
_ECHO_SECONDS = 0.02  # changes closer than this wait for the next frame


class DraftView(Widget, can_focus=True):
    DEFAULT_CSS = "DraftView { height: auto; }"
    ALLOW_SELECT = False

    def __init__(self, completions: Completions, placeholder: str, id: str | None) -> None:
        super().__init__(id=id)
        self._draft = Draft()
        self._popup = Popup(self._draft, completions)
        self._placeholder = placeholder
        self._palette: Palette | None = None
        self._lines: list[Line] = []
        self._listed = 0  # how many of the lines are the popup's
        self._first_row = 0
        self._cursor = Offset()
        self._stale = False
        self._echoed_at = 0.0
        self._arranged_for: tuple[int, bool] | None = None

    @property
    def placeholder(self) -> str:
        return self._placeholder

    @placeholder.setter
    def placeholder(self, text: str) -> None:
        if text != self._placeholder:
            self._placeholder = text
            self._repaint()

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        self._arrange_lines(width)
        return len(self._lines)

    def render_lines(self, crop: Region) -> list[Strip]:
        if self._palette and not self._palette.suits(self):
            self._palette = None
        if self._arranged_for != (self.size.width, self.has_focus):
            self._arrange_lines(self.size.width)
        if self.has_focus:  # input methods open their window at the terminal's cursor
            self.app.cursor_position = self.content_region.offset + self._cursor - (0, self._hidden())
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        self._palette = self._palette or Palette(self)
        y += self._hidden()
        return self._palette.strip(self._lines[y] if y < len(self._lines) else Line(), self.size.width)

    def on_idle(self) -> None:
        """A burst of keys is laid out once."""
        if self._stale:
            self._stale, height = False, len(self._lines)
            self._arrange_lines(self.size.width)
            self.refresh(layout=len(self._lines) != height)
            if len(self._lines) == height and time.monotonic() - self._echoed_at > _ECHO_SECONDS:
                paint_now(self)
                self._echoed_at = time.monotonic()

    def copy_selection(self) -> bool:
        if text := self._draft.selected_text:
            self.app.copy_to_clipboard(text)
        return bool(text)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        at = event.get_content_offset(self)
        if at is not None and event.button == 1 and at.y + self._hidden() >= self._listed:
            index = self._index_under(event)
            self._draft.select(index, start=None if event.shift else index)
            self.capture_mouse()
            self._repaint()

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self.app.mouse_captured is self:
            self._draft.select(self._index_under(event))
            self._repaint()

    def on_mouse_up(self) -> None:
        """What the mouse selects is copied, as in the chat."""
        if self.app.mouse_captured is self:
            self.release_mouse()
            self.copy_selection()
            self._popup.follow()

    def on_click(self, event: events.Click) -> None:
        if (at := event.get_content_offset(self)) is None:
            return
        draft = self._draft
        if (y := at.y + self._hidden()) < self._listed:
            self._popup.selected = self._popup.first_shown(self._listed) + y
            self._popup.accept()
        elif event.chain > 1:
            draft.select_around("letters" if event.chain == 2 else "line")
            self.copy_selection()
        self._popup.follow()
        self._repaint()

    def _index_under(self, event: events.MouseEvent) -> int:
        at, layout = event.get_content_offset_capture(self), self._laid_out(self.size.width)
        row = self._first_row + at.y + self._hidden() - self._listed
        if not 0 <= row < len(layout.rows):
            return 0 if row < 0 else len(self._draft.shown)
        return layout.index_at(row, at.x - len(self._sign()))

    def _repaint(self) -> None:
        self._stale = True
        self.check_idle()

    def _hidden(self) -> int:
        """The lines above the top, where the box was given less room than it asked for."""
        return max(0, self._cursor.y + 1 - self.size.height)

    def _sign(self) -> str:
        return "> " if self._popup.history is None else "history: "

    def _laid_out(self, width: int) -> Layout:
        return Layout(self._draft, (width or self.app.size.width) - len(self._sign()))

    def _arrange_lines(self, width: int) -> None:
        layout, sign, room = self._laid_out(width), self._sign(), max(1, self.app.size.height // 3)
        height = min(len(layout.rows), _MOST_ROWS, room)
        first = max(min(self._first_row, layout.cursor_row, len(layout.rows) - height), layout.cursor_row - height + 1)
        lines = self._popup.lines(width, min(_MOST_CHOICES, room))
        self._first_row, self._listed = first, len(lines)
        colour = "muted" if not self.has_focus else "warning bold" if self._draft.shown[:1] == "!" else "primary bold"
        for row in range(first, first + height):
            spans = layout.spans(row, self.has_focus)
            if not self._draft.shown and self._popup.history is None:
                spans = shortened((*spans, Span(headline(self._placeholder, 200), "muted")), width - len(sign))
            more = "↑" if first == row > 0 else "↓" if row == first + height - 1 < len(layout.rows) - 1 else ""
            lines.append(Line(spans, margin=(Span(more.ljust(len(sign)), "muted") if row else Span(sign, colour),)))
        self._lines, self._arranged_for = lines, (width, self.has_focus)
        self._cursor = Offset(len(sign) + layout.cursor_column, self._listed + layout.cursor_row - first)
