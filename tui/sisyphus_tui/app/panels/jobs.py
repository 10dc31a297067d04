"""A background job's heading and its row in the lanes panel."""

from sisyphus_agents.protocol.events import BY_USER
from sisyphus_agents.protocol.processes import JobInfo
from sisyphus_agents.protocol.records import MAIN
from sisyphus_agents.protocol.text import last_lines
from sisyphus_tui.app.drawing.lines import line
from sisyphus_tui.app.drawing.rows import Row
from sisyphus_tui.app.drawing.spans import Line, Span
from sisyphus_tui.app.words import duration

_OWNERS = {MAIN: "", BY_USER: "you"}


def job_key(job: JobInfo) -> str:
    """No lane's id has a space."""
    return f"job {job.id}"


def job_heading(job: JobInfo, now: float) -> Line:
    if job.state == "exited":
        mark, tone = ("✓", "success") if job.exit_code == 0 else ("✗", "error")
        state = "ended" if job.exit_code is None else f"exit {job.exit_code}"
    else:
        mark, tone = ("●", "secondary") if job.state == "running" else ("⊘", "muted")
        state = job.state
    address = Span("  localhost" + " ".join(f":{port}" for port in job.ports) if job.ports else "", "accent bold")
    figures = Span(f"{_OWNERS.get(job.owner, job.owner)} {duration((job.ended or now) - job.started)}", "muted")
    name = Span(job.id, "bold" if job.state == "running" else "")
    return line(Span(f"{mark} ", tone), name, Span(f" {state}", tone), address, right=[figures])


def job_row(job: JobInfo, now: float, most: int) -> Row:
    """With up to `most` lines of output while it runs, and the last one after a failure."""
    shown = most if job.state == "running" else int(job.state == "exited" and job.exit_code != 0)
    output = [line(Span("  │ ", "faint"), Span(text, "muted")) for text in last_lines(job.output, shown) if shown]
    return Row([job_heading(job, now), line(Span(f"  $ {job.command}", "muted")), *output], job_key(job))
