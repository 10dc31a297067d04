"""Changes several files, all or none: the log is told first, and an error or a kill rolls them back."""

import os
import sys
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from sisyphus_agents.changes.objects import remove_empty
from sisyphus_agents.changes.snapshots import Snapshots
from sisyphus_agents.config.paths import folders_of
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.files import FileEdit
from sisyphus_agents.store.journal import Journal
from sisyphus_agents.workspace.processes.crash_cleanup import CrashCleanup
from sisyphus_agents.workspace.root import require_root

_RECOVER_AT_ONCE = 'exec "$0" -I -m sisyphus_agents.changes.recovery "$@"'


def obstacles(root: Path, edits: Sequence[FileEdit]) -> dict[str, str]:
    """By path, why an edit could not be made."""
    found = {edit.path: "its folder is read-only" for edit in edits if not _may_write_beside(root / edit.path)}
    removed = {edit.path for edit in edits if not edit.after} - found.keys()
    for edit in edits:
        if edit.after and (reason := _in_the_way(root, edit.path, removed)):
            found[edit.path] = reason
    return found


def missing_folders(root: Path, edits: Sequence[FileEdit]) -> tuple[str, ...]:
    wanted = {folder for edit in edits if edit.after for folder in folders_of(edit.path)}
    return tuple(sorted(one for one in wanted if os.path.islink(root / one) or not os.path.isdir(root / one)))


def swap(snapshots: Snapshots, journal: Journal, edits: Sequence[FileEdit], done: ev.FileRecord) -> None:
    """Makes the edits and logs `done`. The caller holds a WritingMark. Raises OSError."""
    root, objects, places = snapshots.root, snapshots.objects, snapshots.places
    require_root(root)
    cleanup = CrashCleanup(_RECOVER_AT_ONCE, sys.executable, places.project, places.config, places.data, root)
    try:
        journal.commit(ev.SwapPending(tuple(edits), missing_folders(root, edits)))
        for edit in sorted(edits, key=lambda edit: edit.after is not None):  # removals make room first
            if objects.capture(root / edit.path) != edit.before:
                raise OSError(f"{edit.path} was changed meanwhile")
            objects.place(root / edit.path, edit.after)
        journal.commit(done)
    except BaseException:
        roll_back(snapshots, journal)
        raise
    finally:
        cleanup.dismiss()


def roll_back(snapshots: Snapshots, journal: Journal) -> None:
    """Of a swap that was cut short. A file that someone has changed since stays as it is."""
    if not (pending := journal.state.files.swap):
        return
    root, objects = snapshots.root, snapshots.objects
    for folder in {(root / edit.path).parent for edit in pending.edits}:
        with suppress(OSError):  # a draft that stays does no harm
            for draft in folder.glob(".sisyphus-????????.tmp"):
                draft.unlink()
    for edit in sorted(pending.edits, key=lambda edit: edit.before is not None):
        if objects.capture(root / edit.path) == edit.after:
            objects.place(root / edit.path, edit.before)
    remove_empty(root, pending.folders)
    journal.commit(ev.SwapPending())


def _may_write_beside(path: Path) -> bool:
    return os.access(next(folder for folder in path.parents if os.path.isdir(folder)), os.W_OK | os.X_OK)


def _in_the_way(root: Path, path: str, removed: Collection[str]) -> str:
    for folder in reversed(list(folders_of(path))):
        if folder in removed:
            return ""
        if os.path.islink(root / folder):
            return "its folder is now a link"
        if os.path.isfile(root / folder):
            return f"{folder} is now a file"
    for top, folders, files in () if os.path.islink(root / path) else os.walk(root / path):
        links = [name for name in folders if os.path.islink(f"{top}/{name}")]
        if any(os.path.relpath(f"{top}/{name}", root) not in removed for name in (*files, *links)):
            return "a folder has taken its place"
    return ""
