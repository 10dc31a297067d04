"""What shipping a session would do. Working that out changes no branch, no file and no index."""

import os
from dataclasses import dataclass

from msgspec.structs import replace

from sisyphus_agents.changes.branch_history import BranchHistory
from sisyphus_agents.config.options import Options
from sisyphus_agents.config.places import Places
from sisyphus_agents.engine.report import task_log
from sisyphus_agents.engine.shipping.contents import Contents, contents_of
from sisyphus_agents.engine.shipping.forges import Forge, Request, find_forge
from sisyphus_agents.engine.shipping.route import Checkout, Route, find_remote, free_branch, given_branch, route_to
from sisyphus_agents.engine.shipping.task import Task
from sisyphus_agents.orchestration.task import task_verdict
from sisyphus_agents.protocol.board import some
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.review.stored import Stored

_NAMED_COMMITS = 20


class Wishes(Data, frozen=True):
    branch: str | None = None
    message: str | None = None
    is_draft: bool = False
    wants_request: bool = True


@dataclass
class Plan:
    task: Task
    checkout: Checkout
    route: Route
    contents: Contents
    message: str  # empty where all is committed already
    is_draft: bool
    forge: Forge | None
    request: Request | None  # the one that is open already
    users_work: list[str]  # what of the user's own would go along, a line for each. It takes their consent.
    warnings: list[str]


def plan(options: Options, id: str | None, wishes: Wishes) -> Plan:
    """Work out what shipping a session would commit, push and open. Raises UsageError, Refusal or OSError."""
    if wishes.message is not None and not wishes.message.strip():
        raise UsageError("--message is empty.")
    task = Task(options, task_log(Places.find(options.cwd, options.home), id))
    checkout = Checkout(task.places.root)
    if not task_verdict(task.state):
        raise UsageError(f"Session {task.log.stem} has no change that stands, so there is nothing to ship.")
    stored = Stored(checkout.root, task.objects)
    contents = contents_of(stored, task.unshipped_work(checkout), task.secrets.is_secret)
    history = task.worktree.work.history if task.worktree else BranchHistory()
    route = _find_route(task, checkout, wishes.branch, history)
    message = ""
    warnings: list[str] = []
    if not contents.entries:
        _require_committed_work(task, checkout, route)
    elif wishes.message:
        message = wishes.message.strip()
    else:
        message, warnings = task.draft_message(checkout.root, contents)
    if not route.branch:
        subject = message.partition("\n")[0] or checkout.history.subjects(1)[0]
        route = replace(route, branch=free_branch(checkout, route.remote, subject))
    forge, request = find_forge(task.programs(checkout.root), route) if wishes.wants_request else (None, None)
    users_commits = [commit for commit in route.unpushed if not task.has_made(stored, commit)]
    users_work = _users_work(checkout, users_commits, contents, history)
    if secret_files := _secret_files_added(task, checkout, route):
        users_work.append(f"secret files that its commits add: {some(secret_files)}")
    return Plan(task, checkout, route, contents, message, wishes.is_draft, forge, request, users_work, warnings)


def _find_route(task: Task, checkout: Checkout, asked: str | None, history: BranchHistory) -> Route:
    """Its branch is empty where one is still to be named."""
    if asked is None:
        _require_branch_of_last_shipment(task, checkout)
    programs = task.programs(checkout.root)
    remote = find_remote(checkout, programs)
    branch = given_branch(checkout, remote, asked)
    return route_to(checkout, programs, remote, branch, _began_on(task, checkout, branch, history))


def _require_branch_of_last_shipment(task: Task, checkout: Checkout) -> None:
    """Shipping from another branch would open a second request, which lacks the first part of the work."""
    if not task.state.shipments:
        return
    last = task.state.shipments[-1]
    if last.branch != checkout.branch and checkout.has_branch(last.branch) and not checkout.contains(last.commit):
        raise UsageError(
            f"This session was shipped on the branch {last.branch}. "
            f"Run `git switch {last.branch}` and try again, or name a new branch with --branch NAME."
        )


def _require_committed_work(task: Task, checkout: Checkout, route: Route) -> None:
    on_the_branch = {file.path for file in checkout.history.differences(route.base, checkout.head)}
    if not any(logged.edit.path in on_the_branch for logged in task.state.files.edits):
        raise UsageError(
            f"There is nothing to ship: none of the change of session {task.log.stem} is uncommitted, "
            f"or in a commit that {route.remote.name}/{route.target} lacks."
        )


def _began_on(task: Task, checkout: Checkout, branch: str, history: BranchHistory) -> str:
    if earlier := [shipped for shipped in task.state.shipments if shipped.branch == branch]:
        return earlier[-1].target
    return history.made_from if task.worktree else checkout.branch


def _secret_files_added(task: Task, checkout: Checkout, route: Route) -> list[str]:
    """Whoever committed one, the push would publish it, even if a later commit has deleted it."""
    commits = "".join(f"{commit}\n" for commit in route.unpushed).encode()
    question = ("diff-tree", "--stdin", "-r", "-z", "--no-commit-id", "--no-renames", "--name-only", "--diff-filter=A")
    added = set(os.fsdecode(checkout.git(*question, feed=commits)).split("\0")) - {""}
    return sorted(path for path in added if task.secrets.is_secret(checkout.root / path))


def _users_work(checkout: Checkout, commits: list[str], contents: Contents, history: BranchHistory) -> list[str]:
    latest = commits[-_NAMED_COMMITS:]
    work = [checkout.word("log", "-1", "--format=the commit %h %s", commit, "--") for commit in latest]
    if more := len(commits) - len(work):
        work.insert(0, f"{more:,} earlier commits")
    if contents.entangled:
        work.append(f"uncommitted lines that cannot be told from the session's, in {some(contents.entangled)}")
    caught_up = {path for transfer in history.transfers if transfer.kind == "catch-up" for path in transfer.written}
    if brought := sorted(caught_up & contents.entries.keys()):
        work.append(f"what /catch-up brought from your folder, in {some(brought)}")
    return work
