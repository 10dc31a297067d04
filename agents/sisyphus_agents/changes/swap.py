"""Changes several files, all or none: the log is told first, and an error or a kill rolls them back."""

import os
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.changes.objects import remove_empty
from sisyphus_agents.changes.snapshots import Snapshots
from sisyphus_agents.changes.spelling import Spelling, folded
from sisyphus_agents.config.paths import folders_of
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.files import FileEdit, Version
from sisyphus_agents.store.journal import Journal
from sisyphus_agents.workspace.processes.crash_cleanup import CrashCleanup
from sisyphus_agents.workspace.root import require_root

_RECOVER_AT_ONCE = 'exec "$0" -I -m sisyphus_agents.changes.recovery "$@"'


def obstacles(root: Path, edits: Sequence[FileEdit]) -> dict[str, str]:
    """By path, why an edit could not be made."""
    found = {edit.path: "its folder is read-only" for edit in edits if not _may_write_beside(root / edit.path)}
    removed = {edit.path for edit in edits if not edit.after} - found.keys()
    spelling = Spelling(root)
    for edit in (edit for edit in edits if edit.after):
        twin = spelling.on_disk(edit.path)
        if twin != edit.path and twin not in removed and os.path.lexists(root / twin):
            found[edit.path] = f"{twin} has taken its place"
        elif reason := _in_the_way(root, edit.path, removed):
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
        for edit, current in _in_safe_order(snapshots, edits):
            if current != edit.before:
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
    backwards = [replace(edit, before=edit.after, after=edit.before) for edit in pending.edits]
    for edit, current in _in_safe_order(snapshots, backwards):
        if current == edit.before:
            objects.place(root / edit.path, edit.after)
    remove_empty(root, pending.folders)
    journal.commit(ev.SwapPending())


def _in_safe_order(snapshots: Snapshots, edits: Sequence[FileEdit]) -> Iterator[tuple[FileEdit, Version | None]]:
    """Yield each edit with its file as it stands. Removals come first, since they make room."""
    removals = [edit for edit in edits if not edit.after]
    writes = [edit for edit in edits if edit.after]
    spelling = Spelling(snapshots.root)
    for edit in removals:
        yield edit, spelling.capture(edit.path, snapshots.objects)
    _respell_folders(snapshots.root, removals, writes)
    spelling = Spelling(snapshots.root)
    for edit in writes:
        yield edit, spelling.capture(edit.path, snapshots.objects)


def _respell_folders(root: Path, removals: Sequence[FileEdit], writes: Sequence[FileEdit]) -> None:
    """Where letter case is ignored, files that move to another spelling of their folder take the folder along."""
    left = {folded(folder): folder for edit in removals for folder in folders_of(edit.path)}
    wanted = {folder for edit in writes for folder in folders_of(edit.path)}
    for folder in sorted(folder for folder in wanted if left.get(folded(folder), folder) != folder):
        if (present := Spelling(root).on_disk(folder)) != folder:
            os.rename(root / present, root / folder)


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
