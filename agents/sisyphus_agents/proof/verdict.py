"""The one place where a status is decided. It reads nothing but its argument."""

from collections.abc import Sequence
from typing import cast

from msgspec.structs import replace

from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.limits import ROUNDS_PER_TURN
from sisyphus_agents.protocol.proof import Finding, Proof, ProofStatus
from sisyphus_agents.protocol.records import Check, Evidence, Plan, Status
from sisyphus_agents.protocol.text import count, headline

_NAMED_IN_SENTENCE = 3


class Verdict(Data, frozen=True):
    status: Status
    reason: str = ""


class Facts(Data, frozen=True):
    """What is known when a turn ends."""

    evidence: Evidence | None = None  # None where there was nothing to prove
    unfinished: str = ""  # why the checks gave no whole result
    summary: str = ""  # the program's own words on its work, in place of the usual reason
    stop: Verdict | None = None  # an error, a limit or the user ended the work
    plan: Plan | None = None  # one that this session is to carry out, or that waits
    out_of_rounds: bool = False
    unattended: bool = False


def decide(facts: Facts) -> Verdict:
    """Return the status of a turn."""
    if facts.stop:
        return facts.stop
    proved = _of_evidence(facts.evidence, facts.unfinished)
    status = proved.status
    reason = facts.summary or proved.reason
    if facts.plan and facts.plan.stage == "awaiting" and status != "failed":
        return Verdict("needs-approval", "the plan awaits a decision")
    if facts.plan and facts.plan.open_steps:
        reason = ", ".join(filter(None, [reason, f"{count(len(facts.plan.open_steps), 'plan step')} open"]))
        if facts.unattended:
            status = "failed"
    if facts.out_of_rounds and status != "failed":
        return Verdict("limit", f"work was still open after {ROUNDS_PER_TURN} rounds")
    return Verdict(status, reason)


def concluded(evidence: Evidence) -> Evidence:
    """Return the evidence with its proof's status and sentence brought up to date."""
    if not evidence.proof:
        return evidence
    verdict = _of_evidence(evidence, "")
    proof = replace(evidence.proof, status=cast(ProofStatus, verdict.status), reason=verdict.reason)
    return replace(evidence, proof=proof)


def _of_evidence(evidence: Evidence | None, unfinished: str) -> Verdict:
    if evidence is None:
        return Verdict("unverified", unfinished) if unfinished else Verdict("answered")
    proof = evidence.proof or Proof("unverified", "")
    status, clauses = _judge(evidence, proof, unfinished)
    if proof.related_only and not unfinished:
        clauses.insert(0, "only the tests that reach this change ran, since the whole suite would not fit its time")
    return Verdict(status, "; ".join(clauses))


def _judge(evidence: Evidence, proof: Proof, unfinished: str) -> tuple[ProofStatus, list[str]]:
    """Return the status and its reasons. The worst that applies decides."""
    open_findings = [finding for finding in evidence.findings if finding.is_open]
    failed = [check for check in evidence.checks if check.state == "failed" and not check.waived]
    if faults := _faults(failed, open_findings, proof):
        return "failed", faults
    if failed and not proof.has_progress:
        return "failed", [f"none fixed, none broken, {_old_failures(proof)}"]
    if unfinished:
        return "unverified", [unfinished]
    if failed:
        progress = f"{f'{len(proof.fixed):,} fixed, ' if proof.fixed else ''}none broken, {_old_failures(proof)}"
        return "improved", [*_of_examples(proof), progress, *_first_of(open_findings)]

    return _judge_what_passed(evidence, proof, open_findings)


def _judge_what_passed(
    evidence: Evidence, proof: Proof, open_findings: Sequence[Finding]
) -> tuple[ProofStatus, list[str]]:
    """Return the status and its reasons where no check fails: unverified, passing or verified."""
    counted = [check for check in evidence.checks if not check.waived or (check.by_test and proof.passed)]
    if doubts := _doubts(evidence, counted, open_findings, proof):
        return "unverified", doubts
    if not evidence.proof:  # a spec's criteria are met or not, and there is no old code to compare with
        return "verified", [f"{', '.join(check.name for check in counted)} passed"]
    status: ProofStatus = "verified" if proof.has_progress or proof.fixed_checks else "passing"
    left_out = [check for check in evidence.checks if check not in counted]
    return status, [*_grounds(proof, counted), *_reservations(proof, left_out)]


def _faults(failed: Sequence[Check], open_findings: Sequence[Finding], proof: Proof) -> list[str]:
    """Return what fails the change. A check with results by test is spoken for by its tests."""
    faults = []
    for check in failed:
        if check.by_test and (check.already_failing or proof.broken):
            continue
        if check.already_failing and proof.broken:  # it would hide the news
            continue
        why = f" ({check.summary})" if check.obstacle else ""
        faults.append(f"{check.name} failed{' as before' if check.already_failing else why}")
    return faults + _first_of([finding for finding in open_findings if finding.fails], len(proof.broken))


def _doubts(evidence: Evidence, counted: Sequence[Check], open_findings: Sequence[Finding], proof: Proof) -> list[str]:
    doubts = _first_of(open_findings)
    for check in counted:
        if check.state != "passed" and not check.waived:
            doubts.append(f"{check.name}: {check.summary or check.state}")
    if proof.gap:
        doubts.append(proof.gap)
    if doubts or counted or proof.is_prose or proof.proving_examples:
        return doubts
    return ["every check is waived" if evidence.checks else "no check covers this change"]


def _old_failures(proof: Proof) -> str:
    number = len(set(proof.still_failing) - set(proof.waived))
    return f"{number:,} {'fails' if number == 1 else 'fail'} as before"


def _first_of(findings: Sequence[Finding], broken_tests: int = 0) -> list[str]:
    """Return the first finding in full, with how many more there are. Not every broken test has a finding."""
    if not findings:
        return []
    first = findings[0]
    more = sum(finding.kind != "broken" for finding in findings) + broken_tests - 1
    place = f"{first.place}: " if first.path and first.path not in first.text else ""
    return [headline(place + first.text, 200) + (f", and {count(more, 'more finding')}" if more > 0 else "")]


def _grounds(proof: Proof, checks: Sequence[Check]) -> list[str]:
    """Return the phrases that say why a verdict is green, the strongest evidence first."""
    if proof.is_prose and not proof.fixed_checks:
        passed = [f"{', '.join(check.name for check in checks)} passed"] if checks else []
        return ["only prose changed", *passed]
    grounds = [] if proof.fixed else _of_examples(proof)
    if proof.fixed_checks:
        grounds.append(_failing_without(len(proof.fixed_checks), ", ".join(proof.fixed_checks)))
    grounds += _of_tests(proof)
    by_exit_code = [check.name for check in checks if not check.by_test and check.name not in proof.fixed_checks]
    if by_exit_code:
        noticing = "" if grounds else _none_notices(proof)
        grounds.append(f"{', '.join(by_exit_code)} passed{noticing}")
    return grounds + _of_coverage(proof)


def _of_coverage(proof: Proof) -> list[str]:
    ran = sum(lines.ran for lines in proof.coverage)
    total = ran + sum(len(lines.missed) for lines in proof.coverage)
    return [f"{ran:,} of {count(total, 'changed line')} ran"] if total else []


def _of_examples(proof: Proof) -> list[str]:
    number = len(proof.proving_examples)
    return [_failing_without(number, count(number, "example"))] if number else []


def _of_tests(proof: Proof) -> list[str]:
    others = proof.passed - len(proof.fixed)
    passes = "passes" if others == 1 else "pass"
    if proof.fixed:
        fixed = _failing_without(len(proof.fixed), count(len(proof.fixed), "test"))
        if examples := len(proof.proving_examples):
            fixed += f", as {'does' if examples == 1 else 'do'} {count(examples, 'example')}"
        return [fixed, f"{count(others, 'other')} {passes}"] if others else [fixed]
    noticing = "" if proof.fixed_checks or proof.proving_examples else _none_notices(proof)
    return [f"{count(others, 'test')} {passes}{noticing}"] if others else []


def _failing_without(number: int, subject: str) -> str:
    if number == 1:
        return f"{subject} fails without this change and passes with it"
    return f"{subject} fail without this change and pass with it"


def _none_notices(proof: Proof) -> str:
    return f", and none {'is known to notice' if proof.is_partly_compared else 'notices'} this change"


def _reservations(proof: Proof, left_out: Sequence[Check]) -> list[str]:
    """Return what a green verdict does not speak for."""
    clauses = [f"{check.name} fails as before, and is not counted" for check in left_out]
    if proof.waived:
        clauses.append(f"{count(len(proof.waived), 'old failure')} waived")
    if lifted := [finding for finding in proof.findings if not finding.is_open]:
        clauses.append(f"{count(len(lifted), 'finding')} {'excused' if lifted[0].excused else 'waived'}")
    if unmeasured := list(dict.fromkeys([*proof.not_measured, *(spot.name for spot in proof.blind_spots)])):
        more = len(unmeasured) - _NAMED_IN_SENTENCE
        names = headline(", ".join(unmeasured[:_NAMED_IN_SENTENCE]), 200)
        clauses.append(f"not measured: {names}" + (f" and {more:,} more" if more > 0 else ""))
    return clauses
