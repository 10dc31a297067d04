"""A report as Markdown, for a pull request. What needs a reviewer's attention comes first."""

import html
from collections.abc import Sequence

from sisyphus_agents.proof.render.failures import failure_outputs
from sisyphus_agents.proof.render.markdown_text import code, prose, sentence
from sisyphus_agents.proof.render.text import example_result
from sisyphus_agents.protocol.example_text import result_before, result_now
from sisyphus_agents.protocol.examples import Example
from sisyphus_agents.protocol.proof import Finding, Proof
from sisyphus_agents.protocol.records import Check
from sisyphus_agents.protocol.report import Report
from sisyphus_agents.protocol.text import at_most, clip, encodable, fenced, headline, printable

MOST_BYTES = 60_000  # GitHub takes 65,536 characters for the body of a pull request
_LISTED = 12
_LISTED_EXAMPLES = 30
_COMMAND_BYTES = 2_000
_REASON_LENGTH = 1_000
_NAME_LENGTH = 200


def render(report: Report, most_bytes: int = MOST_BYTES) -> str:
    """One that would pass `most_bytes` lists less, down to the verdict, the counts and the command."""
    for listed in (_LISTED, 3):
        document = _document(report, listed, is_whole=listed == _LISTED)
        if len(document.encode()) <= most_bytes:
            return document
    return _document(report, 0, is_whole=False)


def _document(report: Report, listed: int, *, is_whole: bool) -> str:
    proof = report.proof
    findings = report.evidence.findings
    changed = [test.name for test in proof.tests if test.effect == "changed"]
    parts = [
        f"## Proof: {report.status}",
        sentence(report.reason, _REASON_LENGTH),
        _section("Open", [_finding(finding) for finding in findings if finding.is_open], listed),
        *(_output(name, output) for name, output in failure_outputs(report)[:listed] if output and is_whole),
        _section("Examples", _examples(proof.examples), _LISTED_EXAMPLES if is_whole else listed),
        _section("Fails without the change, and passes with it", _proving(proof, changed), listed),
        _section("Expects something else now", [*map(code, changed)], listed),
        _section("Fails as it did before", _old_failures(proof), listed),
        _section("Waived or excused", _lifted(findings, proof), listed),
        _section("Not measured", _not_measured(proof), listed),
        _section("Noted", _notes(report), listed),
        _section("Checks", [*map(_check, report.evidence.checks)], listed),
        _origin(report),
    ]
    return printable(encodable("\n\n".join(filter(None, parts))))


def _section(title: str, items: list[str], listed: int) -> str:
    if not items:
        return ""
    if not listed:
        return f"**{title}:** {len(items):,}"
    return "\n".join([f"**{title}**\n", *(f"- {item}" for item in at_most(listed, items))])


def _finding(finding: Finding) -> str:
    place = f" at {code(finding.place)}" if finding.place else ""
    return f"**{finding.kind}**{place}: {prose(finding.text)}"


def _output(name: str, output: str) -> str:
    block = fenced(printable(output), "text")
    title = html.escape(headline(encodable(name), _NAME_LENGTH))
    return f"<details><summary>Output of <code>{title}</code></summary>\n\n{block}\n\n</details>"


def _examples(examples: Sequence[Example]) -> list[str]:
    """Return an item for each quotation or defect, with the results of its examples under it."""
    results: dict[str, list[str]] = {}
    for example in examples:
        if example.quote:
            heading = f"“{prose(example.quote)}”"
            result = f"**{example_result(example)}**: {prose(example.name)}, by the {example.by}"
        else:
            heading = f"A defect that the reviewer showed: {prose(example.name)}"
            result = f"**{result_before(example)}, {result_now(example)}**"
        pictures = {"before": example.screenshot_before, "after": example.screenshot}
        screenshots = [f"Screenshot {when}: {code(path)}" for when, path in pictures.items() if path]
        results.setdefault(heading, []).extend([result, *screenshots])
    return ["\n  - ".join([heading, *lines]) for heading, lines in results.items()]


def _proving(proof: Proof, changed: Sequence[str]) -> list[str]:
    tests = [code(name) for name in proof.fixed if name not in changed]
    return [*tests, *(f"The check {code(name)}" for name in proof.fixed_checks)]


def _old_failures(proof: Proof) -> list[str]:
    waived = set(proof.waived)
    return [code(name) for name in proof.still_failing if name not in waived]


def _lifted(findings: Sequence[Finding], proof: Proof) -> list[str]:
    items = []
    for finding in findings:
        if finding.excused:
            items.append(f"{_finding(finding)} (excused by the request: “{prose(finding.quote)}”)")
        elif finding.waived:
            items.append(f"{_finding(finding)} (waived)")
    return [*items, *(f"{code(name)} fails as it did before (waived)" for name in proof.waived)]


def _not_measured(proof: Proof) -> list[str]:
    items = ["The tests that do not reach the change, since the suite would not fit its time"] * proof.related_only
    items += [f"{code(spot.name)}: {prose(spot.why)}" for spot in proof.blind_spots]
    items += [f"Not run: {prose(text)}" for text in proof.not_run]
    items += [f"{code(path)}: no check reads it" for path in proof.not_measured]
    for file in proof.coverage:
        if file.missed:
            numbers = ", ".join(at_most(_LISTED, [*map(str, file.missed)]))
            items.append(f"{code(file.path)}: no test ran {'lines' if file.missed[1:] else 'line'} {numbers}")
    return items


def _notes(report: Report) -> list[str]:
    notes = [*report.evidence.flags, *(remark.sentence for remark in report.proof.remarks), report.proof.review]
    return [sentence(note) for note in notes if note]


def _check(check: Check) -> str:
    line = f"{code(check.command)}: {check.state}"
    if check.already_failing:
        line += " as it did before"
    if check.summary:
        line += f" ({prose(check.summary)})"
    return f"{line}; its failure is not counted" if check.waived else line


def _origin(report: Report) -> str:
    said = f"Written by sisyphus, from its runs on {report.subject}."
    if not report.command:
        return said
    return f"{said} To repeat the checks:\n\n{fenced(clip(printable(report.command), _COMMAND_BYTES), 'sh')}"
