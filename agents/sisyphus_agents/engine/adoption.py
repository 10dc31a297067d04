"""Gives a folder the store of a project that has gone missing, when the user names one of its sessions there.

This is for what `config/stores.py` cannot follow by itself: a store from before projects were listed, a copy whose
original was deleted, and a clone that took the original's place.
"""

import fcntl
import os
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.changes.branches import Branch
from sisyphus_agents.changes.joining import join_stores
from sisyphus_agents.changes.logs import HistoryReader, locked
from sisyphus_agents.changes.migration import migrate
from sisyphus_agents.changes.objects import Objects
from sisyphus_agents.changes.relinking import is_worktree_of
from sisyphus_agents.changes.snapshots import Snapshots
from sisyphus_agents.config.identity import has_landmarks
from sisyphus_agents.config.places import Places
from sisyphus_agents.git.entries import tree_entries
from sisyphus_agents.git.run import git
from sisyphus_agents.store import index
from sisyphus_agents.store.file_history import FileHistory
from sisyphus_agents.store.homes import Home, logs_of

_COMPARED_FILES = 200


def adopt(here: Places, log: Path, home: Home, *, resumes: bool) -> Places | None:
    """Return the session's places in this folder's project, or None if that is another one. Raises UsageError."""
    if home.store == here.store or not os.path.isdir(here.root):
        return None
    if home.project and not home.project.is_missing:
        return None
    _migrate_old_checkpoints(Places(home.cwd, home.root, here.config, here.data, store=home.store))
    adopted = replace(here, cwd=here.root / home.subfolder, store=home.store)
    verdict = _is_same_project(adopted, log, home)
    # With nothing to judge by, only the wish to go on with the session here is reason enough.
    if not (verdict or (verdict is None and resumes and adopted.cwd == here.cwd)):
        return None
    join_stores(here, adopted)
    return adopted


def _migrate_old_checkpoints(gone: Places) -> None:
    """A project is known by the files that its logs tell of, and format 1 kept those apart from the logs."""
    snapshots = Snapshots(gone, gone.root)
    if any(snapshots.state.glob("*.turn")) or any(snapshots.state.glob("*.open")):
        with suppress(OSError):  # then there is less to judge by
            (snapshots.state / "logs").mkdir(exist_ok=True)
            with locked(snapshots.state / "logs", fcntl.LOCK_EX):
                migrate(snapshots)


def _is_same_project(adopted: Places, log: Path, home: Home) -> bool | None:
    """Return None where the store holds nothing that could tell."""
    if worktree := index.header(log).worktree:
        branch = Branch(adopted, worktree)
        if branch.exists and not is_worktree_of(adopted.root, branch):
            return False
    if home.project and has_landmarks(adopted.root, home.project.landmarks):
        return True
    if home.project and adopted.root != home.root:
        return False  # the original may exist yet, and is known again when it is visited
    for other in sorted({log, *logs_of(adopted)}, key=os.path.getmtime, reverse=True):
        if (verdict := _fits_history(adopted, HistoryReader(other).read())) is not None:
            return verdict
    return None


def _fits_history(adopted: Places, history: FileHistory) -> bool | None:
    if history.head:
        with suppress(OSError):
            git(adopted.root, "cat-file", "-e", f"{history.head}^{{commit}}")
            return True
        return False
    contents = _last_contents(Objects(adopted), history)
    if not contents:
        return None
    unchanged = sum(_content(adopted.root / path) == content for path, content in contents.items())
    return unchanged >= len(contents) / 2


def _last_contents(objects: Objects, history: FileHistory) -> dict[str, bytes]:
    """Return some of the project's files as the session left them."""
    blobs: dict[str, str | None] = {}
    with suppress(OSError):  # the checkpoint is no longer kept
        for tree in [turn.tree for turn in history.turns_since(0) if turn.tree][-1:]:
            entries = tree_entries(objects.git("ls-tree", "-r", "-z", tree))
            blobs = {path: entries[path].blob for path in list(entries)[:_COMPARED_FILES]}
    for logged in history.edits[-_COMPARED_FILES:]:
        if not logged.taken_back:
            blobs[logged.edit.path] = logged.edit.after.blob if logged.edit.after else None
    contents = {}
    for path, blob in blobs.items():
        with suppress(OSError):
            if blob:
                contents[path] = objects.get(blob)
    return contents


def _content(path: Path) -> bytes | None:
    try:
        return path.read_bytes() if path.is_file() else None
    except OSError:
        return None
