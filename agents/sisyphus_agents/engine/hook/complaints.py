"""Picks out of a proof what the agent's own change has done, which is all that goes back to it."""

from collections.abc import Collection
from typing import NamedTuple

from sisyphus_agents.protocol.proof import Finding
from sisyphus_agents.protocol.records import Check, Evidence


class Complaints(NamedTuple):
    checks: list[Check]
    findings: list[Finding]

    @property
    def doubts(self) -> list[str]:
        """The names of those that fail nothing. They go back only once."""
        return [finding.id for finding in self.findings if not finding.fails]


def complaints_in(evidence: Evidence) -> list[str]:
    """Return a name for each thing that stands against a change, by which a later proof knows it again."""
    names = [finding.id for finding in evidence.findings if finding.is_open]
    return names + [name for check in evidence.checks for name in _failures_of(check, evidence)]


def new_complaints(evidence: Evidence, settled: Collection[str]) -> Complaints:
    checks = [check for check in evidence.checks if set(_failures_of(check, evidence)).difference(settled)]
    findings = [finding for finding in evidence.findings if finding.is_open and finding.goes_back]
    return Complaints(checks, [finding for finding in findings if finding.id not in settled])


def _failures_of(check: Check, evidence: Evidence) -> list[str]:
    if check.state != "failed" or check.already_failing or check.waived:
        return []
    tests = evidence.proof.tests if evidence.proof else ()
    broken = [f"{check.name}: {test.name}" for test in tests if (test.check, test.effect) == (check.name, "broken")]
    return broken or [f"{check.name}: {check.signature}"]
