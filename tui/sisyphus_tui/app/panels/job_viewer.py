"""A background job's output at full size, as it comes."""

from typing import ClassVar

from textual.binding import BindingType

from sisyphus_agents.protocol.commands import StopJobs
from sisyphus_agents.protocol.processes import JobInfo
from sisyphus_agents.protocol.queries import JobOutput
from sisyphus_tui.app.app_context import AppContext
from sisyphus_tui.app.dialogs.viewer import Viewer
from sisyphus_tui.app.drawing.lines import line, wrapped
from sisyphus_tui.app.drawing.spans import Line, Span
from sisyphus_tui.app.keys import with_ids
from sisyphus_tui.app.lane_controls import LANE_KEYS
from sisyphus_tui.app.panels.jobs import job_heading
from sisyphus_tui.app.transcript import DocumentView
from sisyphus_tui.app.transcript.views import LogView


class JobViewer(Viewer[DocumentView]):
    BINDINGS: ClassVar[list[BindingType]] = [with_ids(LANE_KEYS)["lanes.cancel"]]

    def __init__(self, ctx: AppContext, job: JobInfo) -> None:
        self._log_view = LogView()
        super().__init__("Background job", self._log_view)
        self._ctx, self._job = ctx, job
        self._read: JobInfo | None = None  # as it was when its output was last asked for

    def heading_lines(self, width: int) -> list[Line]:
        command = wrapped(self._job.command, width, "muted", (Span("$ ", "muted"),), 3)
        return [job_heading(self._job, self._ctx.clock()), *command, line(Span("─" * width, "rule"))]

    def on_mount(self) -> None:
        self._ctx.frames.watchers.append(self._repaint)
        self._repaint(set())

    def on_unmount(self) -> None:
        self._ctx.frames.watchers.remove(self._repaint)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self._job.state == "running" if action == "steer" else super().check_action(action, parameters)

    def action_steer(self, how: str) -> None:
        self._ctx.send(StopJobs(self._job.id))

    def _repaint(self, parts: set[str]) -> None:
        if not (job := self._ctx.view.jobs.get(self._job.id)):
            return
        before, self._job = self._job, job
        self.heading.redraw()
        if job.state != before.state:
            self.refresh_bindings()
        if job is not self._read and self._log_view.following:  # what is being read holds still
            self._read = job
            self._ctx.start(self._show_output)

    async def _show_output(self) -> None:
        text = await self._ctx.query(JobOutput(self._job.id))
        if self._log_view.following:
            self._log_view.show_log(text or "No output yet.")
