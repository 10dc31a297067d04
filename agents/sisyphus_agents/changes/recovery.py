"""Completes the record of sessions that were killed while they wrote files."""

import fcntl
import os
import sys
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.changes.added_folder import AddedFolder
from sisyphus_agents.changes.authors import Neighbours, edits_of
from sisyphus_agents.changes.logs import locked
from sisyphus_agents.changes.snapshots import NoSnapshot, Snapshot, Snapshots
from sisyphus_agents.changes.swap import roll_back
from sisyphus_agents.config.places import Places
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.files import FileEdit
from sisyphus_agents.store.journal import Journal


def recover(snapshots: Snapshots) -> None:
    """Also migrates what format 1 stored. Raises OSError."""
    state = snapshots.state
    has_format_1 = any(state.glob("*.turn")) or any(state.glob("*.open"))
    if not (has_format_1 or any(state.glob("logs/*.open"))) or not snapshots.root.is_dir():
        return
    (state / "logs").mkdir(exist_ok=True)
    with locked(state / "logs", fcntl.LOCK_EX):
        if has_format_1:
            from sisyphus_agents.changes.migration import migrate

            migrate(snapshots)
        for mark in sorted(state.glob("logs/*.open")):
            with locked(mark) as is_abandoned, suppress(UsageError):  # a log that cannot be read blocks no other
                if is_abandoned and mark.exists():
                    if (link := mark.with_suffix(".jsonl")).exists():
                        killed_at = max(mark.stat().st_mtime_ns, link.stat().st_mtime_ns)
                        _complete(snapshots, Journal(link.resolve(), visitor=True), killed_at)
                    mark.unlink()


def _complete(snapshots: Snapshots, journal: Journal, killed_at: int) -> None:
    roll_back(snapshots, journal)
    history, root = journal.state.files, snapshots.root

    def judged(edit: FileEdit) -> FileEdit:
        """A file that was written after the kill may be the user's."""
        is_later = edit.after and os.lstat(root / edit.path).st_ctime_ns > killed_at
        return replace(edit, how="background") if is_later else edit

    records: list[ev.FileRecord] = []
    for path, write in history.writes.items():
        edit = FileEdit(path, write.before, snapshots.objects.capture(root / path), write.by, "tool")
        records.append(ev.EditsRecorded(write.turn, (judged(edit),), at=killed_at / 10**9))
    if command := history.command:
        try:
            edits = tuple(map(judged, _edits_of_command(snapshots, journal, command)))
            records.append(ev.EditsRecorded(command.turn, edits, at=killed_at / 10**9))
        except (NoSnapshot, OSError) as error:
            lost = f"What the interrupted command changed is not known: {error}."
            records.append(ev.EditsRecorded(command.turn, lost=(lost,)))
        records.append(ev.CommandPending())
    journal.commit(*records, ev.HeadMoved(snapshots.repository.head()))  # a commit in the turn was the agent's


def _edits_of_command(snapshots: Snapshots, journal: Journal, command: ev.CommandPending) -> list[FileEdit]:
    history = journal.state.files
    old = replace(Snapshot.decode(snapshots.objects.get(command.snapshot)), time=int(command.opened * 10**9))
    new = snapshots.take(thorough=True)
    recorded = {one.edit.path: one.edit.after for one in history.edits[history.edits_before_command :]}
    pairs = {
        path: (recorded.get(path, before), after)
        for path, (before, after) in (snapshots.ignored_between(old, new) | snapshots.between(old, new)).items()
        if path not in history.writes
    }
    edits, watched = edits_of(command, pairs, old, new, Neighbours(snapshots, journal.path)), [snapshots.root]
    for root, blob, reflog_size in command.added:
        folder = AddedFolder(snapshots.places, Path(root), journal.path, watched)
        folder.seen = replace(Snapshot.decode(snapshots.objects.get(blob)), time=old.time)
        folder.reflog_size = reflog_size
        found, _ = folder.observe(command, history.writes.__contains__)
        edits += [replace(edit, before=recorded.get(edit.path, edit.before)) for edit in found]
        watched.append(folder.root)
    return edits


if __name__ == "__main__":
    workspace, config, data, folder = map(Path, sys.argv[1:])
    recover(Snapshots(Places(workspace, workspace, config, data), folder))
