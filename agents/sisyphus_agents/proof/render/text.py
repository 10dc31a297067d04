"""A report as plain text, for a terminal, a log or a model."""

from itertools import groupby

from sisyphus_agents.proof.render.failures import failure_outputs
from sisyphus_agents.protocol.examples import Example
from sisyphus_agents.protocol.proof import ChangedLines, Proof
from sisyphus_agents.protocol.proof_notes import first_few, notes_of
from sisyphus_agents.protocol.records import Check, Evidence
from sisyphus_agents.protocol.report import Report


def render(report: Report) -> str:
    """The verdict comes last, where a terminal and a CI log leave the reader."""
    parts = [f"── {name}\n{output}\n" for name, output in failure_outputs(report)]
    parts.append(evidence_text(report.evidence, with_findings=False))
    parts += [f"- {finding.sentence} [{finding.id}]" for finding in report.evidence.findings]
    parts.append(report.sentence)
    return "\n".join(filter(None, parts))


def evidence_text(evidence: Evidence, *, with_findings: bool = True) -> str:
    """Return a bulleted line for each thing that was measured."""
    lines = [f"{check.name} (`{check.command}`): {_check_result(check)}" for check in evidence.checks]
    if with_findings:
        lines += [finding.sentence for finding in evidence.findings]
    if evidence.proof:
        lines += _proof_lines(evidence.proof)
    lines += evidence.flags
    lines += [f"The agent also tried `{command}`" for command in evidence.claimed]
    if lines and evidence.stale:
        lines.append("Stale: files have changed since.")
    return "\n".join(f"- {line}" for line in lines)


def _check_result(check: Check) -> str:
    words = [check.state, check.summary]
    if check.already_failing:
        words.append("already failing")
    if check.waived:
        words.append("waived")
    return ", ".join(filter(None, words))


def example_result(example: Example) -> str:
    return f"{example.before or 'not run'} before, {example.after or 'not run'} after"


def _proof_lines(proof: Proof) -> list[str]:
    changed = {test.name for test in proof.tests if test.effect == "changed"}
    groups = {
        "Fails without the change and passes with it": [name for name in proof.fixed if name not in changed],
        "Expects something else now": sorted(changed),
        "Fails as it did before": proof.still_failing,
        "Changed lines that no test ran": [place for file in proof.coverage for place in _missed(file)],
    }
    lines = [_example_line(example) for example in proof.examples]
    lines += [f"{title}: {first_few(names)}" for title, names in groups.items() if names]
    return [*lines, *filter(None, [proof.review]), *notes_of(proof)]


def _missed(file: ChangedLines) -> list[str]:
    """Return each run of neighbouring lines as one place, such as `a.py:3-7`."""
    places = []
    for _, run in groupby(enumerate(file.missed), key=lambda numbered: numbered[1] - numbered[0]):
        lines = [line for _, line in run]
        places.append(f"{file.path}:{lines[0]}" + (f"-{lines[-1]}" if len(lines) > 1 else ""))
    return places


def _example_line(example: Example) -> str:
    words = f" for “{example.quote}”" if example.quote else ""
    return f"Example by the {example.by}{words}: {example.name}: {example_result(example)}"
