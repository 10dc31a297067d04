"""The report on a session's whole change."""

import shlex
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.git.repository import Repository
from sisyphus_agents.git.run import GitError
from sisyphus_agents.orchestration.task import TaskVerdict, task_verdict
from sisyphus_agents.proof.repeating import check_command
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.report import Report
from sisyphus_agents.store.state import State


def task_report(state: State, root: Path) -> Report | None:
    """Return None if no change of the session's stands. Blocks."""
    if not (verdict := task_verdict(state)):
        return None
    if verdict.commit:
        return shipped_report(state.shipments[-1])
    with suppress(GitError):  # there is no repository, or the folder has gone
        return _in_repository(state, verdict, Repository(root))
    return Report(verdict.status, verdict.reason, verdict.evidence)


def shipped_report(shipped: ev.Shipped) -> Report:
    evidence = shipped.evidence
    assert evidence.proof
    switch = shlex.join(["git", "switch", "--detach", shipped.commit[:12]])
    command = f"{switch}\n{check_command(shipped.base, evidence)}"
    report = Report(evidence.proof.status, evidence.proof.reason, evidence)
    return replace(report, commit=shipped.commit, is_committed=True, base=shipped.base, command=command)


def _in_repository(state: State, verdict: TaskVerdict, repository: Repository) -> Report:
    head = repository.head()
    base = state.shipments[-1].base if state.shipments else _starting_commit(state, repository)
    command = check_command("" if base == head else base, verdict.evidence) if head else ""
    return Report(verdict.status, verdict.reason, verdict.evidence, head, base=base, command=command)


def _starting_commit(state: State, repository: Repository) -> str:
    """Return the latest commit of this branch that is older than the session's first edit."""
    before = f"--before=@{int(state.files.turns_since(0)[0].at)}"
    return repository("rev-list", "--ignore-missing", "-1", "--first-parent", before, "HEAD", "--").decode().strip()
