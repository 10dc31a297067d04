"""On a narrow screen, the chat and the panels as tabs, each with its summary."""

from sisyphus_tui.app.drawing.canvas import Canvas
from sisyphus_tui.app.drawing.lines import fit
from sisyphus_tui.app.drawing.spans import Line, Span, Spans, width_of
from sisyphus_tui.app.panels.side import Side

OPEN = "primary bold reverse"


class TabBar(Canvas):
    def __init__(self, side: Side) -> None:
        super().__init__()
        self._side = side

    def draw(self, width: int, height: int) -> list[Spans]:
        for keys, gap in ((True, " "), (True, ""), (False, " ")):  # the last is used even if it must be cut
            if width_of(tabs := self._tabs(keys, gap)) <= width:
                break
        return [fit(Line(tabs), width)]

    def _tabs(self, keys: bool, gap: str) -> Spans:
        side = self._side
        spans = [Span(f" Chat{gap}", "muted" if side.alone else OPEN, "screen.show('prompt')")]
        for panel in side.panels:
            action = f"screen.show({panel.id!r})"
            name = f"{panel.reach()} {panel.TITLE}" if keys else panel.TITLE
            tone = OPEN if panel is side.alone else ""
            spans += [Span("│", "rule"), Span(gap + name, tone or "muted", action)]
            spans += [Span(f" {span.text}", tone or span.tone, action) for span in panel.brief()]
            spans.append(Span(gap, tone, action))
        return tuple(spans)
