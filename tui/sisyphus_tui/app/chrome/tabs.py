"""On a narrow screen, the chat and the panels as tabs, each with its summary."""

from sisyphus_tui.app.drawing.canvas import Canvas
from sisyphus_tui.app.drawing.lines import Line, Span, Spans, fit, width_of
from sisyphus_tui.app.panels.side import Side


class TabBar(Canvas):
    def __init__(self, side: Side) -> None:
        super().__init__()
        self._side = side

    def draw(self, width: int, height: int) -> list[Spans]:
        tabs = self._tabs(keys=True, briefs=True)
        for briefs in (True, False):
            if width_of(tabs) > width:
                tabs = self._tabs(keys=False, briefs=briefs)
        return [fit(Line(tabs), width)]

    def _tabs(self, keys: bool, briefs: bool) -> Spans:
        side = self._side
        spans = [Span(" Chat ", "muted" if side.alone else "primary bold reverse", "screen.show('prompt')")]
        for panel in side.panels:
            action = f"screen.show({panel.id!r})"
            name = f" {panel.reach()} {panel.TITLE} " if keys else f" {panel.TITLE} "
            spans += [Span("│", "rule"), Span(name, "primary bold reverse" if panel is side.alone else "muted", action)]
            if briefs and panel is not side.alone:
                spans += [Span(f"{span.text} ", span.tone, action) for span in panel.brief()]
        return tuple(spans)
