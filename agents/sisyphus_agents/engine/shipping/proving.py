"""Proves a commit in a checkout of its own, where none of the user's uncommitted files can help it."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.changes.commit_copy import CommitCopy
from sisyphus_agents.config.layers import Config
from sisyphus_agents.config.options import Options
from sisyphus_agents.engine.check import OnEvent, masked, prove_since
from sisyphus_agents.orchestration.task import TaskVerdict, task_verdict
from sisyphus_agents.proof.examples.judging import HeldTo
from sisyphus_agents.proof.findings import NOWHERE, finding
from sisyphus_agents.proof.inquiry import Terms
from sisyphus_agents.proof.waivers import with_waivers
from sisyphus_agents.protocol.proof import GREEN, Finding
from sisyphus_agents.protocol.records import Evidence
from sisyphus_agents.protocol.text import count
from sisyphus_agents.store.judgements import PROOF_STATUSES
from sisyphus_agents.store.state import State


def prove_commit(config: Config, options: Options, state: State, commit: str, base: str, on_event: OnEvent) -> Evidence:
    """Prove what a commit changes since `base`, with the session's examples and waivers."""
    verdict = task_verdict(state)
    assert verdict
    with _checked_out(config, commit) as root:
        there = replace(config, places=config.places.in_worktree(root))
        _, evidence = asyncio.run(prove_since(there, options, base, _terms(options, state, verdict), on_event))
    assert evidence.proof
    findings = {found.id: found for found in (*evidence.findings, *_doubts(state, verdict))}
    review = verdict.evidence.proof.review if verdict.evidence.proof else ""
    proof = replace(evidence.proof, findings=tuple(findings.values()), review=review)
    return masked(with_waivers(replace(evidence, proof=proof), state.waivers.findings, state.waivers.excuses), config)


def _terms(options: Options, state: State, verdict: TaskVerdict) -> Terms:
    proof = verdict.evidence.proof

    async def examples() -> HeldTo:
        """One that no proof of this change has listed belongs to other work."""
        listed = {example.id for example in proof.examples} if proof else set()
        return HeldTo(state.standing_examples, {example.id for example in state.standing_examples} - listed)

    is_unproved_fix = any(found.kind == "unproved" for found in verdict.evidence.findings)
    intent = "fix" if is_unproved_fix else ""
    were_old_failures_waived = verdict.status in GREEN and any(check.waived for check in verdict.evidence.checks)
    return Terms(
        intent=intent, allows_failing=options.allow_failing or were_old_failures_waived, afresh=True, examples=examples
    )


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


@contextmanager
def _checked_out(config: Config, commit: str) -> Iterator[Path]:
    copy = CommitCopy(config.places)
    try:
        yield copy.make(commit)
    finally:
        copy.delete()
