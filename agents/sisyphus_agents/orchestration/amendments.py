"""Changes to single steps of an approved plan, of which the user approves the difference."""

from collections.abc import Sequence

from msgspec.structs import replace

from sisyphus_agents.loop.gate import denial
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.orchestration.plans import Plans, check_steps
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.plans import step_changes
from sisyphus_agents.protocol.records import MAIN, Step
from sisyphus_agents.protocol.text import headline


async def amend(
    runtime: Runtime, plans: Plans, given: Sequence[Step], drop: Sequence[str], reason: str, call_id: str
) -> str:
    plan = plans.plan
    if plan.stage not in ("approved", "done"):
        raise Refusal("Refused: only an approved plan is amended. Send a draft whole, with `submit_plan`.")
    if runtime.asker.nobody_answers:
        raise Refusal("No user is present to approve a change. Send the corrected plan whole, with `submit_plan`.")
    steps = _amended(plan.steps, given, drop)
    check_steps(steps)
    if not (difference := step_changes(plan.steps, steps, with_old=True)):
        raise Refusal("That changes no step.")
    title = f"Change the approved plan: {headline(reason, 200)}"
    answer = await runtime.asker.ask(ev.Asked(0, MAIN, "permission", title, difference, call_id=call_id))
    if not answer.granted:
        raise Refusal(denial("a change to the plan", answer))
    if (plans.plan.revision, plans.plan.stage) != (plan.revision, plan.stage):
        raise Refusal("The user has changed the plan meanwhile. Look at their change first.")
    finished = all(step.done for step in steps)
    plans.update(steps=steps, revision=plan.revision + 1, stage="done" if finished else "approved")
    said = f"The user said: {answer.text} " if answer.text else ""
    return f"{said}The change is approved. Tell any lane that it concerns."


def _amended(before: Sequence[Step], given: Sequence[Step], drop: Sequence[str]) -> tuple[Step, ...]:
    """A given step replaces the one of its id, whose lane and comment it keeps, or else goes at the end."""
    old_steps = {step.id: step for step in before}
    if unknown := [id for id in drop if id not in old_steps]:
        raise Refusal(f"The plan has no step {headline(', '.join(unknown))}. Its ids are {', '.join(old_steps)}.")
    steps = dict(old_steps)
    for step in given:
        old = old_steps.get(step.id)
        steps[step.id] = replace(step, lane=old.lane, comment=old.comment) if old else step
    kept = [step for step in steps.values() if step.id not in drop]
    return tuple(replace(step, depends_on=tuple(id for id in step.depends_on if id not in drop)) for step in kept)
