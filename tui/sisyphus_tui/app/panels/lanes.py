"""Every lane, as a tree: its state, what it is doing and its last words. Then the background jobs."""

from collections import Counter
from typing import ClassVar

from textual.binding import BindingType

from sisyphus_agents.protocol.commands import ContinueLane, StopJobs
from sisyphus_agents.protocol.processes import JobInfo
from sisyphus_agents.protocol.records import LaneState
from sisyphus_agents.protocol.text import count
from sisyphus_tui.app.drawing.lines import joined, line
from sisyphus_tui.app.drawing.rows import Row
from sisyphus_tui.app.drawing.spans import Line, Span, Spans
from sisyphus_tui.app.keys import key
from sisyphus_tui.app.lane_controls import LANE_KEYS, STATES, can_steer, lane_figures, lane_heading
from sisyphus_tui.app.panels.jobs import job_key, job_row
from sisyphus_tui.app.panels.panel import Panel
from sisyphus_tui.app.panels.tails import last_line, news, tail_lines
from sisyphus_tui.state import LaneView

MOST_TAIL_LINES = 6  # of one lane
MOST_JOB_LINES = 10  # of one job's output
EXTRA_LINES = 12  # for all longer tails together, since each line that streams costs time


class LanesPanel(Panel):
    TITLE = "Lanes"
    EMPTY = "No lanes yet. Each piece of work that the agent hands off shows here, live, as do its servers."
    BINDINGS: ClassVar[list[BindingType]] = [
        key("lanes.open", "enter", "open", "open", "Open the lane's transcript, or the job's output"),
        *LANE_KEYS,
        key("lanes.resume", "r", "resume", "resume all", "Continue every interrupted lane"),
    ]

    room = 0  # the lines that the other panels leave

    @property
    def crowded(self) -> bool:
        """Then a lane that is not at work takes a single line."""
        view = self.ctx.view
        lanes = self.current
        tails = min(EXTRA_LINES, 2 * sum(lane.since is not None for lane in lanes))
        unfolded = sum(lane.state != "finished" for lane in lanes)
        return len(lanes) + unfolded + tails + 3 * len(view.jobs) > self.room

    @property
    def lane(self) -> LaneView | None:
        return self.ctx.view.lanes.get(self.cursor or "")

    @property
    def job(self) -> JobInfo | None:
        return next((job for job in self.ctx.view.jobs.values() if job_key(job) == self.cursor), None)

    def summary(self) -> Spans:
        return joined([*(Span(f"{number} {state}", STATES[state][1]) for state, number in self._tally()), self._jobs()])

    def brief(self) -> Spans:
        lanes = [Span(f"{STATES[state][0]} {number}", STATES[state][1]) for state, number in self._tally()[:1]]
        return joined([*lanes, self._jobs()], "·")

    def _jobs(self) -> Span:
        running = self.ctx.view.running_jobs
        return Span(count(len(running), "job") if running else "", "accent")

    def _tally(self) -> list[tuple[LaneState, int]]:
        """How many lanes are in each state, the most pressing first."""
        states = Counter(lane.state for lane in self.current)
        return [(state, states[state]) for state in STATES if states[state]]

    @property
    def current(self) -> list[LaneView]:
        """The lanes of the latest turn, and any others that are at work or wait to be resumed."""
        view = self.ctx.view
        lanes = view.lanes.values()
        return [lane for lane in lanes if lane.live or lane.state == "interrupted" or lane.turn == view.turn]

    def rows(self, width: int) -> list[Row]:
        current = self.current
        rows = self._lane_rows(current, width)
        rows += self._job_rows(self.ctx.clock(), self.room - sum(len(row.lines) for row in rows))
        if self.shows_cursor:
            shown = set(current)
            if earlier := [lane for lane in self.ctx.view.lanes.values() if lane not in shown]:
                rows += [Row([line(Span("Earlier turns", "muted italic"))]), *self._lane_rows(earlier, width)]
        return rows

    def _lane_rows(self, lanes: list[LaneView], width: int) -> list[Row]:
        """Return a row for each lane, indented under its parent, and a heading where a group of lanes begins."""
        rows = []
        latest_group: dict[str, str] = {}  # by parent
        margins: dict[str, str] = {}  # under each lane's name, where its children begin too
        busy_parents = {lane.started.parent for lane in lanes if lane.live}
        now = self.ctx.clock()
        tail_height = self._tail_height()
        is_crowded = self.crowded
        for lane in lanes:
            parent, group = lane.started.parent, lane.started.group
            indent = margins.get(parent, "")
            if group and latest_group.get(parent) != group:
                rows.append(Row([line(indent, Span(f"▾ {group}", "accent bold"))]))
            latest_group[parent] = group
            group_indent = "  " if group else ""
            lead = Span(f"{indent[2:]}└ " if lane.depth else "", "muted"), Span(group_indent)
            margin = margins[lane.id] = indent + group_indent + "  "
            is_at_rest = lane.since is None
            if lane.state == "finished":
                lines = [line(*lead, *lane_heading(lane, with_state=False), "  ", last_line(lane))]
            elif is_at_rest and is_crowded:
                lines = [line(*lead, *lane_heading(lane), "  ", *news(lane, width))]
            else:
                doing = _doing(lane, lane.id in busy_parents)
                tail = tail_lines(lane, width - len(margin), 1 if is_at_rest else tail_height, doing, margin)
                lines = [Line((*lead, *lane_heading(lane)), lane_figures(lane, now)), *tail]
            rows.append(Row(lines, lane.id))
        return rows

    def _job_rows(self, now: float, room: int) -> list[Row]:
        view = self.ctx.view
        most = max(1, min(MOST_JOB_LINES, (room - 2 * len(view.jobs)) // max(1, len(view.running_jobs))))
        return [job_row(job, now, most) for job in sorted(view.jobs.values(), key=lambda job: job.state != "running")]

    def _tail_height(self) -> int:
        lanes = self.current
        groups = {(lane.started.parent, lane.started.group) for lane in lanes if lane.started.group}
        working = sum(lane.since is not None for lane in lanes)
        unfolded = sum(lane.state != "finished" for lane in lanes)
        taken = len(lanes) + (working if self.crowded else unfolded) + len(groups) + 3 * len(self.ctx.view.jobs)
        return min(MOST_TAIL_LINES, 1 + max(0, min(EXTRA_LINES, self.room - taken)) // max(1, working))

    def refill(self) -> None:
        lanes = self.ctx.view.lanes
        scrolls = 2 * len(self.current) > self.app.size.height  # then the first lane may be far from those at work
        if scrolls and not self.shows_cursor and not (self.lane and self.lane.live):
            self.cursor = next((id for id, lane in lanes.items() if lane.live), self.cursor)
        jobs = self.ctx.view.running_jobs
        if jobs and not self.shows_cursor and not any(lane.live for lane in lanes.values()):
            self.cursor = job_key(jobs[0])
        super().refill()

    def body(self, width: int, height: int) -> list[Spans]:
        if not self.shows_cursor and not self.wheeled:  # left alone, it keeps the lanes at work in view
            lanes = self.ctx.view.lanes
            working = (place for id, place in self.places.items() if id in lanes and lanes[id].since is not None)
            self.top = next(working, range(len(self.lines), 0)).start
        return super().body(width, height)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "resume":
            return any(lane.state == "interrupted" for lane in self.ctx.view.lanes.values())
        if action == "steer" and self.job:
            return parameters == ("cancel",) and self.job.state == "running"
        if action == "steer":
            return self.lane is not None and can_steer(self.lane, str(parameters[0]))
        return action != "open" or bool(self.lane or self.job)

    async def action_open(self) -> None:
        from sisyphus_tui.app.dialogs.viewer import AgentViewer
        from sisyphus_tui.app.panels.job_viewer import JobViewer

        if self.lane:
            await self.app.push_screen(AgentViewer(self.ctx, self.lane))
        elif self.job:
            await self.app.push_screen(JobViewer(self.ctx, self.job))

    async def action_steer(self, how: str) -> None:
        from sisyphus_tui.app.dialogs.steering import steer

        if self.lane:
            await steer(self.ctx, self.lane, how)
        elif self.job:
            self.ctx.send(StopJobs(self.job.id))

    def action_resume(self) -> None:
        self.ctx.send(ContinueLane())


def _doing(lane: LaneView, has_lanes: bool) -> str:
    doing = lane.transcript.doing or ("waiting for its lanes" if has_lanes else "")
    return " · ".join(filter(None, (lane.reason, "" if doing == "writing" else doing)))
