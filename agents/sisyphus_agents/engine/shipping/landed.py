"""Commits what a landing brought, and nothing else, so that each task becomes a commit of its own."""

from dataclasses import dataclass

from sisyphus_agents.changes import patches
from sisyphus_agents.changes.branch_history import find_log
from sisyphus_agents.changes.logs import HistoryReader
from sisyphus_agents.config.options import Options
from sisyphus_agents.config.places import Places
from sisyphus_agents.engine.report import task_log
from sisyphus_agents.engine.shipping import commits
from sisyphus_agents.engine.shipping.contents import Contents, contents_of
from sisyphus_agents.engine.shipping.route import Checkout
from sisyphus_agents.engine.shipping.task import Task
from sisyphus_agents.protocol.board import some
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.review.stored import Stored


@dataclass
class LandedCommit:
    task: Task
    checkout: Checkout
    contents: Contents
    message: str
    warnings: list[str]

    def make(self) -> str:
        """Return the commit's id. Raises Refusal or OSError."""
        checkout = self.checkout
        with (
            commits.on_branch(checkout, checkout.branch),
            commits.committed(checkout, self.task.programs(checkout.root), self.contents, self.message) as commit,
        ):
            return commit


def prepare(options: Options, id: str) -> LandedCommit:
    """Work out the commit of all that a session's worktree has landed. Raises UsageError, Refusal or OSError."""
    task = Task(options, task_log(Places.find(options.cwd, options.home), id))
    assert task.worktree
    checkout = Checkout(task.places.project)
    landings = [transfer.session for transfer in task.worktree.work.history.transfers if transfer.kind == "landing"]
    logs = [log for session in dict.fromkeys(landings) if (log := find_log(task.places, session))]
    edits = [logged.edit for log in logs for logged in HistoryReader(log).read().edits if patches.is_agents(logged)]
    work = patches.by_path(edit for edit in edits if edit.how != "check")
    contents = contents_of(Stored(checkout.root, task.objects), work, task.secrets.is_secret)
    if contents.entangled:
        files = some(contents.entangled)
        raise Refusal(f"It is landed, but not committed: it cannot be told from uncommitted lines of yours in {files}.")
    if not contents.entries:
        raise Refusal("All that was landed is committed already.")
    message, warnings = task.draft_message(checkout.root, contents)
    return LandedCommit(task, checkout, contents, message, warnings)
