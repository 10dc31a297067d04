"""Carrying out an approved plan: a step is done when the program has seen its check pass."""

from typing import Any

from msgspec.structs import replace

from sisyphus_agents.checks.spec import CheckSpec
from sisyphus_agents.config.schema import CheckSetting
from sisyphus_agents.loop import wording
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.orchestration.evidence import EvidenceGate
from sisyphus_agents.orchestration.plans import Plans
from sisyphus_agents.orchestration.rounds import Rounds
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.plans import step_text
from sisyphus_agents.protocol.records import Evidence, Step
from sisyphus_agents.protocol.text import headline


class Steps:
    def __init__(self, runtime: Runtime, plans: Plans, evidence: EvidenceGate, rounds: Rounds) -> None:
        self._runtime, self._plans, self._evidence = runtime, plans, evidence
        self._rounds = rounds

    def brief(self, id: str) -> str:
        """What the lane that takes a step is told of the plan."""
        step, plan = self._ready(id), self._plans.plan
        notes = f"\n\nNotes from the user and from earlier steps:\n{wording.bullets(plan.notes)}" if plan.notes else ""
        about = f"You carry out one step of “{plan.title}”. Other lanes take the rest. {plan.summary}".strip()
        return f"{about}\n{step_text(step)}{notes}"

    def assign(self, id: str, lane: str) -> None:
        self._change(id, lane=lane)

    def send_back(self, lane: str) -> None:
        """Counts one more try for a lane that has finished with its step still open. Raises Refusal past the cap."""
        state = self._runtime.state
        step = next((one for one in (state.plan.open_steps if state.plan else ()) if one.lane == lane), None)
        if step and state.lanes[lane].state != "interrupted" and not self._rounds.take("step", lane):
            raise Refusal(
                f"Refused: step {step.id} has gone back to {lane} {self._rounds.taken('step', lane)} times. "
                "Leave it open, finish the steps that do not depend on it, and tell the user what blocks it."
            )

    async def complete(self, id: str, note: str) -> str:
        """Mark a step as done once its check has passed, and say what is left. Raises Refusal."""
        runtime = self._runtime
        step = self._ready(id)
        if lock := runtime.rights.lock(runtime.top, through_lane=True):
            raise Refusal(f"Refused. {lock.advice}")
        lane = runtime.state.lanes.get(step.lane)
        if lane and lane.live:
            raise Refusal(f"Refused: {step.lane} is still working on step {id}. Wait for its end.")
        sentences = [f"Step {id} is done."]
        if step.check:
            sentences.append(await self._pass_check(step))
            self._ready(id)  # the user may have changed the plan meanwhile
        self._change(id, done=True)
        plan = self._plans.plan
        notes = (*plan.notes, f"Step {id}: {note}") if note else plan.notes
        self._plans.update(notes=notes, stage="approved" if plan.open_steps else "done")
        return " ".join([*sentences, self._what_is_left()])

    async def _pass_check(self, step: Step) -> str:
        """Run a step's check, and return a sentence on its passing. Raises Refusal, with advice, if it fails."""
        top = self._runtime.top
        timeout = CheckSetting.model_fields["timeout"].default
        check = await self._evidence.run_one(CheckSpec(f"step {step.id}", step.check, top.cwd, timeout, "configured"))
        if check.state == "passed":
            return f"Its check passed ({check.summary})." if check.summary else "Its check passed."
        who = f"Send the failure to {step.lane}" if step.lane else "Fix the cause"
        may_amend = top.spec.allows("amend_plan")
        mend = "mend it with `amend_plan`" if may_amend else "ask the user to edit the step in the plan panel"
        advice = f"{who}, then call this again. If the check itself is wrong, {mend}."
        raise Refusal(f"Step {step.id} stays open. {wording.failures_text(Evidence(), [check])}\n\n{advice}")

    def _what_is_left(self) -> str:
        open_steps = self._plans.plan.open_steps
        if not open_steps:
            return "That completes the plan; the program checks the whole when you answer."
        text = f"Open: {', '.join(step.id for step in open_steps)}."
        ready = [step.id for step in open_steps if not self._blockers(step) and not step.lane]
        return f"{text} Ready to start: {', '.join(ready)}." if ready else text

    def _ready(self, id: str) -> Step:
        plan = self._plans.plan
        if plan.stage not in ("approved", "done"):
            raise Refusal("Refused: the plan is not approved, so its steps cannot be worked on.")
        if not (step := next((step for step in plan.steps if step.id == id), None)):
            raise Refusal(
                f"The plan has no step {headline(id)}. Its ids are {', '.join(one.id for one in plan.steps)}."
            )
        if blockers := self._blockers(step):
            raise Refusal(f"Refused: step {id} depends on {', '.join(blockers)}. Call `complete_step` for that first.")
        return step

    def _blockers(self, step: Step) -> list[str]:
        return [one.id for one in self._plans.plan.open_steps if one.id in step.depends_on]

    def _change(self, id: str, **fields: Any) -> None:
        steps = self._plans.plan.steps
        self._plans.update(steps=tuple(replace(step, **fields) if step.id == id else step for step in steps))
