"""Plans, todos and evidence as Markdown, the same for models, exports and saved plans."""

from collections.abc import Iterable

from sisyphus_agents.protocol.records import Evidence, Plan, PlanDefect, Step, Todo


def plan_text(plan: Plan) -> str:
    parts = [f"# {plan.title}", plan.summary, "\n".join(step_text(step) for step in plan.steps)]
    if plan.notes:
        parts.append("Notepad:\n" + bullets(plan.notes))
    return "\n\n".join(filter(None, parts))


def step_text(step: Step) -> str:
    facts = {
        "": step.details,
        "Files: ": ", ".join(step.files),
        "After: ": ", ".join(step.depends_on),
        "Category: ": step.category,
        "Check: ": step.check and f"`{step.check}`",
        "Lane: ": step.lane,
        "The user's comment: ": step.comment,
    }
    lines = [f"- [{'x' if step.done else ' '}] {step.id}. {step.title}"]
    return "\n".join(lines + [f"  - {name}{value}".replace("\n", "\n    ") for name, value in facts.items() if value])


def findings_text(findings: Iterable[PlanDefect]) -> str:
    return "\n".join(
        f"{number}. {f'Step {finding.step}: ' if finding.step else ''}{finding.problem}"
        for number, finding in enumerate(findings, 1)
    )


def todos_text(todos: Iterable[Todo]) -> str:
    return bullets(f"[{todo.state}] {todo.text}" for todo in todos)


def evidence_text(evidence: Evidence) -> str:
    lines = [
        f"{check.name} (`{check.command}`): {', '.join(filter(None, [check.state, check.summary]))}"
        + (", already failing" if check.already_failing else "")
        + (", waived" if check.waived else "")
        for check in evidence.checks
    ]
    lines += [
        f"{one.path}:{one.line}: {one.rule}: {one.text}{', waived' if one.waived else ''}"
        for one in evidence.violations
    ]
    lines += [*evidence.flags, *(f"Claimed, not verified: `{command}`" for command in evidence.claimed)]
    return bullets([*lines, "Stale: files have changed since."] if lines and evidence.stale else lines)


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)
