"""The one place where a turn's status is decided. It reads nothing but its argument."""

from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.limits import ROUNDS_PER_TURN
from sisyphus_agents.protocol.records import Evidence, Plan, Status
from sisyphus_agents.protocol.text import count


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


def _of_evidence(facts: Facts) -> Verdict:
    evidence = facts.evidence or Evidence()
    counted = [check for check in evidence.checks if not check.waived]
    faults = [f"{check.name} failed" for check in counted if check.state == "failed"]
    if broken := [one for one in evidence.violations if not one.waived]:
        faults.append(broken[0].rule if len(broken) == 1 else count(len(broken), "violation"))
    if faults:
        return Verdict("failed", ", ".join(faults))
    if facts.unfinished:
        return Verdict("unverified", facts.unfinished)
    if not facts.evidence:
        return Verdict("answered")
    if evidence.unmerged:
        return Verdict("unverified", f"the work of {', '.join(evidence.unmerged)} was never merged")
    if unproved := [f"{check.name}: {check.summary or check.state}" for check in counted if check.state != "passed"]:
        return Verdict("unverified", ", ".join(unproved))
    if not counted:
        return Verdict("unverified", "every check is waived" if evidence.checks else "no check covers this change")
    return Verdict("verified", f"{', '.join(check.name for check in counted)} passed")
