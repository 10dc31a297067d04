"""What the program itself has checked: findings, examples, tests and checks."""

from typing import ClassVar

from textual.binding import BindingType

from sisyphus_agents.protocol.commands import Prompt, SetCheck, Waive
from sisyphus_agents.protocol.events import CheckProgress
from sisyphus_agents.protocol.examples import DroppedExample, Example
from sisyphus_agents.protocol.proof import GREEN, Finding, Proof, ProvedTest, TestEffect
from sisyphus_agents.protocol.proof_notes import notes_of, unmeasured_note
from sisyphus_agents.protocol.records import Check, Evidence, KnownCheck, Status
from sisyphus_tui.app.drawing.lines import joined, line, wrapped
from sisyphus_tui.app.drawing.rows import Row
from sisyphus_tui.app.drawing.spans import Span, Spans
from sisyphus_tui.app.keys import key
from sisyphus_tui.app.panels.example_rows import example_key, example_rows, finding_of, screenshot_at
from sisyphus_tui.app.panels.panel import Panel
from sisyphus_tui.app.panels.tested_rows import tested_key, tested_rows
from sisyphus_tui.app.words import STATUS, duration, finding_mark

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
_LIVE_LINES = 4
_UNMEASURED_ROW = "not measured"
_ALARMING: tuple[TestEffect, ...] = ("broken", "bent", "flaky")
_NOTABLE: tuple[TestEffect, ...] = ("fixed", "changed", "still-failing", "added")

Item = Check | Finding | ProvedTest | Example | DroppedExample


class EvidencePanel(Panel):
    TITLE = "Evidence"
    EMPTY = "No check was found, so no change can be verified. Press a to add the command that tests this project."
    BINDINGS: ClassVar[list[BindingType]] = [
        key("evidence.open", "enter", "open", "open", "Open a check, a test or an example, or a finding's diff"),
        key("evidence.test", "t", "make_test", "make it a test", "Have the agent turn an example into a project test"),
        key("evidence.example", "s", "make_example", "make it an example", "Make an example of what the agent tried"),
        key("evidence.waive", "w", "waive", "waive", "Waive a finding, or what was failing before the change"),
        key("evidence.edit", "e", "edit", "edit", "Change a check's command, for this project"),
        key("evidence.add", "a", "add", "add", "Add a check to this project"),
        key("evidence.drop", "x", "drop", "drop", "Drop a check from this project"),
        key("evidence.restore", "b", "restore", "bring back", "Have a changed or dropped check as it was found"),
        *WORK_KEYS,
    ]

    @property
    def chosen(self) -> Item | None:
        view = self.ctx.view
        evidence = view.evidence
        tests = evidence.proof.tests if evidence.proof else ()
        items: list[Item] = [*evidence.findings, *view.examples, *evidence.checks, *tests]
        return next((one for one in items if _id(one) == self.cursor), None)

    @property
    def chosen_screenshot(self) -> str:
        return screenshot_at(self.cursor, self.ctx.view.examples)

    @property
    def chosen_check(self) -> Check | KnownCheck | None:
        known = (one for one in self.ctx.view.known_checks if _id(one) == self.cursor)
        check = self.chosen if isinstance(self.chosen, Check) else next(known, None)
        return None if not check or check.name.startswith("step ") else check

    @property
    def chosen_command(self) -> str:
        """The command under the cursor, of those that the agent ran by itself."""
        return next((command for command in self.ctx.view.evidence.claimed if _tried_key(command) == self.cursor), "")

    def fill(self, rows: list[Row]) -> None:
        if not self.shows_cursor:  # so that it opens on what matters most
            self.cursor = None
        super().fill(rows)

    def summary(self) -> Spans:
        view = self.ctx.view
        if any(check.state in ("queued", "running") for check in view.evidence.checks):
            return (Span("● checking", "secondary"),)
        status = STATUS[self._verdict()[0]] if view.ended and not view.running else Span("")
        is_proof_to_come = view.running and not view.evidence.proof
        return joined([status, Span("stale" if view.evidence.stale and not is_proof_to_come else "", "warning")])

    def brief(self) -> Spans:
        return tuple(span for span in self.summary()[-1:] if span != STATUS["answered"])

    def rows(self, width: int) -> list[Row]:
        """Return the verdict, the findings, the tests and examples, the checks and the notes, in that order."""
        view = self.ctx.view
        evidence = view.evidence
        rows = [] if view.running else self._opening(width)
        rows += [_finding_row(finding, width) for finding in _findings_without_own_row(evidence)]
        rows += self._headed_rows(width)
        rows += [_check_row(check, evidence.stale, view.progress.get(check.name)) for check in evidence.checks]
        for known in view.known_checks:
            is_dropped = not known.command
            if is_dropped or not evidence.checks:
                rows.append(_known_row(known, width))
        rows += _side_rows(evidence, width)
        if self.shows_cursor:  # at rest they would take the other panels' room
            rows += tested_rows(evidence.proof, ["passing"], width)
        return rows

    def _headed_rows(self, width: int) -> list[Row]:
        """Return the tests and the examples under their headings, and then the heading of the checks."""
        view = self.ctx.view
        evidence = view.evidence
        rows = tested_rows(evidence.proof, _ALARMING, width)
        rows += example_rows(view.examples, evidence.findings, width)
        rows += tested_rows(evidence.proof, _NOTABLE, width)
        if rows and (evidence.checks or view.known_checks):
            rows.append(Row([line(Span("Checks", "muted italic"))]))
        return rows

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Return whether an action applies to the row under the cursor."""
        match action:
            case "waive":
                return bool(self._waivable())
            case "make_test":
                return isinstance(self.chosen, Example)
            case "make_example":
                return bool(self.chosen_command)
            case "edit" | "drop":
                return bool(self.chosen_check and self.chosen_check.command)
            case "restore":
                return self._is_chosen_check_changed()
            case "open":
                return bool(self.chosen or self.chosen_screenshot) or self.cursor == _UNMEASURED_ROW
        return True

    def _is_chosen_check_changed(self) -> bool:
        changed = {known.name for known in self.ctx.view.known_checks if known.is_changed}
        return self.chosen_check is not None and self.chosen_check.name in changed

    async def action_open(self) -> None:
        from sisyphus_tui.app.commands.documents import show_evidence, show_unmeasured
        from sisyphus_tui.app.commands.examples import show_example
        from sisyphus_tui.app.commands.screenshots import open_screenshot

        chosen = self.chosen
        if isinstance(chosen, Example | DroppedExample):
            self.ctx.start(lambda: show_example(self.ctx, chosen))
        elif chosen:
            self.ctx.start(lambda: show_evidence(self.ctx, chosen))
        elif screenshot := self.chosen_screenshot:
            self.ctx.start(lambda: open_screenshot(self.ctx, screenshot))
        elif proof := self.ctx.view.evidence.proof:
            self.ctx.start(lambda: show_unmeasured(self.ctx, proof.not_measured))

    def action_make_test(self) -> None:
        from sisyphus_tui.app.commands.examples import ask_for_test

        if isinstance(example := self.chosen, Example):
            self._ask_agent(ask_for_test(example))

    def action_make_example(self) -> None:
        from sisyphus_tui.app.commands.examples import ask_for_example

        if command := self.chosen_command:
            self._ask_agent(ask_for_example(command))

    def _ask_agent(self, prompt: Prompt) -> None:
        # The focus leaves, so that a narrow screen shows the answer and a second press does not ask again.
        self.ctx.send(prompt)
        self.call_next(self.run_action, "screen.show('prompt')")

    async def action_edit(self) -> None:
        if check := self.chosen_check:
            await self._ask_command(f"The check “{check.name}”", check.name, check.command)

    async def action_add(self) -> None:
        await self._ask_command("Add a check", "", "")

    def action_drop(self) -> None:
        if check := self.chosen_check:
            self.ctx.send(SetCheck("", check.name))

    def action_restore(self) -> None:
        if check := self.chosen_check:
            self.ctx.send(SetCheck(None, check.name))

    async def _ask_command(self, title: str, name: str, command: str) -> None:
        from sisyphus_tui.app.dialogs.form import Field, Form

        intro = "A shell command that fails when the project is broken. It is kept outside the repository."
        form = Form(title, Field(value=command, placeholder="make test"), intro=intro)
        await self.ctx.ask(
            form, lambda texts: self.ctx.send(SetCheck(texts[0], name)) if texts[0] not in ("", command) else None
        )

    def action_waive(self) -> None:
        if id := self._waivable():
            self.ctx.send(Waive(id))

    def _waivable(self) -> str:
        chosen, proof = self.chosen, self.ctx.view.evidence.proof
        if isinstance(chosen, Example):
            chosen = finding_of(chosen, self.ctx.view.evidence.findings)
        if isinstance(chosen, Finding):
            return chosen.id if chosen.is_open else ""
        if isinstance(chosen, ProvedTest):
            return chosen.name if proof and chosen.effect == "still-failing" and chosen.name not in proof.waived else ""
        return chosen.name if isinstance(chosen, Check) and chosen.already_failing and not chosen.waived else ""

    def _verdict(self) -> tuple[Status, str]:
        """The turn's; after a mere answer, that of the change which is still open."""
        view = self.ctx.view
        ended, proof = view.ended, view.evidence.proof
        if proof and (not ended or (ended.status == "answered" and proof.status not in GREEN)):
            return proof.status, proof.reason
        return (ended.status, ended.reason) if ended else ("answered", "")

    def _opening(self, width: int) -> list[Row]:
        evidence, (status, reason) = self.ctx.view.evidence, self._verdict()
        lines = wrapped(f"{status}: {reason}", width, STATUS[status].tone, most=4) if reason else []
        if evidence.stale:
            lines.append(line(Span("Files changed since these ran.  ", "warning"), *self.offer("work.check").spans))
        elif reason and (advice := _advice(status, evidence)):
            lines += wrapped(advice, width, "muted", most=2)
        return [Row(lines)] if lines else []


def _tried_key(command: str) -> str:
    return f"tried {command}"


def _id(item: Item | KnownCheck) -> str:
    if isinstance(item, Example | DroppedExample):
        return example_key(item)
    if isinstance(item, ProvedTest):
        return tested_key(item)
    return item.id if isinstance(item, Finding) else f"{type(item).__name__} {item.name}"


def _advice(status: Status, evidence: Evidence) -> str:
    """Return a sentence on what the user can do about a verdict that is not green."""
    if status not in ("failed", "improved", "unverified"):
        return ""
    if not evidence.checks and not evidence.findings:
        return "Add a check with /check COMMAND."
    open_kinds = {finding.kind for finding in evidence.findings if finding.is_open}
    if open_kinds == {"unproved"}:
        return "Ask for a test that fails without the fix, or waive the finding."
    if open_kinds == {"unmet"}:
        return "Ask the agent to mend it, or waive an example that misreads your request."
    if open_kinds - {"broken"}:
        return "Ask the agent to mend it, or waive a finding that you accept."
    if any(check.already_failing and not check.waived for check in evidence.checks):
        return "Waive the old failures, one by one or on the check's row, or ask for a fix."
    return "Open a row for its output, then ask the agent to mend it or undo the turn."


def _notes(evidence: Evidence) -> list[str]:
    if not (proof := evidence.proof):
        return list(evidence.flags)
    missed = [f"No test ran {one.path}:{', '.join(map(str, one.missed[:12]))}" for one in proof.coverage if one.missed]
    return [*filter(None, [proof.review]), *notes_of(proof), *missed[:10], *evidence.flags]


def _side_rows(evidence: Evidence, width: int) -> list[Row]:
    """Return the rows of what has no part in the verdict."""
    rows = [_note_row(note, evidence.proof, width) for note in _notes(evidence)]
    if evidence.claimed:
        rows.append(Row([line(Span("The agent also tried", "muted italic"))]))
        rows += [Row([line(Span(f"$ {command}", "muted"))], _tried_key(command)) for command in evidence.claimed]
    return rows


def _note_row(note: str, proof: Proof | None, width: int) -> Row:
    lines = wrapped(note, width, "muted", (Span("· ", "muted"),), 3)
    if proof and note == unmeasured_note(proof.not_measured):
        return Row(lines, _UNMEASURED_ROW)
    return Row(lines)


def _findings_without_own_row(evidence: Evidence) -> list[Finding]:
    """Return the findings but for broken tests and unmet examples, which have rows of their own with their output."""
    of_examples = {example.finding for example in evidence.proof.examples} if evidence.proof else set()
    return [finding for finding in evidence.findings if finding.kind != "broken" and finding.id not in of_examples]


def _check_row(check: Check, stale: bool, progress: CheckProgress | None) -> Row:
    """Return a check's row: its state and time, and while it runs, its latest output."""
    mark, tone = STATES[check.state]
    if stale or check.waived:
        tone = "muted"
    if check.state == "running" and progress:
        state = f"running {progress.stage}".strip()
        detail = progress.test or check.command
        seconds = progress.seconds
        output = progress.output.splitlines()[-_LIVE_LINES:]
    else:
        state, detail = _state_and_detail(check)
        seconds = check.seconds
        output = []
    spans = Span(f"{mark} ", tone), Span(check.name, "bold"), Span(f" {state}", tone), Span(f"  {detail}", "muted")
    took = f"{seconds:.1f}s" if seconds < 10 else duration(seconds)
    head = line(*spans, right=[Span(took if seconds else "", "muted")])
    return Row([head, *(line(Span("  │ ", "faint"), Span(text, "muted")) for text in output)], _id(check))


def _state_and_detail(check: Check) -> tuple[str, str]:
    """Return a check's state in words, and what stands after it. A summary such as "3 passed" serves as the state."""
    if check.waived:
        state = "waived"
    elif check.already_failing:
        state = "already failing"
    else:
        state = check.state.replace("-", " ")
    if state in check.summary:
        return check.summary, check.command
    return state, check.summary or check.command


def _known_row(check: KnownCheck, width: int) -> Row:
    place = "" if check.folder == "." else f"in {check.folder}, "
    head = line(
        Span("○ " if check.command else "⊘ ", "muted"),
        Span(check.name, "bold" if check.command else "muted"),
        f"  {check.command}",
    )
    return Row([head, *wrapped(place + check.reason, width, "muted", (Span("  "),), 2)], _id(check))


def _finding_row(finding: Finding, width: int) -> Row:
    lines = [line(finding_mark(finding), "  ", finding.place)]
    lines += wrapped(finding.text, width, "" if finding.is_open else "muted", (Span("  "),), 3)
    if finding.excused:
        lines += wrapped(f"You wrote: “{finding.quote}”", width, "muted italic", (Span("  "),), 2)
    return Row(lines, _id(finding))
