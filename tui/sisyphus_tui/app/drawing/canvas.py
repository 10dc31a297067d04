"""A widget made of fitted lines, which repaints only those that changed."""

from itertools import accumulate, zip_longest

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from sisyphus_tui.app.drawing.lines import Spans
from sisyphus_tui.app.drawing.tones import style_of


class Canvas(Widget):
    ALLOW_SELECT = False

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self.auto_links = False
        self._pressed = ""
        self._drawn: list[Spans] = []
        self._tones: dict[tuple[str, str], Style] = {}

    def draw(self, width: int, height: int) -> list[Spans]:
        raise NotImplementedError

    def redraw(self) -> None:
        width, height = self.size
        if not width:
            return
        before, self._drawn = self._drawn, self.draw(width, height)
        pairs = enumerate(zip_longest(before, self._drawn))
        if changed := [Region(0, y, width, 1) for y, (old, new) in pairs if old != new]:
            self.refresh(*changed)

    def take_height(self, height: int) -> None:
        """Lays the screen out again only if the height is new."""
        if self.styles.height is None or self.styles.height.cells != height:
            self.styles.height = height

    def render_line(self, y: int) -> Strip:
        if y >= len(self._drawn):
            return Strip.blank(self.size.width, self._style(""))
        strip = Strip([Segment(span.text, self._style(span.tone)) for span in self._drawn[y]])
        return strip.adjust_cell_length(self.size.width, self._style(""))

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._tones.clear()

    def on_resize(self) -> None:
        self.redraw()

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self._pressed = self._action_at(event)

    async def on_click(self, event: events.Click) -> None:
        """Acts only on what stood there when the button went down, and once for a double click."""
        if event.chain == 1 and self._pressed and self._pressed == self._action_at(event):
            await self.run_action(self._pressed)

    def _action_at(self, event: events.MouseEvent) -> str:
        if (at := event.get_content_offset(self)) is None or at.y >= len(self._drawn):
            return ""
        spans = self._drawn[at.y]
        edges = accumulate(cell_len(span.text) for span in spans)
        return next((span.action for span, edge in zip(spans, edges, strict=True) if at.x < edge), "")

    def _style(self, tone: str) -> Style:
        key = (self.app.theme, tone)
        if key not in self._tones:
            self._tones[key] = self.rich_style + style_of(tone, self.app.current_theme)
        return self._tones[key]
