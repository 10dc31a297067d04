"""What the program itself has checked, apart from what an agent only claims."""

from typing import ClassVar

from textual.binding import BindingType

from sisyphus_agents.protocol.commands import Waive
from sisyphus_agents.protocol.records import Check, Violation
from sisyphus_tui.app.drawing.lines import joined, line, wrapped
from sisyphus_tui.app.drawing.rows import Row
from sisyphus_tui.app.drawing.spans import Span, Spans
from sisyphus_tui.app.keys import key
from sisyphus_tui.app.panels.panel import Panel
from sisyphus_tui.app.words import STATUS, duration

STATES = {
    "queued": ("○", "muted"),
    "running": ("●", "secondary"),
    "passed": ("✓", "success"),
    "failed": ("✗", "error"),
    "blocked": ("■", "warning"),
    "cancelled": ("⊘", "muted"),
    "no-tests": ("?", "warning"),
}
WORK_KEYS: list[BindingType] = [
    key("work.check", "r", "screen.command('check')", "run checks", "Run the checks"),
    key("work.undo", "u", "screen.command('undo')", "undo", "Undo the latest turn, after a preview"),
]


class EvidencePanel(Panel):
    TITLE = "Evidence"
    EMPTY = "Nothing checked yet. When a turn changes files, the program runs the project's checks itself."
    BINDINGS: ClassVar[list[BindingType]] = [
        key("evidence.open", "enter", "open", "output", "Open the check's output, or the offending diff"),
        key("evidence.waive", "w", "waive", "waive", "Waive an invariant or an already failing check"),
        *WORK_KEYS,
    ]

    @property
    def chosen(self) -> Check | Violation | None:
        evidence = self.ctx.view.evidence
        checks = (check for check in evidence.checks if f"check {check.name}" == self.cursor)
        return next(checks, None) or next((one for one in evidence.violations if one.id == self.cursor), None)

    def summary(self) -> Spans:
        view = self.ctx.view
        if any(check.state in ("queued", "running") for check in view.evidence.checks):
            return (Span("● checking", "secondary"),)
        status = STATUS[view.ended.status] if view.ended and not view.running else Span("")
        return joined([status, Span("stale" if view.evidence.stale else "", "warning")])

    def brief(self) -> Spans:
        return tuple(span for span in self.summary()[-1:] if span != STATUS["answered"])

    def rows(self, width: int) -> list[Row]:
        view, rows = self.ctx.view, []
        evidence = view.evidence
        if view.ended and not view.running and view.ended.reason:
            rows.append(Row(wrapped(view.ended.reason, width, STATUS[view.ended.status].tone, most=3)))
        if evidence.stale and not view.running:  # a turn runs them itself before it ends
            rows.append(
                Row([line(Span("Files changed since these ran.  ", "warning"), *self.offer("work.check").spans)])
            )
        rows += [_check_row(check, evidence.stale) for check in evidence.checks]
        rows += [_violation_row(violation) for violation in evidence.violations]
        rows += [Row(wrapped(flag, width, "warning", (Span("! ", "warning bold"),), 3)) for flag in evidence.flags]
        if evidence.claimed:
            claims = [line(Span(f"$ {command}", "muted")) for command in evidence.claimed]
            rows.append(Row([line(Span("Claimed by the agent, which proves nothing", "muted italic")), *claims]))
        return rows

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        chosen = self.chosen
        if action == "waive":
            return bool(chosen and not chosen.waived and (isinstance(chosen, Violation) or chosen.state == "failed"))
        return action != "open" or chosen is not None

    async def action_open(self) -> None:
        from sisyphus_tui.app.commands.documents import show_diff, show_output

        if chosen := self.chosen:
            ctx = self.ctx
            ctx.start(
                lambda: show_output(ctx, chosen) if isinstance(chosen, Check) else show_diff(ctx, chosen.path, True)
            )

    def action_waive(self) -> None:
        if chosen := self.chosen:
            self.ctx.send(Waive(chosen.name if isinstance(chosen, Check) else chosen.id))


def _check_row(check: Check, stale: bool) -> Row:
    mark, tone = STATES[check.state]
    state = "waived" if check.waived else "already failing" if check.already_failing else check.state.replace("-", " ")
    tone = "muted" if stale or check.waived else tone
    words = check.summary if check.summary and state in check.summary else state
    detail = check.command if words == check.summary else check.summary or check.command
    spans = Span(f"{mark} ", tone), Span(check.name, "bold"), Span(f" {words}", tone), Span(f"  {detail}", "muted")
    took = f"{check.seconds:.1f}s" if check.seconds < 10 else duration(check.seconds)
    return Row([line(*spans, right=[Span(took if check.seconds else "", "muted")])], f"check {check.name}")


def _violation_row(violation: Violation) -> Row:
    tone = "muted" if violation.waived else "error"
    where = f"{violation.path}:{violation.line}" if violation.line else violation.path
    first = line(Span(f"✗ {violation.rule}{' waived' if violation.waived else ''}", tone), "  ", where)
    return Row([first, line("  ", Span(violation.text.strip(), "muted"))], violation.id)
