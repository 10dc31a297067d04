"""Proves a commit in a checkout of its own, where none of the user's uncommitted files can help it."""

import asyncio
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.changes.commit_copy import CommitCopy
from sisyphus_agents.config.layers import Config
from sisyphus_agents.config.options import Options
from sisyphus_agents.engine.check import OnEvent, masked, prove_since
from sisyphus_agents.engine.shipping.plan import Plan
from sisyphus_agents.orchestration.task import TaskVerdict, task_verdict
from sisyphus_agents.proof.examples.judging import HeldTo
from sisyphus_agents.proof.findings import NOWHERE, finding
from sisyphus_agents.proof.inquiry import Terms
from sisyphus_agents.proof.waivers import with_waivers
from sisyphus_agents.protocol.proof import Finding
from sisyphus_agents.protocol.records import Evidence
from sisyphus_agents.protocol.text import count
from sisyphus_agents.store.judgements import PROOF_STATUSES
from sisyphus_agents.store.state import State


def prove_commit(plan: Plan, commit: str, on_event: OnEvent) -> Evidence:
    """Prove all that the pull request would merge, with the session's examples and waivers."""
    config, options, state = plan.task.config, plan.task.options, plan.task.state
    verdict = task_verdict(state)
    assert verdict
    with _checked_out(config, commit) as root:
        there = replace(config, places=config.places.in_worktree(root))
        terms = _terms(options, state, verdict)
        _, evidence = asyncio.run(prove_since(there, options, plan.route.base, terms, on_event))
    assert evidence.proof
    carried = [*_doubts(state, verdict), *_errors(verdict, plan.contents.amended)]
    findings = {found.id: found for found in (*evidence.findings, *carried)}
    proof = replace(evidence.proof, findings=tuple(findings.values()))
    if sessions := verdict.evidence.proof:
        accepted = {*proof.waived, *sessions.waived}
        waived = tuple(name for name in proof.still_failing if name in accepted)
        remarks = tuple(dict.fromkeys((*proof.remarks, *sessions.remarks)))
        proof = replace(proof, review=sessions.review, remarks=remarks, waived=waived)
    return masked(with_waivers(replace(evidence, proof=proof), state.waivers.findings, state.waivers.excuses), config)


def _terms(options: Options, state: State, verdict: TaskVerdict) -> Terms:
    proof = verdict.evidence.proof

    async def examples() -> HeldTo:
        """One that no proof of this change has listed belongs to other work."""
        listed = {example.id for example in proof.examples} if proof else set()
        return HeldTo(state.standing_examples, {example.id for example in state.standing_examples} - listed)

    is_unproved_fix = any(found.kind == "unproved" for found in verdict.evidence.findings)
    intent = "fix" if is_unproved_fix else ""
    return Terms(intent=intent, allows_failing=options.allow_failing, afresh=True, examples=examples)


def _doubts(state: State, verdict: TaskVerdict) -> list[Finding]:
    """Return what stood against the change in its session, and what no run of the checks looks at again."""
    doubts = [found for found in verdict.evidence.findings if found.kind in ("disputed", "unfinished")]
    if verdict.status not in PROOF_STATUSES:
        text = f"the last turn that changed files did not finish ({verdict.sentence})"
        doubts.append(finding("unfinished", NOWHERE, text, about="cut off"))
    if state.plan and (steps := state.plan.open_steps):
        text = f"{count(len(steps), 'plan step')} open: {steps[0].title}"
        doubts.append(finding("unfinished", NOWHERE, text, about="plan"))
    return doubts


def _errors(verdict: TaskVerdict, amended: Collection[str]) -> list[Finding]:
    """No language server runs here, so the errors that the session's found stand, unless the user has mended them."""
    return [found for found in verdict.evidence.findings if found.kind == "silenced" and found.path not in amended]


@contextmanager
def _checked_out(config: Config, commit: str) -> Iterator[Path]:
    copy = CommitCopy(config.places)
    try:
        yield copy.make(commit)
    finally:
        copy.delete()
