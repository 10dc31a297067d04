"""A plan as Markdown, for models and people alike."""

from collections.abc import Sequence

from msgspec.structs import replace

from sisyphus_agents.protocol.records import Plan, Step

DECISIONS = {"approve": "Approved the plan", "reject": "Rejected the plan", "revise": "Sent the plan back"}


def plan_text(plan: Plan) -> str:
    parts = [f"# {plan.title}", plan.summary, "\n".join(step_text(step) for step in plan.steps)]
    if plan.notes:
        parts.append("Notepad:\n" + "\n".join(f"- {note}" for note in plan.notes))
    return "\n\n".join(filter(None, parts))


def step_text(step: Step) -> str:
    facts = {
        "": step.details,
        "Files: ": ", ".join(step.files),
        "After: ": ", ".join(step.depends_on),
        "Category: ": step.category,
        "Check: ": step.check and f"`{step.check}`",
        "Before this step, that check ": "" if step.done else step.trial,
        "Lane: ": step.lane,
        "The user's comment: ": step.comment,
    }
    lines = [f"- [{'x' if step.done else ' '}] {step.id}. {step.title}"]
    return "\n".join(lines + [f"  - {name}{value}".replace("\n", "\n    ") for name, value in facts.items() if value])


def step_changes(before: Sequence[Step], after: Sequence[Step], *, with_old: bool = False) -> str:
    """Describe the steps that were changed, added, dropped or moved. `with_old` also quotes what they were."""
    old = {step.id: step for step in before}
    new = {step.id: step for step in after}
    parts = []
    old_forms = []
    for step in after:
        if step.id not in old:
            parts.append(f"Added:\n{step_text(step)}")
        elif substance(step) != substance(old[step.id]):
            parts.append(f"Changed:\n{step_text(step)}")
            old_forms.append(f"It was:\n{step_text(old[step.id])}")
    if with_old:
        parts += old_forms
    for step in before:
        if step.id not in new:
            parts.append(f"Dropped: step {step.id}. {step.title if with_old else ''}".strip())
    if [id for id in new if id in old] != [id for id in old if id in new]:
        parts.append(f"The order is now {', '.join(new)}.")
    return "\n\n".join(parts)


def substance(step: Step) -> Step:
    return replace(step, done=False, lane="", comment="", trial="")
