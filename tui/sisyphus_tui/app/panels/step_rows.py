"""The plan panel's rows for steps: one line each, which unfolds to its details."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from sisyphus_agents.protocol.records import ALREADY_PASSES, PlanDefect, Step
from sisyphus_tui.app.drawing.lines import filled, joined, line, wrapped
from sisyphus_tui.app.drawing.rows import Row
from sisyphus_tui.app.drawing.spans import Line, Span, Spans, width_of
from sisyphus_tui.app.lane_controls import STATES
from sisyphus_tui.state import LaneView

WHOLE = 100_000  # lines, so that nothing is cut
_MARGIN = "    "
_FOLDED_NOTE_LINES = 2
_TRIAL_CHARACTERS = 70


class StepsInView(NamedTuple):
    """What the row of a step depends on, beside the step itself."""

    steps: Sequence[Step]
    lanes: Mapping[str, LaneView]
    findings: Sequence[PlanDefect]  # the review's, while they are open
    is_draft: bool  # no work has begun, so each check's trial still holds
    is_decided_on: bool  # the user is reading the plan in order to decide
    width: int


def step_key(step: Step) -> str:
    return f"step {step.id}"


def step_row(step: Step, around: StepsInView, *, unfolded: bool) -> Row:
    width = around.width
    lines = _heading(step, around, unfolded)
    if unfolded:
        lines += _markdown_lines(step.details, width)
        lines += _under(", ".join(step.files), width, "secondary")
    # Approval lets a check run unasked, so whoever decides sees all of it.
    if step.check and not step.done and (unfolded or around.is_decided_on):
        lines += _check_lines(step, around)
    most = WHOLE if unfolded or around.is_decided_on else _FOLDED_NOTE_LINES
    lines += finding_lines((finding for finding in around.findings if finding.step == step.id), width, _MARGIN, most)
    if step.comment:
        lines += wrapped(step.comment, width, "accent", (Span(f"{_MARGIN}» ", "accent"),), most)
    return Row(lines, step_key(step))


def finding_lines(findings: Iterable[PlanDefect], width: int, margin: str, most: int) -> list[Line]:
    lead = (Span(f"{margin}! ", "warning bold"),)
    return [text for finding in findings for text in wrapped(finding.problem, width, "warning", lead, most)]


def side_by_side(steps: Sequence[Step]) -> str:
    """Return a sentence on the open steps that need not wait for each other, or nothing if there are none."""
    waves = []
    waiting = [step for step in steps if not step.done]
    while waiting:
        open_ids = {step.id for step in waiting}
        wave = [step.id for step in waiting if open_ids.isdisjoint(step.depends_on)] or list(open_ids)
        waiting = [step for step in waiting if step.id not in wave]
        if len(wave) > 1:
            waves.append(f"{', '.join(wave[:-1])} and {wave[-1]}")
    return f"Side by side: {'; later '.join(waves)}" if waves else ""


def trial_in_short(trial: str) -> str:
    """Return how a check's trial ended, with the last line of its output, which mostly names the cause."""
    ending, _, output = trial.partition(": ")
    cause = textwrap.shorten(output.rpartition("\n")[2].strip("=- "), _TRIAL_CHARACTERS, placeholder=" …")
    return f"fails: {cause}" if cause.strip("…") else ending


def _heading(step: Step, around: StepsInView, unfolded: bool) -> list[Line]:
    lane = around.lanes.get(step.lane)
    lead = (_mark(step, lane), Span(f"{step.id} ", "muted"))
    right = joined([_waits_for(step, around.steps), _holder(step, lane)])
    tone = "muted" if step.done else "bold" if lane and lane.live else ""
    if not unfolded:
        return [Line((*lead, Span(step.title, tone)), right)]
    room = around.width - min(around.width // 2, width_of(right) + 1)
    first, *rest = wrapped(step.title, room, tone, lead, WHOLE)
    return [Line(first.spans, right), *rest]


def _mark(step: Step, lane: LaneView | None) -> Span:
    if step.done:
        return Span("✓ ", "success")
    if lane and lane.live:
        return Span("▶ ", "secondary")
    if lane and lane.state != "finished":
        mark, tone = STATES[lane.state]
        return Span(f"{mark} ", tone)
    return Span("○ ", "muted")


def _waits_for(step: Step, steps: Sequence[Step]) -> Span:
    blockers = [other.id for other in steps if other.id in step.depends_on and not other.done]
    return Span(f"after {', '.join(blockers)}" if blockers and not step.done else "", "muted")


def _holder(step: Step, lane: LaneView | None) -> Span:
    if not lane:
        return Span("")
    if step.done:
        return Span(lane.name, "muted")
    if lane.state == "running":
        return Span(lane.name, "secondary")
    return Span(f"{lane.name} {lane.state}", STATES[lane.state][1])


def _check_lines(step: Step, around: StepsInView) -> list[Line]:
    lead: Spans = (Span(f"{_MARGIN}check $ ", "muted"),)
    lines = wrapped(step.check, around.width, "muted", lead, WHOLE)
    if not (step.trial and around.is_draft):
        return lines
    result = Span(f"now {trial_in_short(step.trial)}", "warning" if step.trial == ALREADY_PASSES else "muted italic")
    if len(lines) == 1 and width_of((*lines[0].spans, result)) + 2 <= around.width:
        return [Line(lines[0].spans, (result,))]
    return [*lines, *wrapped(result.text, around.width, result.tone, (Span(" " * width_of(lead)),))]


def _under(text: str, width: int, tone: str) -> list[Line]:
    return wrapped(text, width, tone, (Span(_MARGIN),), WHOLE) if text else []


def _markdown_lines(text: str, width: int) -> list[Line]:
    if not text.strip():
        return []
    from sisyphus_tui.app.transcript.blocks import lines_of
    from sisyphus_tui.app.transcript.splitter import Splitter

    room = max(1, width - len(_MARGIN))
    laid_out = (text_line for block in Splitter().split(text) for text_line in lines_of(block, room))
    return [line(_MARGIN, *filled(text_line, room).spans) for text_line in laid_out]
