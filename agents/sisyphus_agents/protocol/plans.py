"""A plan as Markdown, for models and people alike."""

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
        "Before this step, that check ": step.trial,
        "Lane: ": step.lane,
        "The user's comment: ": step.comment,
    }
    lines = [f"- [{'x' if step.done else ' '}] {step.id}. {step.title}"]
    return "\n".join(lines + [f"  - {name}{value}".replace("\n", "\n    ") for name, value in facts.items() if value])
