"""Completes the record of sessions that were killed while they wrote files."""

import fcntl
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.changes.added_folder import AddedFolder
from sisyphus_agents.changes.authors import Attribution, attribute
from sisyphus_agents.changes.interval import Interval
from sisyphus_agents.changes.logs import locked
from sisyphus_agents.changes.neighbours import Neighbours
from sisyphus_agents.changes.snapshots import Care, NoSnapshot, Snapshot, Snapshots
from sisyphus_agents.changes.swap import roll_back
from sisyphus_agents.changes.windows import Window
from sisyphus_agents.changes.write_log import WriteLog
from sisyphus_agents.config.places import Places
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.files import FileEdit
from sisyphus_agents.store.journal import Journal
from sisyphus_agents.workspace.processes.write_witness import status_of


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
        """Unless its write was seen, a file that was written after the kill may be the user's."""
        status = status_of(str(root / edit.path)) if edit.certainty != "seen" else None
        return replace(edit, certainty="unsure") if status and status.st_ctime_ns > killed_at else edit

    records: list[ev.FileRecord] = []
    for path, write in history.writes.items():
        edit = FileEdit(path, write.before, snapshots.objects.capture(root / path), write.by, "tool")
        records.append(ev.EditsRecorded(write.turn, (judged(edit),), at=killed_at / 10**9))
    if command := history.command:
        try:
            for found in _changes_of_command(snapshots, journal, command):
                edits, losses = tuple(map(judged, found.edits)), tuple(loss.text for loss in found.losses)
                made, removed = tuple(found.folders), tuple(found.removed_folders)
                records.append(ev.EditsRecorded(command.turn, edits, made, losses, removed, at=killed_at / 10**9))
        except (NoSnapshot, OSError) as error:
            lost = f"What the interrupted command changed is not known: {error}."
            records.append(ev.EditsRecorded(command.turn, lost=(lost,)))
        records.append(ev.CommandPending())
    journal.commit(*records, ev.HeadMoved(snapshots.tracking.head()))  # a commit in the turn was the agent's


def _changes_of_command(snapshots: Snapshots, journal: Journal, command: ev.CommandPending) -> Iterator[Attribution]:
    """Yield what the command changed in the workspace, and then in each added folder."""
    history = journal.state.files
    logs = [WriteLog(Path(folder)) for folder in command.write_logs]
    window = Window(
        command.how, command.by, command.is_seen, command.opened, logs, not command.is_seen, is_closing=True
    )
    recorded = {logged.edit.path: logged.edit.after for logged in history.edits[history.edits_before_command :]}

    def stored(blob: str) -> Snapshot:
        snapshot = Snapshot.decode(snapshots.objects.get(blob))
        return replace(snapshot, time=command.snapshot_time or int(command.opened * 10**9))

    old, new = stored(command.snapshot), snapshots.take(Care.THOROUGH)
    pairs = {
        path: (recorded.get(path, before), after)
        for path, (before, after) in snapshots.between(old, new).items()
        if path not in history.writes and recorded.get(path, before) != after
    }

    def is_explained(path: str) -> bool:
        return path in history.writes or (path in recorded and path not in pairs)

    interval = Interval(snapshots, old, new, pairs, command.reflog_size, is_explained)
    yield attribute(interval, [window], Neighbours(snapshots.state, journal.path))
    watched = [snapshots.root]
    for root, blob, reflog_mark in command.added:
        folder = AddedFolder(snapshots.places, Path(root), journal.path, watched)
        folder.seen = stored(blob)
        folder.reflog_mark = reflog_mark
        found = folder.observe([window], Care.THOROUGH, history.writes.__contains__)
        found.edits = [replace(edit, before=recorded.get(edit.path, edit.before)) for edit in found.edits]
        watched.append(folder.root)
        yield found


if __name__ == "__main__":
    workspace, config, data, folder = map(Path, sys.argv[1:])
    recover(Snapshots(Places(workspace, workspace, config, data), folder))
