"""Marks in the evidence what the user has waived, and what the reviewer has excused."""

from collections.abc import Collection, Mapping

from msgspec.structs import replace

from sisyphus_agents.checks.known_failures import KnownFailures
from sisyphus_agents.checks.spec import CheckSpec
from sisyphus_agents.proof.run import Run
from sisyphus_agents.proof.verdict import concluded
from sisyphus_agents.protocol.proof import Finding
from sisyphus_agents.protocol.records import Evidence


def can_be_waived(finding: Finding) -> bool:
    return finding.kind != "broken"


def with_waivers(evidence: Evidence, waived: Collection[str], excuses: Mapping[str, str]) -> Evidence:
    """Return the evidence with these findings waived or excused, by id, and with the verdict that follows."""
    violations = tuple(replace(violation, waived=violation.id in waived) for violation in evidence.violations)
    evidence = replace(evidence, violations=violations)
    if not evidence.proof:
        return evidence
    findings = tuple(
        replace(found, waived=found.id in waived, excused=found.id in excuses, quote=excuses.get(found.id, ""))
        if can_be_waived(found)
        else found
        for found in evidence.findings
    )
    return concluded(_with_checks_following_tests(replace(evidence, proof=replace(evidence.proof, findings=findings))))


def with_old_failures_waived(
    evidence: Evidence, runs: Mapping[CheckSpec, Run], known: KnownFailures, waives_all: bool
) -> Evidence:
    """Return the evidence with the project's waivers of what failed before the change."""
    assert evidence.proof
    waived = known.waived_tests({test.name for run in runs.values() for test in run.report.of("passed")})
    for check, run in runs.items():
        if run.check.by_test and known.is_waived(check):  # 0.1.0 waived a whole check, by its output
            waived.update(run.report.tests)
    names = tuple(name for name in evidence.proof.still_failing if waives_all or name in waived)
    checks = tuple(
        replace(check, waived=True) if waives_all and check.already_failing else check for check in evidence.checks
    )
    return _with_checks_following_tests(replace(evidence, checks=checks, proof=replace(evidence.proof, waived=names)))


def _with_checks_following_tests(evidence: Evidence) -> Evidence:
    """A check with results by test is waived once every one of the old failures is."""
    assert evidence.proof
    are_all_waived = set(evidence.proof.still_failing) <= set(evidence.proof.waived)
    checks = tuple(
        replace(check, waived=check.already_failing and are_all_waived) if check.by_test else check
        for check in evidence.checks
    )
    return replace(evidence, checks=checks)
