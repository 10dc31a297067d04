"""Plans, todos and evidence as Markdown, the same for models, exports and saved plans."""

import re
from collections.abc import Iterable, Sequence

from sisyphus_agents.protocol.proof import Finding, Proof
from sisyphus_agents.protocol.proof_notes import first_few, notes_of
from sisyphus_agents.protocol.records import Check, Evidence, PlanDefect, Todo
from sisyphus_agents.protocol.text import clip

_FAILURE_BYTES = 12_000
_ADVICE = {
    "bent": "Put a bent test or setting back as it was, and make the code pass it.",
    "missing": "Bring a missing test back.",
    "silenced": "Remove what silences an error, and mend the error.",
    "unexercised": "Add a test that runs the changed code and asserts its result.",
    "hollow": "A new test must assert something, and fail without your change.",
    "unproved": "Nothing shows that this fixes anything. Add a test that fails without your change and passes with it.",
    "disputed": "A reviewer reported the disputed ones. Mend each, or say why it is no defect.",
}


def findings_text(findings: Iterable[PlanDefect]) -> str:
    return "\n".join(
        f"{number}. {f'Step {finding.step}: ' if finding.step else ''}{finding.problem}"
        for number, finding in enumerate(findings, 1)
    )


def todos_text(todos: Iterable[Todo]) -> str:
    return bullets(f"[{todo.state}] {todo.text}" for todo in todos)


def evidence_text(evidence: Evidence, *, with_findings: bool = True) -> str:
    lines = [_check_line(check) for check in evidence.checks]
    if with_findings:
        lines += [finding.sentence for finding in evidence.findings]
    if evidence.proof:
        lines += _proof_lines(evidence.proof)
    lines += evidence.flags
    lines += [f"Claimed, not verified: `{command}`" for command in evidence.claimed]
    if lines and evidence.stale:
        lines.append("Stale: files have changed since.")
    return bullets(lines)


def _check_line(check: Check) -> str:
    words = [check.state, check.summary]
    if check.already_failing:
        words.append("already failing")
    if check.waived:
        words.append("waived")
    return f"{check.name} (`{check.command}`): {', '.join(filter(None, words))}"


def _proof_lines(proof: Proof) -> list[str]:
    changed = {test.name for test in proof.tests if test.effect == "changed"}
    groups = {
        "Fails without the change and passes with it": [name for name in proof.fixed if name not in changed],
        "Expects something else now": sorted(changed),
        "Fails as it did before": proof.still_failing,
        "Changed lines that no test ran": [f"{file.path}:{line}" for file in proof.coverage for line in file.missed],
    }
    lines = [f"{title}: {first_few(names)}" for title, names in groups.items() if names]
    return [*lines, *filter(None, [proof.review]), *notes_of(proof)]


def failures_text(
    evidence: Evidence, checks: Sequence[Check] | None = None, findings: Sequence[Finding] | None = None
) -> str:
    """For the agent: these failed checks and findings, or all that stand. Old failures stay out beside new ones."""
    checks = [one for one in evidence.checks if one.state == "failed" and not one.waived] if checks is None else checks
    findings = [one for one in evidence.findings if one.is_open] if findings is None else findings
    parts, proof = [], evidence.proof
    for check in checks:
        effect = "still-failing" if check.already_failing else "broken"
        tests = [one for one in proof.tests if (one.check, one.effect) == (check.name, effect)] if proof else []
        if tests and proof:
            shown = [test for test in tests if test.name not in proof.waived][: 3 if check.already_failing else 8]
            known = "These failed before the change too, and none is fixed." if check.already_failing else "These fail."
            outputs = [f"### {one.name}\n{clip(one.output, _FAILURE_BYTES // len(shown))}" for one in shown]
            parts.append("\n".join([f"The program ran `{check.command}` ({check.name}). {known}", *outputs]))
        else:
            how = check.summary if check.exit_code in (None, 0) else f"exit code {check.exit_code}"
            known = " It failed in the same way before this turn." if check.already_failing else ""
            output = clip(check.output, _FAILURE_BYTES // len(checks), "Run the command for all of it.")
            parts.append(f"The program ran `{check.command}` ({check.name}), and it failed: {how}.{known}\n{output}")
    if findings:
        advice = [_ADVICE[kind] for kind in dict.fromkeys(one.kind for one in findings) if kind in _ADVICE]
        parts.append("\n".join(["Findings:", bullets(one.sentence for one in findings[:30]), *advice]))
    return "\n\n".join(part.strip() for part in parts)


def may_be_check(command: str) -> bool:
    return bool(
        re.search(r"(?i)test|check|lint|build|spec|\b(mypy|pyright|ruff|tsc|vet|clippy|make|tox|jest)\b", command)
    )


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)
