"""The one place where a turn's status is decided. It reads nothing but its argument."""

from typing import cast

from msgspec.structs import replace

from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.limits import ROUNDS_PER_TURN
from sisyphus_agents.protocol.proof import FAILING_KINDS, Finding, Proof, ProofStatus
from sisyphus_agents.protocol.records import Check, Evidence, Plan, Status
from sisyphus_agents.protocol.text import count, headline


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
    if facts.stop:
        return facts.stop
    proved = _of_evidence(facts)
    status, reason = proved.status, facts.summary or proved.reason
    if facts.plan and facts.plan.stage == "awaiting" and status != "failed":
        return Verdict("needs-approval", "the plan awaits a decision")
    if facts.plan and (steps := facts.plan.open_steps):
        reason = ", ".join(filter(None, [reason, f"{count(len(steps), 'plan step')} open"]))
        if facts.unattended:
            status = "failed"
    if facts.out_of_rounds and status != "failed":
        return Verdict("limit", f"work was still open after {ROUNDS_PER_TURN} rounds")
    return Verdict(status, reason)


def concluded(evidence: Evidence) -> Evidence:
    """With its proof's status and sentence brought up to date."""
    if not evidence.proof:
        return evidence
    verdict = _of_evidence(Facts(evidence))
    return replace(
        evidence, proof=replace(evidence.proof, status=cast(ProofStatus, verdict.status), reason=verdict.reason)
    )


def _of_evidence(facts: Facts) -> Verdict:
    evidence = facts.evidence or Evidence()
    proof = evidence.proof or Proof("unverified", "")
    found = [one for one in evidence.findings if one.is_open]
    failed = [check for check in evidence.checks if check.state == "failed" and not check.waived]
    faults = [_fault(check) for check in failed if not (check.by_test and (check.already_failing or proof.broken))]
    if faults := faults + _summary([one for one in found if one.kind in FAILING_KINDS], len(proof.broken)):
        return Verdict("failed", "; ".join(faults))
    old_failures = len(set(proof.still_failing) - set(proof.waived))
    as_before = f"{old_failures:,} fail{'s' * (old_failures == 1)} as before"
    if failed and not proof.fixed:
        return Verdict("failed", f"none fixed, none broken, {as_before}")
    if facts.unfinished:
        return Verdict("unverified", facts.unfinished)
    if not facts.evidence:
        return Verdict("answered")
    if failed:
        return Verdict(
            "improved", "; ".join([f"{len(proof.fixed):,} fixed, none broken, {as_before}", *_summary(found)])
        )
    counted = [check for check in evidence.checks if not check.waived or (check.by_test and proof.passed)]
    unproved = [
        f"{one.name}: {one.summary or one.state}" for one in counted if one.state != "passed" and not one.waived
    ]
    if doubts := [*_summary(found), *unproved, *filter(None, [proof.gap])]:
        return Verdict("unverified", "; ".join(doubts))
    if not counted:
        return Verdict("unverified", "every check is waived" if evidence.checks else "no check covers this change")
    left_out = [f"{one.name} fails as before, and is not counted" for one in evidence.checks if one not in counted]
    return Verdict("verified", "; ".join([*_grounds(proof, counted), *left_out]))


def _fault(check: Check) -> str:
    return f"{check.name} failed" + (" as before" if check.already_failing else "")


def _summary(findings: list[Finding], broken: int = 0) -> list[str]:
    """The first in full, and how many more there are."""
    if not findings:
        return []
    first = findings[0]
    more = len([one for one in findings if one.kind != "broken"]) + broken - 1
    place = f"{first.place}: " if first.path and first.path not in first.text else ""
    return [headline(place + first.text, 200) + (f", and {count(more, 'more finding')}" if more > 0 else "")]


def _grounds(proof: Proof, checks: list[Check]) -> list[str]:
    fixed, others = len(proof.fixed), proof.passed - len(proof.fixed)
    grounds = []
    if fixed:
        verbs = ("fails", "passes") if fixed == 1 else ("fail", "pass")
        grounds.append(f"{count(fixed, 'test')} {verbs[0]} without this change and {verbs[1]} with it")
    if others:
        grounds.append(f"{count(others, 'other' if fixed else 'test')} pass{'es' * (others == 1)}")
    if total := sum(one.ran + len(one.missed) for one in proof.coverage):
        grounds.append(f"{sum(one.ran for one in proof.coverage):,} of {count(total, 'changed line')} ran")
    if by_exit_code := [check.name for check in checks if not check.by_test]:
        grounds.append(f"{', '.join(by_exit_code)} passed")
    if proof.waived:
        grounds.append(f"{count(len(proof.waived), 'old failure')} waived")
    if lifted := [one for one in proof.findings if not one.is_open]:
        grounds.append(f"{count(len(lifted), 'finding')} {'excused' if lifted[0].excused else 'waived'}")
    return grounds
