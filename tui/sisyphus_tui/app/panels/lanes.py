"""Every lane, as a tree: its state, what it is doing and its last words."""

import re
from collections import Counter
from typing import ClassVar

from rich.cells import cell_len
from textual.binding import BindingType

from sisyphus_agents.protocol.commands import ContinueLane
from sisyphus_agents.protocol.text import headline
from sisyphus_tui.app.drawing.lines import Line, Span, Spans, ending, joined, line
from sisyphus_tui.app.drawing.rows import Row
from sisyphus_tui.app.keys import key
from sisyphus_tui.app.panels.panel import Panel
from sisyphus_tui.app.steering import LANE_KEYS, STATES, can_steer, lane_figures, lane_heading, steer
from sisyphus_tui.state import Lane

ROOMY = 8  # with more lanes than this, one that is not at work takes a single line
MARKDOWN_SIGNS = re.compile(r"\*\*|`|(?<!\S)#+ ")


class LanesPanel(Panel):
    TITLE = "Lanes"
    EMPTY = "No lanes yet. Each piece of work that the agent hands off shows here, live."
    BINDINGS: ClassVar[list[BindingType]] = [
        key("lanes.open", "enter", "open", "open", "Open the lane's transcript"),
        *LANE_KEYS,
        key("lanes.resume", "r", "resume", "resume all", "Continue every interrupted lane"),
    ]

    @property
    def lane(self) -> Lane | None:
        return self.desk.view.lanes.get(self.cursor or "")

    def summary(self) -> Spans:
        states = Counter(lane.state for lane in self.desk.view.lanes.values())
        return joined(Span(f"{states[state]} {state}", tone) for state, (_, tone) in STATES.items() if states[state])

    def brief(self) -> Spans:
        states = Counter(lane.state for lane in self.desk.view.lanes.values())
        return tuple(Span(f"{mark} {states[state]}", tone) for state, (mark, tone) in STATES.items() if states[state])[
            :1
        ]

    def rows(self, width: int) -> list[Row]:
        lanes, rows, now = self.desk.view.lanes, [], self.desk.clock()
        groups: dict[str, str] = {}
        for lane in lanes.values():
            started, indent = lane.started, "  " * lane.depth
            if started.group and groups.get(started.parent) != started.group:
                rows.append(Row([line(indent, Span(f"▾ {started.group}", "accent bold"))]))
            groups[started.parent] = started.group
            lead = Span(f"{indent[2:]}└ " if lane.depth else "", "muted"), Span("  " if started.group else "")
            margin = indent + lead[1].text + "  "
            if lane.state in ("running", "waiting") or len(lanes) <= ROOMY:
                first = Line((*lead, *lane_heading(lane)), lane_figures(lane, now))
                rows.append(Row([first, line(margin, *_news(lane, width - len(margin)))], lane.id))
            else:
                rows.append(Row([line(*lead, *lane_heading(lane), "  ", *_news(lane, width))], lane.id))
        return rows

    def refill(self) -> None:
        lanes = self.desk.view.lanes
        if len(lanes) > ROOMY and not self.shows_cursor and not (self.lane and self.lane.live):
            self.cursor = next((id for id, lane in lanes.items() if lane.live), self.cursor)
        super().refill()

    def body(self, width: int, height: int) -> list[Spans]:
        if not self.shows_cursor and not self.wheeled:  # left alone, it keeps the lanes at work in view
            lanes = self.desk.view.lanes
            working = (place for id, place in self.places.items() if id in lanes and lanes[id].since is not None)
            self.top = next(working, range(len(self.lines), 0)).start
        return super().body(width, height)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "resume":
            return any(lane.state == "interrupted" for lane in self.desk.view.lanes.values())
        if action == "steer":
            return self.lane is not None and can_steer(self.lane, str(parameters[0]))
        return action != "open" or self.lane is not None

    async def action_open(self) -> None:
        from sisyphus_tui.app.dialogs.viewer import AgentViewer

        if self.lane:
            await self.app.push_screen(AgentViewer(self.desk, self.lane))

    async def action_steer(self, how: str) -> None:
        if self.lane:
            await steer(self.desk, self.lane, how)

    def action_resume(self) -> None:
        self.desk.send(ContinueLane())


def _plain(text: str) -> str:
    return MARKDOWN_SIGNS.sub("", text)


def _news(lane: Lane, width: int) -> Spans:
    """The tool and the live tail; or how the lane ended, and the start of its report."""
    transcript = lane.transcript
    if lane.state == "queued":
        return (Span(headline(lane.started.task, 200), "muted"),)
    if not lane.live:
        reason = headline(lane.reason, 200)
        report = _plain(headline(lane.report, 200) or transcript.tail)
        tone = "error" if lane.state == "failed" else ""
        return Span(f"{reason}  " if reason else "", tone), Span("" if report == reason else report, "muted")
    tail = _plain(transcript.tail)
    doing = "" if transcript.doing == "writing" else transcript.doing
    doing = headline(" · ".join(filter(None, (lane.reason, doing))), max(8, width * 3 // 5 if tail else width))
    lead = Span(f"{doing}  " if doing else "", "warning" if transcript.retry else "secondary")
    words = ending(tail, width - cell_len(lead.text)) if tail else headline(lane.started.task, 200)
    return lead, Span(words, "" if transcript.doing == "writing" else "muted")
