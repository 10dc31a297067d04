"""Stacks the four panels in one frame and shares its height among them."""

from textual.widget import Widget

from sisyphus_tui.app.app_context import AppContext
from sisyphus_tui.app.panels.evidence import EvidencePanel
from sisyphus_tui.app.panels.git import GitPanel
from sisyphus_tui.app.panels.lanes import LanesPanel
from sisyphus_tui.app.panels.panel import Panel
from sisyphus_tui.app.panels.plan import PlanPanel

FOCUS_WEIGHT = 3


class Side(Widget):
    BLANK = True  # the panels cover it

    def __init__(self, ctx: AppContext) -> None:
        self.lanes, self.plan = LanesPanel(ctx), PlanPanel(ctx)
        self.panels: list[Panel] = [self.lanes, self.plan, EvidencePanel(ctx), GitPanel(ctx)]
        super().__init__(*self.panels)
        self.alone: Panel | None = None  # a plan that is being read; on a narrow screen, the one whose tab is open
        self._ctx, self._was_live = ctx, False

    def repaint(self, parts: set[str]) -> None:
        if self._was_live != (live := self._ctx.is_live()):
            self._was_live, parts = live, parts | {"git"}
        changed = [panel for panel in self.panels if panel.id in parts]
        for panel in changed:
            panel.refill()
        if changed:
            self.share()

    def share(self) -> None:
        """Show the panels that belong on screen in one frame, and give each its share of the height."""
        shown = [self.alone] if self.alone else self.panels
        for panel in self.panels:
            panel.display = panel in shown
            frame = (panel is shown[0], panel is shown[-1])
            if frame != (panel.opens, panel.closes):
                panel.opens, panel.closes = frame
                panel.redraw()
        if self.lanes in shown:
            self._fit_lanes(others=shown[1:])
        weights = [FOCUS_WEIGHT if panel.shows_cursor else 1 for panel in shown]
        heights = shares([panel.wanted for panel in shown], weights, self.size.height)
        for panel, height in zip(shown, heights, strict=True):
            panel.take_height(height)

    def _fit_lanes(self, others: list[Panel]) -> None:
        """Tell the lanes how many lines the other panels leave, since they show more of each lane in more room."""
        borders = 2 if self.lanes.closes else 1
        room = self.size.height - sum(panel.wanted for panel in others) - borders
        if self.size.height and room != self.lanes.room:
            self.lanes.room = room
            self.lanes.refill()

    def on_resize(self) -> None:
        self.share()


def shares(wanted: list[int], weights: list[int], room: int) -> list[int]:
    """Each gets a line, then what it wants as far as there is room. The last takes what is left over."""
    heights = [1] * len(wanted)
    for _ in range(room - len(wanted)):
        short = [number for number, height in enumerate(heights) if height < wanted[number]]
        heights[min(short, key=lambda number: heights[number] / weights[number], default=-1)] += 1
    return heights
