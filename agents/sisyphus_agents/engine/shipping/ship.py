"""Carries out a plan: proves the commit, makes it, pushes it, and opens or updates the pull request."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.config.files import write_atomically
from sisyphus_agents.engine.check import OnEvent
from sisyphus_agents.engine.shipping import commits
from sisyphus_agents.engine.shipping.forges import Forge
from sisyphus_agents.engine.shipping.plan import Plan
from sisyphus_agents.engine.shipping.programs import ProgramFailed
from sisyphus_agents.engine.shipping.proving import prove_commit
from sisyphus_agents.engine.shipping.request_body import description, with_report
from sisyphus_agents.orchestration.task import task_verdict
from sisyphus_agents.orchestration.task_report import shipped_report
from sisyphus_agents.proof.render import render
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.proof import GREEN
from sisyphus_agents.protocol.records import Evidence
from sisyphus_agents.protocol.report import Report
from sisyphus_agents.protocol.text import headline

_TITLE_LENGTH = 200


class NotProved(Exception):
    """The commit is neither verified nor passing, so all was left as it was."""

    def __init__(self, report: Report) -> None:
        self.report = report


class NotDelivered(OSError):
    """The commit is made and proved, but the remote or the forge refused. Shipping again goes on from there."""


@dataclass(frozen=True)
class Delivered:
    report: Report
    saved: Path
    address: str  # of the request; empty where there is none


def ship(plan: Plan, on_event: OnEvent) -> Delivered:
    """Raises NotProved, NotDelivered, Refusal, UsageError or OSError."""
    shipped = _commit_and_prove(plan, on_event)
    plan.task.note(shipped)
    report = shipped_report(shipped)
    saved = plan.task.places.project_data / "reports" / f"{plan.route.branch.replace('/', '+')}.md"
    write_atomically(saved, f"{render(report, 'markdown')}\n".encode())
    on_event(ev.Notice(f"Pushing {plan.route.branch} to {plan.route.remote.name}."))
    _push(plan, shipped.commit)
    try:
        address = _request(plan, plan.forge, report) if plan.forge else ""
    except ProgramFailed as failure:
        raise NotDelivered(
            f"{failure}\nThe branch {plan.route.branch} is pushed, but its request is not up to date. "
            f"Ship again once that is mended. The report is in {saved}"
        ) from None
    plan.task.note(replace(shipped, address=address, is_pushed=True))
    return Delivered(report, saved, address)


def _commit_and_prove(plan: Plan, on_event: OnEvent) -> ev.Shipped:
    """The proof comes first, on a trial commit, so that a change that fails it touches nothing of the user's."""
    checkout, route = plan.checkout, plan.route
    trial = commits.trial_commit(checkout, plan.contents) if plan.contents.entries else checkout.head
    evidence = _earlier_proof(plan, trial) or _prove(plan, trial, on_event)
    commit = trial
    with ExitStack() as stack:
        stack.enter_context(commits.on_branch(checkout, route.branch))
        if plan.contents.entries:
            programs = plan.task.programs(checkout.root)
            commit = stack.enter_context(commits.committed(checkout, programs, plan.contents, plan.message))
        if checkout.history.differences(trial, commit):
            on_event(ev.Notice("A git hook changed the commit, so it is proved again."))
            evidence = _prove(plan, commit, on_event)
    return ev.Shipped(route.branch, route.target, commit, route.base, len(plan.task.state.files.edits), evidence)


def _earlier_proof(plan: Plan, commit: str) -> Evidence | None:
    """Return the green proof of this very commit, as after a push that was refused, unless a new check is given."""
    verdict = task_verdict(plan.task.state)
    if not (verdict and verdict.commit == commit and verdict.status in GREEN):
        return None
    has_same_base = plan.task.state.shipments[-1].base == plan.route.base
    has_every_check = set(plan.task.options.checks) <= {check.command for check in verdict.evidence.checks}
    return verdict.evidence if has_same_base and has_every_check else None


def _prove(plan: Plan, commit: str, on_event: OnEvent) -> Evidence:
    on_event(ev.Notice("Proving the commit, in a checkout of its own."))
    evidence = prove_commit(plan, commit, on_event)
    assert evidence.proof
    if evidence.proof.status not in GREEN and not plan.is_draft:
        raise NotProved(Report(evidence.proof.status, evidence.proof.reason, evidence))
    return evidence


def _push(plan: Plan, commit: str) -> None:
    checkout, route = plan.checkout, plan.route
    ref = f"refs/heads/{route.branch}"
    if checkout.history.commit(ref) != commit:
        raise NotDelivered(f"The branch {route.branch} has moved since the proof, so it was not pushed. Ship again.")
    words = ["git", "push", "-q", "--no-follow-tags"]
    if not checkout.git.setting(f"branch.{route.branch}.merge"):
        words.append("--set-upstream")
    if not plan.task.programs(checkout.root).succeeds(*words, "--", route.remote.name, f"{ref}:{ref}"):
        raise NotDelivered(
            f"The push was refused. Your work is in commit {commit[:12]} on the branch {route.branch}. "
            "Ship again once that is mended."
        )


def _request(plan: Plan, forge: Forge, report: Report) -> str:
    if not (request := plan.request):
        first_message = plan.task.config.mask.hide(plan.checkout.history.messages_since(plan.route.base)[-1])
        title = headline(first_message.strip().partition("\n")[0], _TITLE_LENGTH)
        return forge.open(title, with_report(description(first_message), report), is_draft=plan.is_draft)
    forge.describe(request, with_report(request.body, report))
    # A request that the user has made a draft for reasons of their own stays one.
    if request.is_draft != plan.is_draft and (plan.is_draft or _was_draft_for_its_proof(plan)):
        forge.mark(request, is_draft=plan.is_draft)
    return request.address


def _was_draft_for_its_proof(plan: Plan) -> bool:
    pushed = [shipped for shipped in plan.task.state.shipments if shipped.is_pushed]
    return bool(pushed) and shipped_report(pushed[-1]).status not in GREEN
