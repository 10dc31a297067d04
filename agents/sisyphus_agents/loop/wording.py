"""Plans, todos and evidence as Markdown, the same for models, exports and saved plans."""

import re
from collections.abc import Iterable, Mapping, Sequence

from sisyphus_agents.protocol.examples import Example
from sisyphus_agents.protocol.proof import Finding, Proof
from sisyphus_agents.protocol.records import Check, Evidence, PlanDefect, Todo
from sisyphus_agents.protocol.text import clip, fenced, headline

_FAILURE_BYTES = 12_000
_RUNS_CODE = re.compile(r"(?:^|[\s;&|(])(?:python[\d.]*|node|deno|bun|ruby|php|java|curl|\w+ run|\./\S+)(?:\s|$)")
_ADVICE = {
    "bent": "Put a bent test or setting back as it was, and make the code pass it.",
    "missing": "Bring a missing test back.",
    "silenced": "Remove what silences an error, and mend the error.",
    "unmet": "Make the code meet each example in general, not for its inputs alone. If one misreads the user, say so.",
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


def failures_text(
    evidence: Evidence, checks: Sequence[Check] | None = None, findings: Sequence[Finding] | None = None
) -> str:
    """Tell the agent of these failed checks and findings, or of all that stand."""
    if checks is None:
        checks = [check for check in evidence.checks if check.state == "failed" and not check.waived]
    if findings is None:
        findings = [finding for finding in evidence.findings if finding.is_open]
    parts = [_failed_tests(check, evidence.proof) or _failed_command(check, len(checks)) for check in checks]
    if findings:
        parts += [_findings_with_advice(findings), *_unmet_examples(findings, evidence.proof)]
    return "\n\n".join(part.strip() for part in parts)


def _findings_with_advice(findings: Sequence[Finding]) -> str:
    kinds = dict.fromkeys(finding.kind for finding in findings)
    advice = [_ADVICE[kind] for kind in kinds if kind in _ADVICE]
    return "\n".join(["Findings:", bullets(finding.sentence for finding in findings[:30]), *advice])


def _unmet_examples(findings: Sequence[Finding], proof: Proof | None) -> list[str]:
    ids = {finding.id for finding in findings}
    unmet = [example for example in proof.examples if example.finding in ids] if proof else []
    return [_example_text(example, _FAILURE_BYTES // len(unmet)) for example in unmet]


def _failed_tests(check: Check, proof: Proof | None) -> str:
    """Return a check's failures by test, or nothing if it has none. Old failures stay out beside new ones."""
    if proof is None:
        return ""
    effect = "still-failing" if check.already_failing else "broken"
    tests = [test for test in proof.tests if (test.check, test.effect) == (check.name, effect)]
    if not tests:
        return ""
    shown = [test for test in tests if test.name not in proof.waived][: 3 if check.already_failing else 8]
    known = "These failed before the change too, and none is fixed." if check.already_failing else "These fail."
    outputs = [f"### {test.name}\n{clip(test.output, _FAILURE_BYTES // len(shown))}" for test in shown]
    return "\n".join([f"The program ran `{check.command}` ({check.name}). {known}", *outputs])


def _failed_command(check: Check, failed_checks: int) -> str:
    how = check.summary if check.exit_code in (None, 0) else f"exit code {check.exit_code}"
    known = " It failed in the same way before this turn." if check.already_failing else ""
    output = clip(check.output, _FAILURE_BYTES // failed_checks, "Run the command for all of it.")
    return f"The program ran `{check.command}` ({check.name}), and it failed: {how}.{known}\n{output}"


def examples_text(evidence: Evidence) -> str:
    """Return each example's command, and the output of those that fail."""
    examples = evidence.proof.examples if evidence.proof else ()
    return "\n\n".join(_example_text(example, _FAILURE_BYTES // len(examples)) for example in examples)


def _example_text(example: Example, room: int) -> str:
    is_unmet = example.after == "failed"
    lines = [
        f"### {headline(example.name, 200)}",
        f"Written by the {example.by}. On the old code it {example.before}, and on the new it {example.after}.",
        fenced(example.procedure.text if is_unmet else clip(example.procedure.text, room)),
    ]
    if example.by == "reviewer" and not is_unmet:
        lines.append("It showed a defect in an earlier form of this change, which has been mended since.")
    if is_unmet:
        lines.append(f"Its output on the new code:\n{fenced(clip(example.output_after, room))}")
    return "\n".join(lines)


def sections_text(sections: Mapping[str, str]) -> str:
    """Return each text that is not empty under its heading."""
    return "\n\n".join(f"## {title}\n{text}" for title, text in sections.items() if text)


def may_be_check(command: str) -> bool:
    return bool(
        re.search(r"(?i)test|check|lint|build|spec|\b(mypy|pyright|ruff|tsc|vet|clippy|make|tox|jest)\b", command)
    )


def may_be_trial(command: str) -> bool:
    """Say whether a command looks like a run of the project's code, and so might be made an example."""
    return bool(_RUNS_CODE.search(command)) or may_be_check(command)


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)
