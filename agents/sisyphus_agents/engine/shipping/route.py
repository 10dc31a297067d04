"""Where a change is shipped to: the remote, the branch, and the branch that it is to be merged into."""

import itertools
import os
import re
from pathlib import Path

from sisyphus_agents.engine.shipping.programs import ProgramFailed, Programs
from sisyphus_agents.git.history import History
from sisyphus_agents.git.repository import Repository
from sisyphus_agents.git.run import OR_NONE, GitError
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.text import headline

_USUAL_DEFAULTS = ("main", "master")
_LONGEST_NAME = 48
_LINKING_WORDS = {"a", "an", "and", "as", "at", "by", "for", "from", "in", "of", "on", "or", "the", "to", "with"}
# The file by which git knows that each of these is under way.
_UNDER_WAY = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


class Remote(Data, frozen=True):
    name: str
    address: str
    is_the_only_one: bool
    default: str
    heads: dict[str, str]  # the commit of each of its branches, as it has just told


class Checkout:
    """The user's checkout, as shipping finds it. Raises UsageError where no commit can be made in it."""

    def __init__(self, root: Path) -> None:
        if not os.path.exists(root / ".git"):
            raise UsageError("This is not a git repository, so there is nothing to commit to.")
        self.root = root
        self.git = Repository(root, filters=True)
        self.history = History(root)
        self.head = self.git.head()
        self.branch = self.word("branch", "--show-current")  # empty for a detached HEAD
        for name, what in _UNDER_WAY.items():
            if self.git.git_path(name).exists():
                raise UsageError(f"A {what} is in progress. Finish it, or run `git {what} --abort`, and try again.")
        if not self.head:
            raise UsageError("This repository has no commit yet. Make the first one, and try again.")
        if conflicts := sorted(self.git.index().conflicts):
            raise UsageError(f"{headline(conflicts[0])} has a conflict. Settle it, run `git add`, and try again.")

    def word(self, *args: str) -> str:
        return os.fsdecode(self.git(*args, exit_codes=OR_NONE)).strip()

    def has_branch(self, name: str) -> bool:
        return bool(self.history.commit(f"refs/heads/{name}"))

    def contains(self, commit: str) -> bool:
        """Say whether a commit, which this clone may lack, is HEAD or one of its ancestors."""
        return bool(self.history.commit(commit)) and self.history.merge_base(commit, self.head) == commit


class Route(Data, frozen=True):
    remote: Remote
    branch: str
    target: str
    base: str  # the commit at which the branch leaves the target
    unpushed: list[str]  # the commits of HEAD that the remote lacks, oldest first


def find_remote(checkout: Checkout, programs: Programs) -> Remote:
    """Ask the remote what it has, since this clone's own notes on that may be old."""
    names = checkout.word("remote").split()
    name = _chosen_remote(checkout, names)
    try:
        listing = programs.output("git", "ls-remote", "--symref", "--", name, "HEAD", "refs/heads/*")
    except ProgramFailed as failure:
        raise UsageError(f"The remote {name} cannot be reached, so nothing was done.\n{failure}") from None
    heads = {branch: commit for commit, branch in re.findall(r"(?m)^(\w+)\trefs/heads/(.+)$", listing)}
    named = re.findall(r"(?m)^ref: refs/heads/(.+)\tHEAD$", listing)
    default = next((branch for branch in (*named, *_USUAL_DEFAULTS) if branch in heads), None)
    if not default:
        raise UsageError(f"The remote {name} has no default branch to merge into. Push yours first, and try again.")
    return Remote(name, checkout.word("remote", "get-url", "--", name), len(names) == 1, default, heads)


def _chosen_remote(checkout: Checkout, names: list[str]) -> str:
    if not names:
        raise UsageError("This repository has no remote. Add one with `git remote add origin ADDRESS`, and try again.")
    keys = (f"branch.{checkout.branch}.pushRemote", "remote.pushDefault", f"branch.{checkout.branch}.remote")
    wanted = [*map(checkout.git.setting, keys), "origin", *(names if len(names) == 1 else ())]
    if chosen := next((name for name in wanted if name in names), None):
        return chosen
    raise UsageError("There are several remotes. Choose one with `git config remote.pushDefault NAME`, and try again.")


def given_branch(checkout: Checkout, remote: Remote, asked: str | None) -> str:
    """Return the branch that was asked for or is checked out. It is empty where one has to be named."""
    is_on_default = checkout.branch in (remote.default, *_USUAL_DEFAULTS)
    if asked is None and not checkout.branch:
        raise UsageError("HEAD is detached. Switch to a branch, or name a new one with --branch NAME.")
    if asked is None and is_on_default:
        return ""
    name = checkout.branch if asked is None else asked
    if name == remote.default:
        raise UsageError(f"{name} is the default branch, which is never pushed to. Name another with --branch NAME.")
    if name != checkout.branch:
        _require_new(checkout, remote, name)
    elif name in remote.heads and not checkout.contains(remote.heads[name]):
        raise UsageError(
            f"{remote.name}/{name} has commits that this branch lacks, and a push is never forced. "
            "Pull them, or name a new branch with --branch NAME."
        )
    return name


def _require_new(checkout: Checkout, remote: Remote, name: str) -> None:
    try:
        is_valid = checkout.word("check-ref-format", "--branch", name) == name and name != "@"
    except (GitError, ValueError):
        is_valid = False
    if not is_valid:
        raise UsageError(f"--branch: {headline(name)!r} is no branch name. Try one like fix-login.")
    if taken := _in_the_way(checkout, remote, name):
        raise UsageError(f"There is a branch {taken} already. Switch to it, or name another with --branch NAME.")


def _in_the_way(checkout: Checkout, remote: Remote, name: str) -> str:
    """Return a branch that has this name. Git also cannot keep both `a` and `a/b`."""
    local = checkout.word("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").split("\n")
    shown = {branch: f"{remote.name}/{branch}" for branch in remote.heads} | {branch: branch for branch in local}
    for branch, label in shown.items():
        if f"{branch}/".startswith(f"{name}/") or name.startswith(f"{branch}/"):
            return label
    return ""


def free_branch(checkout: Checkout, remote: Remote, subject: str) -> str:
    """Make an unused name of a commit's subject."""
    stem = branch_name(subject)
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(name for name in names if not _in_the_way(checkout, remote, name))


def branch_name(subject: str) -> str:
    """Join a subject's words. A long one is cut after a whole word, and does not end in one like "the"."""
    name = "-".join(re.findall(r"[^\W_]+", subject.lower()))
    if len(name) > _LONGEST_NAME:
        words = name[: _LONGEST_NAME + 1].split("-")[:-1]
        while words and words[-1] in _LINKING_WORDS:
            words.pop()
        name = "-".join(words)
    return name or "change"


def route_to(checkout: Checkout, programs: Programs, remote: Remote, branch: str, began_on: str) -> Route:
    """The request goes to the branch that the work `began_on`, if the remote has that, and else to the default one."""
    target = began_on if began_on in remote.heads and began_on != branch else remote.default
    tip = _known_tip(checkout, programs, remote, target)
    if not (base := checkout.history.merge_base(tip, checkout.head)):
        advice = " This clone is shallow: run `git fetch --unshallow`." if checkout.history.is_shallow() else ""
        raise UsageError(f"This branch and {remote.name}/{target} have no commit in common.{advice}")
    # A branch that has moved on since the last fetch is known only by its old tip.
    old_tips = [f"refs/remotes/{remote.name}/{name}" for name in remote.heads]
    pushed = "".join(f"^{commit}\n" for commit in (tip, *remote.heads.values(), *old_tips))
    question = ("rev-list", "--reverse", "--ignore-missing", "--stdin", checkout.head, "--")
    return Route(remote, branch, target, base, checkout.git(*question, feed=os.fsencode(pushed)).decode().split())


def _known_tip(checkout: Checkout, programs: Programs, remote: Remote, branch: str) -> str:
    """Return the latest commit of a remote branch, which is fetched if this clone lacks it."""
    tip = remote.heads[branch]
    if not checkout.history.commit(tip):
        try:
            programs.output("git", "fetch", "-q", "--no-tags", "--", remote.name, f"refs/heads/{branch}")
        except ProgramFailed as failure:
            raise UsageError(f"{remote.name}/{branch} cannot be fetched, so nothing was done.\n{failure}") from None
    return tip
