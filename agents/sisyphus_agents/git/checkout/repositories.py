"""Gives a copy its files and its git folder. There is one function for each kind of git folder that a copy can have."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from sisyphus_agents.git.checkout.copying import delete
from sisyphus_agents.git.repository import Repository
from sisyphus_agents.git.run import git

BYTE_FOR_BYTE = "* -text -eol -filter -ident -working-tree-encoding\n"
NO_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
_CHECKOUT_SECONDS = 1800

# The variables with which git finds a store of trees, such as that of the checkpoints.
Store = Mapping[str, str]


def add_worktree(origin: Path, root: Path, branch: str, commit: str) -> None:
    """Make a linked worktree of the user's repository, on a new branch."""
    Repository(origin, filters=True)("worktree", "add", "-q", "--no-checkout", "-b", branch, str(root), commit)
    _lend_keys(origin, root)
    # With no network, a large file that was never fetched stays a pointer, as it is in the project.
    offline = {"GIT_LFS_SKIP_DOWNLOAD_ERRORS": "1"}
    reset = ("reset", "-q", "--hard", "--no-recurse-submodules")
    Repository(root, filters=True, programs_in=origin)(*reset, env=offline, timeout=_CHECKOUT_SECONDS)


def forget_worktree(origin: Path, root: Path) -> None:
    """Take a worktree whose folder is gone off git's list."""
    with suppress(OSError):  # it is not on the list, or the project has gone
        # The second --force is for the lock that git holds while it makes one.
        Repository(origin, filters=True)("worktree", "remove", "--force", "--force", str(root))


def start_repository(root: Path, store: Store, tree: str, ignore_rules: bytes) -> None:
    """Make a repository of its own, whose one commit is a tree of the store."""
    root.mkdir()
    git(root, "init", "-q", "--template=", "--initial-branch=lane", env=NO_SETTINGS)
    (root / ".git/info").mkdir(exist_ok=True)
    (root / ".git/info/attributes").write_text(BYTE_FOR_BYTE)
    (root / ".git/info/exclude").write_bytes(ignore_rules)
    commit = git(root, "commit-tree", "-m", "The workspace when this lane started", tree, env=dict(store))
    pack = root / ".git/objects/pack/pack"  # it needs objects of its own, since a sandbox hides the store
    git(root, "pack-objects", "-q", "--revs", "--window=0", "--compression=1", str(pack), feed=commit, env=dict(store))
    git(root, "-c", "core.protectNTFS=false", "reset", "-q", "--hard", commit.decode().strip(), env=NO_SETTINGS)


def borrow_repository(origin: Path, root: Path) -> None:
    """Give a folder the history, refs, index and settings of the user's repository, with no way to change them."""
    folder = root / ".git"
    delete(folder)
    if not os.path.exists(origin / ".git"):
        return
    users = Repository(origin, filters=True)
    users("clone", "-q", "--mirror", "--shared", "--template=", "--origin=origin", str(origin), str(folder))
    git(folder, "config", "--file=config", "core.bare", "false")
    git(folder, "config", "--file=config", "--remove-section", "remote.origin")  # a push would reach the user's
    git(folder, "config", "--file=config", "include.path", str(users.git_path("config")))
    git(root, "update-index", "-z", "--index-info", feed=users("ls-files", "-z", "--stage"))
    _lend_keys(origin, root)


def _lend_keys(origin: Path, root: Path) -> None:
    """Git-crypt looks for its keys in the git folder of the checkout that it runs in."""
    keys = Repository(origin).git_path("git-crypt")
    if keys.is_dir():
        link = Repository(root).git_path("git-crypt")
        link.symlink_to(os.path.relpath(keys.resolve(), link.parent.resolve()))
