"""The plan loop: analysis, drafts, review, the user's decision, and steps that the program checks."""

import graphlib
from collections.abc import Callable
from typing import Any, Literal

from msgspec.structs import replace

from sisyphus_agents.loop import wording
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.orchestration.advisers import Advisers
from sisyphus_agents.orchestration.lanes import Lanes
from sisyphus_agents.orchestration.step_trials import with_trials
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.limits import PLAN_REVIEWS, PLAN_STEPS
from sisyphus_agents.protocol.plans import plan_text, step_changes, step_text, substance
from sisyphus_agents.protocol.records import MAIN, Plan, Review, Step

_SETTLE = "Settle from the code what you can; ask the user only what is theirs to decide."


class Plans:
    def __init__(self, runtime: Runtime, lanes: Lanes) -> None:
        self._runtime, self._lanes = runtime, lanes
        self._advisers = Advisers(runtime, lanes)
        self.on_change: Callable[[Plan], None] = lambda plan: None
        self._uncounted_reviews = 0
        self._waiting: Plan | None = None  # what a `submit_plan` call is waiting for the user to decide
        self._submitted: tuple[Step, ...] | None = None  # the steps as the planner knows them
        self._decision = ""

    @property
    def plan(self) -> Plan:
        if not self._runtime.state.plan:
            raise Refusal("There is no plan. Make one with `submit_plan` if the work needs it.")
        return self._runtime.state.plan

    def update(self, **fields: Any) -> None:
        self._publish(replace(self.plan, **fields))

    def require_planner(self, tool: str = "submit_plan") -> None:
        self._runtime.require_own_loop("work with a plan of ours")
        spec = self._runtime.top.spec
        if tool not in self._runtime.tools_of(spec, as_lane=False):
            raise Refusal(f"The {spec.name} preset cannot do that with a plan. Start a session with another preset.")

    def set_mode(self, on: bool) -> None:
        """The user's own way into and out of plan mode."""
        plan = self._runtime.state.plan
        if on == bool(plan and plan.locks):
            return
        if on:
            self.require_planner()
            if plan and plan.open_steps:
                raise Refusal("An approved plan still has open steps. Finish it, or reject it in the plan panel.")
            self.lock("")
        else:
            self._decision = "The user has left plan mode without approving the plan. Ask what they want instead."
            if self._runtime.state.in_turn and self.plan.steps:
                self._runtime.rights.plan_rejected()
            self.update(stage="rejected")
        first_calls = "`declare_intent` and then `start_plan`" if self._runtime.top.spec.intent_gate else "`start_plan`"
        news = f"on: changes are locked. Begin with {first_calls}." if on else "off."
        self._runtime.tell_setting("The user turned plan mode", news)

    def lock(self, request: str) -> None:
        """Enters plan mode. Planning that is under way goes on, with the reviews that it has used."""
        if (plan := self._runtime.state.plan) and (plan.locks or plan.open_steps):
            if plan.open_steps:  # it is kept as the draft, so that planning again is no way to be rid of its steps
                self._uncounted_reviews = len(plan.reviews)
            self.update(stage="drafting", request=request or plan.request)
        else:
            self._uncounted_reviews = 0
            # Revisions count on through the session, so that an approval can never fit another plan.
            revision = plan.revision if plan else 0
            self._publish(Plan("drafting", request, self._runtime.top.spec.reviews_plans, revision=revision))

    async def start(self, request: str) -> str:
        self.lock(request)
        next_move = "Changes are locked until the user approves a plan. Read what you need, then call `submit_plan`."
        if not self.plan.reviewed:
            return next_move
        self.update(stage="analysing")
        try:
            analysis = await self._advisers.analyse(f"## The request\n{request}{self._words()}")
            self.update(analysis=analysis.report)
        finally:
            self.settle()
        return f"{analysis.notice}\n\n{next_move} {_SETTLE}"

    async def submit(self, title: str, summary: str, steps: tuple[Step, ...]) -> str:
        """Take a new draft through its review to the user's decision, and return what the planner is to do next."""
        check_steps(steps)
        self.lock("")
        old = self.plan
        work_began = any(step.done or step.lane for step in old.steps)
        steps = await with_trials(self._runtime, _with_progress(steps, old.steps), () if work_began else old.steps)
        if not self.plan.locks:
            return "The user has left plan mode."
        self.update(stage="drafting", revision=old.revision + 1, title=title, summary=summary, steps=steps)
        self._submitted = steps
        review_text = ""
        if not _has_passed(self.plan) and self._reviews_left():
            review = await self._review(old)
            verdict = review.verdict or "gave no verdict"
            review_text = f"Momus: {verdict}.\n{wording.findings_text(review.findings)}".strip()
            if obstacle := self._why_it_goes_back(review):
                return f"{review_text}\n\n{obstacle}"
        if not _has_passed(self.plan):
            review_text += "\n\nThe reviews are used up, so the user decides with the open findings in view."
        return f"{await self._await_user()}\n\n{review_text}".strip()

    def _why_it_goes_back(self, review: Review) -> str:
        """Tell the planner why a reviewed draft does not go to the user. Return nothing if it does."""
        if self.plan.stage != "drafting" or not self.plan.steps:
            return "The user has left plan mode."
        if review.verdict == "PASS-WITH-FIXES":
            return "Make these fixes and call `submit_plan` again. That revision goes to the user."
        if review.verdict != "PASS" and self._reviews_left():
            return f"Revise the plan and call `submit_plan` again. Reviews left: {self._reviews_left()}."
        return ""

    def decide(self, revision: int, decision: Literal["approve", "reject", "revise"], comment: str) -> str | None:
        """Carry out the user's decision. Return what the planner must be told, or None if its waiting call will."""
        plan = self._current(revision)
        gives_it_up = decision == "reject" and (plan.locks or plan.open_steps)  # which is possible at any stage
        if plan.stage != "awaiting" and not gives_it_up:
            raise Refusal("The plan is not waiting for a decision.")
        as_message = not self._waiting and decision != "reject"
        self._runtime.emit(ev.PlanDecided(revision, decision, comment, as_message))
        if decision == "approve":
            said = [self._approve(plan, comment), self._unseen_by_planner(plan)]
        elif decision == "reject":
            self._runtime.rights.plan_rejected()
            self.update(stage="rejected")
            said = ["The user rejected the plan. Change nothing. Ask briefly what they want instead."]
        else:
            if self._runtime.top.spec.hands_over:  # planning is its whole job, so a request renews the reviews
                self._uncounted_reviews = len(plan.reviews)
            self.update(stage="drafting")
            said = [
                "The user sent the plan back. Revise it and call `submit_plan` again.",
                self._unseen_by_planner(plan),
            ]
        self._decision = "\n\n".join(filter(None, [_comments(plan, comment), *said]))
        return None if self._waiting else self._decision

    def _approve(self, plan: Plan, comment: str) -> str:
        """Unlock changes, and return what the planner is told of that."""
        when = " in advance" if self._runtime.options.approve_plan else ""
        news = f"The user approved the plan{when}. {self._how_to_go_on()}"
        notes = (*plan.notes, f"The user, on approving the plan: {comment}") if comment else plan.notes
        self.update(stage="approved", notes=notes)
        self._runtime.rights.plan_approved()
        return news

    def _unseen_by_planner(self, plan: Plan) -> str:
        """Return the user's edits to the submitted steps, or the whole plan if it was submitted before a restart."""
        if not self._submitted:
            return plan_text(plan)
        edits = step_changes(self._submitted, plan.steps)
        return f"The user edited it.\n\n{edits}" if edits else ""

    def approve_as_told(self) -> str | None:
        """Under `--approve-plan`, approves a waiting plan that has passed. Gives what `decide` gives."""
        plan = self._runtime.state.plan
        if self._runtime.options.approve_plan and plan and plan.stage == "awaiting" and _has_passed(plan):
            return self.decide(plan.revision, "approve", "")
        return None

    def edit(self, revision: int, steps: tuple[Step, ...]) -> None:
        plan = self._current(revision)
        if plan.stage not in ("awaiting", "approved"):
            raise Refusal("A plan can be edited once it waits for your decision.")
        steps = _as_edited(plan.steps, steps)
        check_steps(steps)
        changed = list(map(substance, steps)) != list(map(substance, plan.steps))
        finished = plan.stage == "approved" and all(step.done for step in steps)
        self.update(steps=steps, revision=plan.revision + changed, stage="done" if finished else plan.stage)
        if plan.stage == "approved":
            self._pass_on_edit(plan, steps)

    def _pass_on_edit(self, before: Plan, steps: tuple[Step, ...]) -> None:
        """Tell the top agent what the user changed in an approved plan, and a lane what was said of its step."""
        earlier = {step.id: step.comment for step in before.steps}
        commented = tuple(step for step in steps if step.comment != earlier.get(step.id, ""))
        news = [_comments(replace(before, steps=commented), ""), step_changes(before.steps, steps)]
        if any(news):
            self._runtime.tell(MAIN, "context", "\n\n".join(filter(None, ["The user edited the plan.", *news])))
        for step in commented:
            if step.comment and step.lane in self._lanes.running():
                self._lanes.message(step.lane, "user", f"On your step: {step.comment}")

    def settle(self, turn_ends: bool = False) -> None:
        """Leaves no plan in a stage that nobody is working on."""
        if (plan := self._runtime.state.plan) and plan.stage in ("analysing", "reviewing"):
            self.update(stage="drafting")
        elif turn_ends and plan and plan.stage == "drafting" and plan.steps:
            self.update(stage="awaiting")

    def _publish(self, plan: Plan) -> None:
        self._runtime.emit(ev.PlanChanged(plan))
        self._runtime.rights.publish()
        self.on_change(plan)

    def _current(self, revision: int) -> Plan:
        if self.plan.revision != revision:
            raise Refusal("The plan has changed since. Look at the new revision first.")
        return self.plan

    def _reviews_left(self) -> int:
        return max(0, PLAN_REVIEWS - len(self.plan.reviews) + self._uncounted_reviews)

    def _words(self) -> str:
        words = "\n\n".join(self._runtime.state.threads[MAIN].requests[-3:])
        return f"\n\n## The user's own words\n{words}" if words else ""

    def _how_to_go_on(self) -> str:
        if self._runtime.top.spec.hands_over:
            return "Your part is done: tell them that /start-work carries it out."
        return "Carry it out now, independent steps together, and call `complete_step` as each is done."

    async def _review(self, before: Plan) -> Review:
        plan = self.plan
        brief = f"## The request\n{plan.request or plan.title}{self._words()}\n\n## The plan\n{plan_text(plan)}"
        if plan.analysis:
            brief += f"\n\n## What the analyst found before the plan was drafted\n{plan.analysis}"
        if plan.reviews and plan.reviews[-1].findings:
            brief += f"\n\n## Findings on the previous revision\n{wording.findings_text(plan.reviews[-1].findings)}"
        now = {substance(step) for step in plan.steps}
        if gone := [step_text(step) for step in before.steps if substance(step) not in now]:
            brief += "\n\n## Steps that were changed or dropped, as they were\n" + "\n".join(gone)
        self.update(stage="reviewing")
        try:
            review = await self._advisers.review(plan, brief)
            self.update(reviews=(*self.plan.reviews, review))
        finally:
            self.settle()
        return review

    async def _await_user(self) -> str:
        runtime, thread = self._runtime, self._runtime.state.threads[MAIN]
        self.update(stage="awaiting")
        self._waiting, self._decision = self.plan, ""
        try:
            self.approve_as_told()
            await runtime.journal.until(
                lambda: self.plan.stage != "awaiting" or thread.is_addressed or runtime.asker.nobody_answers
            )
        finally:
            self._waiting = None
        if self.plan.stage != "awaiting":
            return self._decision
        if thread.is_addressed:
            return "The user wrote instead of deciding; their message follows. The plan still awaits their approval."
        return "The plan awaits approval, and no user is present. Change nothing: end with a short summary of it."


def check_steps(steps: tuple[Step, ...]) -> None:
    """Raise Refusal unless the steps are few enough, have distinct ids, and depend on each other soundly."""
    ids = [step.id for step in steps]
    if not 0 < len(steps) <= PLAN_STEPS:
        raise Refusal(f"A plan has from 1 to {PLAN_STEPS} steps, and this has {len(steps)}.")
    if twice := sorted({id for id in ids if ids.count(id) > 1}):
        raise Refusal(f"Step ids must differ, but {', '.join(twice)} is used twice.")
    for step in steps:
        if unknown := [id for id in step.depends_on if id not in ids]:
            raise Refusal(
                f"Step {step.id} depends on the unknown step {', '.join(unknown)}. The ids are {', '.join(ids)}."
            )
    try:
        graphlib.TopologicalSorter({step.id: step.depends_on for step in steps}).prepare()
    except graphlib.CycleError as error:
        raise Refusal(f"The dependencies are circular: {' → '.join(error.args[1])}. Drop one of them.") from None


def _with_progress(steps: tuple[Step, ...], before: tuple[Step, ...]) -> tuple[Step, ...]:
    """A step of a new draft stays done if it is unchanged, and keeps its lane and comment if its id and title are."""
    finished = {substance(step) for step in before if step.done}
    lanes = {(step.id, step.title): step.lane for step in before}
    comments = {(step.id, step.title): step.comment for step in before}
    return tuple(
        replace(
            step,
            done=substance(step) in finished,
            lane=lanes.get((step.id, step.title), ""),
            comment=comments.get((step.id, step.title), ""),
        )
        for step in steps
    )


def _as_edited(before: tuple[Step, ...], edited: tuple[Step, ...]) -> tuple[Step, ...]:
    """Return the user's steps with what only the program may say: which are done, and what their checks gave.

    No step waits any longer for one that the user has dropped.
    """
    old_steps = {step.id: step for step in before}
    dropped = old_steps.keys() - {step.id for step in edited}
    steps = []
    for step in edited:
        old = old_steps.get(step.id)
        depends_on = tuple(id for id in step.depends_on if id not in dropped)
        trial = step.trial if old and old.check == step.check else ""
        steps.append(replace(step, depends_on=depends_on, done=bool(old and old.done), trial=trial))
    return tuple(steps)


def _has_passed(plan: Plan) -> bool:
    """Whether this revision needs no further review."""
    passes = (("PASS", plan.revision), ("PASS-WITH-FIXES", plan.revision - 1))
    return not plan.reviewed or any((last.verdict, last.revision) in passes for last in plan.reviews[-1:])


def _comments(plan: Plan, comment: str) -> str:
    """They lead what the planner reads, so that none is overlooked."""
    said = [*filter(None, [comment]), *(f"On step {step.id}: {step.comment}" for step in plan.steps if step.comment)]
    return f"The user's comments:\n{wording.bullets(said)}" if said else ""
