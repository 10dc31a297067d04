"""The result of `sisyphus check`, as text and as JSON."""

from collections.abc import Sequence

import msgspec

from sisyphus_agents.engine.check import report_text
from sisyphus_agents.protocol.proof import Finding, Proof
from sisyphus_agents.protocol.records import Check, Evidence
from sisyphus_agents.protocol.text import clip

_SHOWN_TESTS = 3
_OUTPUT_BYTES = 2_000


def as_text(evidence: Evidence, proof: Proof, *, tells_how_to_waive: bool) -> str:
    """The verdict comes last, where a terminal and a CI log leave the reader."""
    parts = [*_failure_outputs(evidence.checks, proof), report_text(evidence, with_findings=False)]
    parts += [f"- {finding.sentence} [{finding.id}]" for finding in proof.findings]
    if tells_how_to_waive:
        parts.append(_how_to_waive(proof.findings))
    parts.append(proof.sentence)
    return "\n".join(filter(None, parts))


def as_json(evidence: Evidence, proof: Proof) -> dict[str, object]:
    checks = [_check_as_json(check) for check in evidence.checks]
    return {"type": "result", "status": proof.status, "reason": proof.reason, "proof": proof, "checks": checks}


def unused_waivers(ids: Sequence[str], proof: Proof) -> list[str]:
    """Return a warning for each of these ids that waived nothing."""
    findings = {finding.id: finding for finding in proof.findings}
    warnings = []
    for id in dict.fromkeys(ids):
        if id not in findings:
            warnings.append(f"--waive {id}: no finding has this id.")
        elif findings[id].kind == "broken":
            warnings.append(f"--waive {id}: a broken test cannot be waived.")
    return warnings


def _check_as_json(check: Check) -> dict[str, object]:
    """Every field is there, also an empty output. Those that mean nothing after the run are left out."""
    fields = msgspec.structs.asdict(check)
    return {name: value for name, value in fields.items() if name not in ("output_file", "tree", "signature")}


def _failure_outputs(checks: Sequence[Check], proof: Proof) -> list[str]:
    failed = [check for check in checks if check.state in ("failed", "blocked") and not check.by_test]
    broken = [test for test in proof.tests if test.effect == "broken"]
    outputs = [(check.name, check.output) for check in failed]
    outputs += [(test.name, test.output) for test in broken[:_SHOWN_TESTS]]
    return [f"── {name}\n{clip(output, _OUTPUT_BYTES).strip()}\n" for name, output in outputs]


def _how_to_waive(findings: Sequence[Finding]) -> str:
    waivable = [finding.id for finding in findings if finding.is_open and finding.kind != "broken"]
    if not waivable:
        return ""
    id = waivable[0]
    return (
        f"To accept a finding, run this again with `--waive {id}`.\n"
        f"With --base, the line `Waive: {id}` at the end of a commit message on the branch does the same."
    )
