"""The plan on its way from Metis to approval, its steps as they get done, and the todos and goal."""

import itertools
from collections.abc import Callable
from typing import ClassVar

from msgspec.structs import replace
from textual.binding import BindingType
from textual.screen import Screen

from sisyphus_agents.protocol.commands import DecidePlan, EditPlan
from sisyphus_agents.protocol.plans import substance
from sisyphus_agents.protocol.records import MAIN, Goal, Plan, PlanDefect, Step, Todo
from sisyphus_tui.app.drawing.lines import joined, line, wrapped
from sisyphus_tui.app.drawing.rows import Row
from sisyphus_tui.app.drawing.spans import Line, Span, Spans
from sisyphus_tui.app.keys import APPROVE_PLAN, hint, key
from sisyphus_tui.app.panels.panel import Panel
from sisyphus_tui.app.panels.step_rows import WHOLE, StepsInView, finding_lines, side_by_side, step_key, step_row

VERDICTS = {
    "PASS": ("passed", "success"),
    "PASS-WITH-FIXES": ("passed with fixes", "warning"),
    "FAIL": ("failed", "error"),
    None: ("gave no verdict", "error"),
}
TODOS = {"pending": ("○ ", "muted", ""), "active": ("▶ ", "secondary", "bold"), "done": ("✓ ", "success", "muted")}
GOALS = {"active": "secondary", "paused": "muted", "blocked": "error", "complete": "success"}
STAGES = {
    "analysing": "Metis, the analyst, is looking for what the request leaves unsaid.",
    "drafting": "The plan is being written. Changes are locked until you approve it.",
    "reviewing": "Momus, the plan's reviewer, is looking for faults in this draft.",
}


class PlanPanel(Panel):
    TITLE = "Plan"
    EMPTY = "No plan yet. /plan asks for one: nothing is changed until you approve it."
    BINDINGS: ClassVar[list[BindingType]] = [
        APPROVE_PLAN,
        key("plan.reject", "n", "decide('reject')", "reject", "Reject the plan"),
        key("plan.revise", "r", "decide('revise')", "send back", "Send the plan back with comments"),
        key("plan.comment", "c", "comment", "comment", "Comment on the step"),
        key("plan.edit", "e", "edit", "edit", "Edit the step's title, details or check"),
        key("plan.add", "a", "add", "add", "Add a step after this one"),
        key("plan.drop", "d", "drop", "drop", "Drop the step"),
        key("plan.unfold", "space", "unfold", "all details", "Unfold or fold the details of every step"),
        key("plan.open", "enter", "open", "history", "Open the plan's text, its earlier drafts and its reviews"),
        key("plan.move_up", "shift+up", "shift(-1)", "move up", "Move the step up"),
        key("plan.move_down", "shift+down", "shift(1)", "move down", "Move the step down"),
        key("plan.save", "s", "save", "save", "Save the plan as Markdown"),
    ]

    _was_read = False
    _all_unfolded = False  # else only the step under the cursor is

    @property
    def plan(self) -> Plan:
        return self.ctx.view.plan or Plan("rejected")

    @property
    def is_read(self) -> bool:
        """A plan that waits and has the focus is shown in the room of all the panels."""
        held = self._was_read and self.screen.focused is None  # the terminal's window has lost the focus
        return (self.shows_cursor or held) and self.ctx.view.waiting_plan is not None

    @property
    def has_plan(self) -> bool:
        """Plan mode that was left before any draft leaves nothing to show."""
        return self.plan.stage != "rejected" or bool(self.plan.steps)

    @property
    def step(self) -> Step | None:
        return next((step for step in self.plan.steps if step_key(step) == self.cursor), None)

    def summary(self) -> Spans:
        return joined(_pipeline(self.plan), " → ") if self.has_plan else self.brief()

    def brief(self) -> Spans:
        view = self.ctx.view
        if self.has_plan:
            plan = self.plan
            return (Span("◆ approve?", "warning") if plan.stage == "awaiting" else _progress(plan),)
        todos = view.todos.get(MAIN, ())
        return (Span(f"{sum(todo.state == 'done' for todo in todos)}/{len(todos)} todos", "muted"),) if todos else ()

    def rows(self, width: int) -> list[Row]:
        """Return the plan, the goal, and the todos of the top agent and of the lanes at work."""
        view = self.ctx.view
        if self.is_read:
            return self._whole_plan(self.plan, width)
        rows = self._plan_rows(self.plan, width) if self.has_plan else []
        if view.goal:
            rows.append(_goal_row(view.goal, width))
        for agent, todos in self._current_todos().items():
            if agent != MAIN:
                rows.append(Row([line(Span(f"Todos of {view.name_of(agent)}", "muted"))]))
            elif rows:
                rows.append(Row([line(Span("Todos", "muted"))]))
            rows += [_todo_row(todo, width, f"todo {agent} {number}") for number, todo in enumerate(todos)]
        return rows

    def _current_todos(self) -> dict[str, tuple[Todo, ...]]:
        view = self.ctx.view
        at_work = {MAIN} | {id for id, lane in view.lanes.items() if lane.live}
        return {agent: todos for agent, todos in view.todos.items() if todos and agent in at_work}

    def _plan_rows(self, plan: Plan, width: int) -> list[Row]:
        """Return the plan in short: its title, where it stands, what its review found, and its steps."""
        head = wrapped(plan.title or plan.request or "Plan mode", width, "bold", most=2)
        head += self._stage_lines(plan, width)
        findings = plan.reviews[-1].findings if plan.reviews and plan.locks else ()
        head += finding_lines(_of_no_step(findings, plan), width, "", 3)
        return [Row(head), *self._step_rows(plan, findings, width)]

    def _stage_lines(self, plan: Plan, width: int) -> list[Line]:
        """Say what is happening to the plan, or what it needs from the user."""
        if plan.stage == "awaiting":
            summary = wrapped(plan.summary, width, "muted", most=2) if plan.summary else []
            return [*summary, Line(hint(self.reach(), "read it whole, and decide", "screen.show('plan')", "warning"))]
        has_begun = plan.request or plan.steps or self.ctx.view.running
        if plan.locks and not has_begun:
            return wrapped("Say what you want planned. Changes are locked until you approve a plan.", width, "muted")
        return wrapped(STAGES[plan.stage], width, "muted") if plan.stage in STAGES else []

    def _step_rows(self, plan: Plan, findings: tuple[PlanDefect, ...], width: int) -> list[Row]:
        around = StepsInView(plan.steps, self.ctx.view.lanes, findings, plan.locks, self.is_read, width)
        chosen = self.step if self.shows_cursor or self.is_read else None
        all_unfolded = self._all_unfolded and chosen is not None
        rows = [step_row(step, around, unfolded=all_unfolded or step is chosen) for step in plan.steps]
        if together := side_by_side(plan.steps):
            rows.append(Row(wrapped(together, width, "muted italic", most=WHOLE if self.is_read else 2)))
        return rows

    def _whole_plan(self, plan: Plan, width: int) -> list[Row]:
        findings = plan.reviews[-1].findings if plan.reviews else ()
        head = wrapped(plan.title or plan.request, width, "bold", most=WHOLE)
        head += wrapped(plan.summary, width, most=WHOLE) if plan.summary else []
        if plan.reviews:
            review = plan.reviews[-1]
            verdict, tone = VERDICTS[review.verdict]
            head += wrapped(f"Review of draft {review.revision} by Momus, the plan's reviewer: {verdict}.", width, tone)
        head += finding_lines(_of_no_step(findings, plan), width, "", WHOLE)
        if news := _news(self.ctx.view.earlier_plans, plan):
            head += wrapped(news, width, "accent", most=WHOLE)
        gap = Row([Line()])
        rows = [Row(head), gap, *self._step_rows(plan, findings, width)]
        ending = wrapped(
            "Nothing changes until you approve. Your comments go with your decision.",
            width,
            "muted",
        )
        return [*rows, gap, Row([*ending, Line(self.hints("plan.approve", "plan.reject", "plan.revise"))])]

    def action_move(self, rows: int) -> None:
        """While the plan is read, the cursor passes no line that has not been in view."""
        place = self.places.get(self.cursor or "")
        if not (self.is_read and place and abs(rows) == 1):
            return super().action_move(rows)
        unseen = place.stop - self.top - self.page if rows > 0 else self.top - place.start
        if unseen > 0:
            return self.scroll_lines(rows * min(unseen, max(1, self.page // 2)))
        return super().action_move(rows)

    def action_page(self, pages: int) -> None:
        if not self.is_read:
            return super().action_page(pages)
        if not self._all_unfolded:  # whoever pages is reading, and must miss nothing
            self._all_unfolded = True
            self.refill()
        self.scroll_lines(pages * max(1, self.page - 2))
        in_view = [
            key for key, place in self.places.items() if place.stop > self.top and place.start < self.top + self.page
        ]
        if in_view and self.cursor not in in_view:
            self.cursor = in_view[0 if pages > 0 else -1]
        return self.redraw()

    def refill(self) -> None:
        if self.is_read and not self._was_read:  # from its start, however long its summary is
            self.top, self.wheeled, self.cursor = 0, True, None
            self._all_unfolded = False
        self._was_read, before = self.is_read, self.cursor
        super().refill()
        if self.cursor != before:  # the step under it shows its details
            super().refill()

    def select(self, key: str | None) -> None:
        super().select(key)
        # A key that is held down comes again before the next frame, and must find this step unfolded and in view.
        self.refill()
        self.settle_view(self.page)
        self.ctx.frames.mark({"plan"})

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("comment", "edit", "add", "drop", "shift"):
            return self.plan.stage in ("awaiting", "approved") and self.step is not None
        if action == "unfold":
            return self.step is not None
        if action in ("open", "save"):
            return bool(self.plan.steps or self.plan.analysis)
        if action == "decide":
            under_way = self.plan.stage not in ("done", "rejected")
            return self.plan.stage == "awaiting" or (under_way and parameters == ("reject",))
        return True

    async def action_open(self) -> None:
        from sisyphus_tui.app.commands.documents import show_plan

        self.ctx.start(lambda: show_plan(self.ctx))

    def action_save(self) -> None:
        from sisyphus_tui.app.commands.documents import save_plan

        self.ctx.start(lambda: save_plan(self.ctx))

    async def action_decide(self, decision: str) -> None:
        revision = self.plan.revision
        if decision == "revise":
            from sisyphus_tui.app.dialogs.form import Field, Form

            intro = "Your comments on the steps go with it."
            form = Form("Send the plan back", Field(placeholder="What should change?"), intro=intro)
            await self.ctx.ask(form, lambda texts: self.ctx.send(DecidePlan(revision, "revise", texts[0])))
        else:
            self.ctx.send(DecidePlan(revision, "approve" if decision == "approve" else "reject"))
            await self.run_action("screen.show('prompt')")  # what is typed next must not drop steps or reject it

    async def action_comment(self) -> None:
        from sisyphus_tui.app.dialogs.form import Field, Form

        if step := self.step:
            change = self._changer(step)
            form = Form(f"Comment on step {step.id}", Field(value=step.comment), intro=step.title)
            await self.ctx.ask(form, lambda texts: change(replace(step, comment=texts[0])))

    def action_unfold(self) -> None:
        self._all_unfolded = not self._all_unfolded
        self.ctx.frames.mark({"plan"})

    async def action_add(self) -> None:
        plan, earlier = self.plan, self.step

        def add(texts: list[str]) -> None:
            title, details, check = texts
            if not title:
                self.ctx.tell("No step was added, since it had no title.", "warning")
            elif earlier:
                step = Step(_free_id(plan.steps), title, details, depends_on=(earlier.id,), check=check)
                place = plan.steps.index(earlier) + 1
                self.ctx.send(EditPlan(plan.revision, (*plan.steps[:place], step, *plan.steps[place:])))

        if earlier:
            await self.ctx.ask(_step_form(f"Add a step after step {earlier.id}", Step("", "")), add)

    async def action_edit(self) -> None:
        if step := self.step:
            change = self._changer(step)
            form = _step_form(f"Edit step {step.id}", step)
            await self.ctx.ask(
                form,
                lambda texts: change(replace(step, title=texts[0] or step.title, details=texts[1], check=texts[2])),
            )

    def action_drop(self) -> None:
        if step := self.step:
            self.ctx.send(EditPlan(self.plan.revision, without(self.plan.steps, step)))

    def action_shift(self, by: int) -> None:
        steps = list(self.plan.steps)
        if self.step and 0 <= (place := steps.index(self.step) + by) < len(steps):
            steps.insert(place, steps.pop(place - by))
            self.ctx.send(EditPlan(self.plan.revision, tuple(steps)))

    def _changer(self, old: Step) -> Callable[[Step], None]:
        """Bound to the revision in view now, which may be gone by the time that the form closes."""
        plan = self.plan
        return lambda new: self.ctx.send(EditPlan(plan.revision, tuple(new if s is old else s for s in plan.steps)))


def _step_form(title: str, step: Step) -> Screen[list[str] | None]:
    from sisyphus_tui.app.dialogs.form import Field, Form

    check = Field("Check", step.check, "A command that must pass before the step is done")
    return Form(title, Field("Title", step.title), Field("Details", step.details), check)


def _free_id(steps: tuple[Step, ...]) -> str:
    taken = {step.id for step in steps}
    return next(str(number) for number in itertools.count(len(steps) + 1) if str(number) not in taken)


def without(steps: tuple[Step, ...], dropped: Step) -> tuple[Step, ...]:
    """What waited for the dropped step now waits for what that one waited for."""

    def needs(step: Step) -> tuple[str, ...]:
        ids = (id for one in step.depends_on for id in (dropped.depends_on if one == dropped.id else (one,)))
        return tuple(dict.fromkeys(ids))

    return tuple(replace(step, depends_on=needs(step)) for step in steps if step.id != dropped.id)


def _of_no_step(findings: tuple[PlanDefect, ...], plan: Plan) -> list[PlanDefect]:
    ids = {step.id for step in plan.steps}
    return [finding for finding in findings if finding.step not in ids]


def _news(earlier: list[Plan], plan: Plan) -> str:
    """Say which steps differ from the draft before, so that the others need no second reading."""
    if not earlier:
        return ""
    old = {step.id: substance(step) for step in earlier[-1].steps}
    new = {step.id: substance(step) for step in plan.steps}
    phrases = [
        _naming_steps("changed", [id for id in new if id in old and old[id] != new[id]]),
        _naming_steps("added", [id for id in new if id not in old]),
        _naming_steps("dropped", [id for id in old if id not in new]),
    ]
    differences = "; ".join(filter(None, phrases)) or "no step changed"
    return f"Since draft {earlier[-1].revision}: {differences}."


def _naming_steps(verb: str, ids: list[str]) -> str:
    noun = "steps" if len(ids) > 1 else "step"
    return f"{verb} {noun} {', '.join(ids)}" if ids else ""


def _progress(plan: Plan) -> Span:
    if plan.stage in ("approved", "done"):
        done = sum(step.done for step in plan.steps)
        return Span(f"{done}/{len(plan.steps)} done", "success" if plan.stage == "done" else "secondary")
    return Span(plan.stage, "secondary" if plan.locks else "muted")


def _pipeline(plan: Plan) -> list[Span]:
    if plan.stage == "analysing":
        return [Span("analysing the request …", "secondary")]
    stages = [Span("analysed", "muted")] if plan.analysis and plan.locks else []
    if plan.revision:
        stages.append(Span(f"draft {plan.revision}", "muted"))
    if plan.stage == "reviewing":
        return [*stages, Span("in review …", "secondary")]
    if plan.reviews:
        review = plan.reviews[-1]
        earlier = "" if review.revision == plan.revision else f" of {review.revision}"
        verdict, tone = VERDICTS[review.verdict]
        stages.append(Span(f"review{earlier} {verdict}", tone))
    return stages if plan.stage == "awaiting" else [*stages, _progress(plan)]


def _goal_row(goal: Goal, width: int) -> Row:
    lines = wrapped(goal.objective, width, "", (Span("Goal ", "muted"), Span(f"{goal.state}  ", GOALS[goal.state])), 3)
    return Row(lines + (wrapped(goal.note, width, "muted", (Span("     "),), 2) if goal.note else []), "goal")


def _todo_row(todo: Todo, width: int, key: str) -> Row:
    mark, mark_tone, tone = TODOS[todo.state]
    return Row(wrapped(todo.text, width, tone, (Span(mark, mark_tone),), most=2), key)
