"""The report on a session's whole change."""

import shlex
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from sisyphus_agents.git.repository import Repository
from sisyphus_agents.git.run import GitError
from sisyphus_agents.orchestration.task import TaskVerdict, standing_work, task_verdict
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
    return Report(evidence.proof.status, evidence.proof.reason, evidence, shipped.commit, True, shipped.base, command)


def _in_repository(state: State, verdict: TaskVerdict, repository: Repository) -> Report:
    head = repository.head()
    is_committed = bool(head) and not _has_uncommitted(repository, standing_work(state.files))
    base = state.shipments[-1].base if state.shipments else _starting_commit(state, repository)
    if is_committed and base == head:  # the change was put aside, as by `git stash`
        is_committed = False
    command = check_command("" if base == head else base, verdict.evidence) if head else ""
    return Report(verdict.status, verdict.reason, verdict.evidence, head, is_committed, base, command)


def _starting_commit(state: State, repository: Repository) -> str:
    """Return the latest commit of this branch that is older than the session's first edit."""
    before = f"--before=@{int(state.files.turns_since(0)[0].at)}"
    return repository("rev-list", "--ignore-missing", "-1", "--first-parent", before, "HEAD", "--").decode().strip()


def _has_uncommitted(repository: Repository, paths: Iterable[str]) -> bool:
    changed = {file.path for file in repository.changes_since("HEAD", renames=False)}
    return not changed.union(repository.untracked()).isdisjoint(paths)
