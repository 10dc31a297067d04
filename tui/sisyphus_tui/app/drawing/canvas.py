"""A widget made of fitted lines, which repaints only those that changed."""

from itertools import accumulate, zip_longest

from rich.cells import cell_len
from rich.segment import Segment
from textual import events
from textual.geometry import Region, Size
from textual.strip import Strip
from textual.widget import Widget

from sisyphus_tui.app.drawing.palette import Palette
from sisyphus_tui.app.drawing.spans import Spans


class Canvas(Widget):
    ALLOW_SELECT = False

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self.auto_links = False
        self._pressed = ""
        self._drawn: list[Spans] = []
        self._drawn_size = Size()
        self._palette: Palette | None = None

    def draw(self, width: int, height: int) -> list[Spans]:
        raise NotImplementedError

    def redraw(self) -> None:
        width, height = self.size
        if not width:
            return
        before, self._drawn, self._drawn_size = self._drawn, self.draw(width, height), self.size
        pairs = enumerate(zip_longest(before, self._drawn))
        if changed := [Region(0, y, width, 1) for y, (old, new) in pairs if old != new]:
            self.refresh(*changed)

    def take_height(self, height: int) -> None:
        """Lays the screen out again only if the height is new."""
        if self.styles.height is None or self.styles.height.cells != height:
            self.styles.height = height

    def render_lines(self, crop: Region) -> list[Strip]:
        if self._drawn_size != self.size:  # the resize event comes a frame later, and that frame would be blank
            self.redraw()
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        palette = self._palette = self._palette or Palette(self)
        spans = self._drawn[y] if y < len(self._drawn) else ()
        strip = Strip([Segment(span.text, palette.style(span.tone)) for span in spans])
        return strip.adjust_cell_length(self.size.width, palette.style(""))

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._palette = None

    def on_resize(self) -> None:
        self.redraw()

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self._pressed = self._clicked_action(event)

    async def on_click(self, event: events.Click) -> None:
        """Acts only on what stood there when the button went down, and once for a double click."""
        if event.chain == 1 and self._pressed and self._pressed == self._clicked_action(event):
            await self.run_action(self._pressed)

    def _clicked_action(self, event: events.MouseEvent) -> str:
        if (at := event.get_content_offset(self)) is None or at.y >= len(self._drawn):
            return ""
        spans = self._drawn[at.y]
        edges = accumulate(cell_len(span.text) for span in spans)
        return next((span.action for span, edge in zip(spans, edges, strict=True) if at.x < edge), "")
