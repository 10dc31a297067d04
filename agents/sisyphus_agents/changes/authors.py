"""Gives each change between two snapshots its author.

A process in the Linux sandbox records which files it writes, and those are its changes. Where a process cannot be
seen, every change while it ran is taken for its own, and is marked as judged by timing.
"""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.changes.databases import Databases
from sisyphus_agents.changes.interval import Interval
from sisyphus_agents.changes.losses import Loss, losses_by_timing, seen_losses, vanished
from sisyphus_agents.changes.neighbours import Neighbours
from sisyphus_agents.changes.seen_edits import SeenEdits
from sisyphus_agents.changes.windows import Window, likeliest_first
from sisyphus_agents.protocol.files import Certainty, FileEdit, Pair

_COARSEST_CLOCK = 2 * 10**9  # nanoseconds, of any file system


@dataclass
class Attribution:
    edits: list[FileEdit] = field(default_factory=list)
    losses: list[Loss] = field(default_factory=list)
    foreign: set[str] = field(default_factory=set)  # the files that someone else changed
    folders: set[str] = field(default_factory=set)  # that a process was seen to make
    removed_folders: set[str] = field(default_factory=set)  # empty ones that a process was seen to remove


def attribute(interval: Interval, windows: Sequence[Window], neighbours: Neighbours) -> Attribution:
    """Share the changes out among the windows that were open. Raises OSError."""
    windows = likeliest_first(windows)
    unseen = next((window for window in windows if not window.is_seen), None)
    processes = _seen_processes(interval, [window for window in windows if window.is_seen])
    found = Attribution()
    unclaimed = _claim(interval, processes, found)
    lacking = {path for seen in processes for path in seen.writes.unheld if interval.old.skips(path)}
    if unseen:
        found.edits += _edits_by_timing(interval, unseen, unclaimed, processes, neighbours)
        lacking.update(interval.old.huge, interval.old.ignored.unheld)
    else:
        found.foreign.update(unclaimed)
    may_have_moved_unheld = any(seen.took_unheld_files for seen in processes)
    found.edits = _with_doubts(interval, list(filter(_is_for_undo, found.edits)), may_have_moved_unheld)
    _keep_databases_whole(interval, found, lacking)
    _add_losses(interval, found, processes, unseen)
    return found


def _seen_processes(interval: Interval, windows: Sequence[Window]) -> list[SeenEdits]:
    """A process that two windows share, as when a command leaves it running, is the likelier one's."""
    owners = {log: window for window in reversed(windows) for log in window.logs}
    ordered = sorted(owners, key=lambda log: windows.index(owners[log]))
    outer = {path for path in interval.pairs if os.path.isabs(path)}
    writes = [log.take(interval.root, interval.old.time, interval.new.time, interval.inner, outer) for log in ordered]
    return [SeenEdits(interval, owners[own.log], own) for own in writes]


def _claim(interval: Interval, processes: Sequence[SeenEdits], found: Attribution) -> dict[str, Pair]:
    """Add the edits of the processes that were seen, and return the changes that none of them made."""
    unclaimed = {}
    for path, pair in interval.pairs.items():
        writers = [seen for seen in processes if seen.wrote(path)]
        if len(writers) == 1:
            found.edits += writers[0].edits_of(path, pair)
        elif writers:
            found.edits.append(_joint_edit(path, pair, writers))
        elif processes and os.path.isabs(path) and not processes[0].writes.log.watches(Path(path)):
            found.edits.append(processes[0].whole_edit(path, pair, "timing"))
        elif processes and _has_other_names(interval, path, processes):
            found.edits.append(processes[0].whole_edit(path, pair, "unsure"))
        else:
            unclaimed[path] = pair
    for seen in processes:
        found.edits += seen.edits_beyond_snapshots()
        found.foreign |= seen.shared_with_user & interval.pairs.keys()
        if seen.window.how != "check":
            found.folders.update(seen.made_folders())
            found.removed_folders |= seen.removed_folders()
    return unclaimed


def _joint_edit(path: str, pair: Pair, writers: Sequence[SeenEdits]) -> FileEdit:
    """Return a change that several processes made. It is in doubt if their steps show that someone came between."""
    own_steps = [seen.steps_of(path, pair) for seen in writers]
    steps = [step for steps in own_steps for step in steps]
    starts = {start for start, _ in steps}
    ends = {end for _, end in steps}
    has_gap = all(own_steps) and starts | {pair[1]} != ends | {pair[0]}
    return writers[0].whole_edit(path, pair, "unsure" if has_gap else "seen")


def _has_other_names(interval: Interval, path: str, processes: Sequence[SeenEdits]) -> bool:
    """Say whether a process may have written a file through a hard link."""
    file = interval.root / path
    return os.path.lexists(file) and os.lstat(file).st_nlink > 1 and any(seen.writes.spans for seen in processes)


def _edits_by_timing(
    interval: Interval, window: Window, pairs: dict[str, Pair], processes: Sequence[SeenEdits], neighbours: Neighbours
) -> list[FileEdit]:
    snapshots = interval.snapshots
    ignored = {
        path: pair for path, pair in interval.ignored_pairs.items() if not any(seen.wrote(path) for seen in processes)
    }
    pairs = snapshots.head_moves.without_checkouts(ignored | pairs, interval.reflog_mark, snapshots.objects)
    pairs, contested = neighbours.subtract(pairs, interval)
    return [
        FileEdit(
            path,
            *pair,
            window.by,
            window.how,
            ignored=interval.is_ignored(path, pair),
            certainty="unsure" if path in contested else "timing",
        )
        for path, pair in pairs.items()
    ]


def _is_for_undo(edit: FileEdit) -> bool:
    """A new file of a check's is its output. An ignored file that changes beside a job is a server's data."""
    if edit.how == "check":
        return bool(edit.before) or edit.ignored
    return not (edit.how == "background" and edit.ignored and edit.certainty == "timing")


def _with_doubts(interval: Interval, edits: Sequence[FileEdit], may_have_moved_unheld: bool) -> list[FileEdit]:
    """Mark the edits that undo must not take back unasked, though their author is known."""
    held = {edit.before.blob for edit in edits if edit.before}
    long_ago = interval.old.time - (0 if vanished(interval) else _COARSEST_CLOCK)

    def is_doubtful(edit: FileEdit) -> bool:
        if edit.how == "background" and edit.ignored:  # the user may have entered it through the job's server
            return True
        if edit.certainty == "seen" and not may_have_moved_unheld:  # so an old file was unpacked or copied
            return False
        # An old file under a new name may be the only copy of one that no checkpoint held.
        is_new_content = edit.after is not None and not edit.before and edit.after.blob not in held
        return is_new_content and _is_older(os.path.join(interval.root, edit.path), long_ago)

    return [replace(edit, certainty="unsure") if is_doubtful(edit) else edit for edit in edits]


def _keep_databases_whole(interval: Interval, found: Attribution, lacking: Collection[str]) -> None:
    """Drop the edits of a database that is held only in part, and doubt all parts of one where any is in doubt."""
    if not lacking and all(edit.certainty == "seen" for edit in found.edits):
        return
    databases = Databases(interval.root)
    changed = databases.among({edit.path for edit in found.edits if edit.before or edit.ignored}).keys()
    if not changed:
        return
    database_of = {edit.path: databases.name_of(edit.path) for edit in found.edits}
    partial = changed & set(map(databases.name_of, lacking))
    guessed = changed & _databases_with(found.edits, "timing", database_of)
    doubted = changed & _databases_with(found.edits, "unsure", database_of)
    doubted.update(databases.in_use(guessed - partial - doubted))  # whoever has it open may have written it
    kept = []
    for edit in found.edits:
        if database_of[edit.path] not in partial:
            kept.append(replace(edit, certainty="unsure") if database_of[edit.path] in doubted else edit)
    found.edits = kept
    for name in sorted(partial):
        found.losses.append(Loss(name, "was changed, and no checkpoint holds all of that database"))


def _databases_with(edits: Sequence[FileEdit], certainty: Certainty, names: dict[str, str]) -> set[str]:
    return {names[edit.path] for edit in edits if edit.certainty == certainty}


def _add_losses(interval: Interval, found: Attribution, processes: Sequence[SeenEdits], unseen: Window | None) -> None:
    held = {*interval.pairs, *(edit.path for edit in found.edits), *(loss.path for loss in found.losses)}
    losses = [loss for seen in processes for loss in seen_losses(interval, seen, held)]
    if unseen and unseen.how == "command":
        losses += losses_by_timing(interval, held)
        if interval.pairs and (commit := interval.snapshots.head_moves.reset_from(interval.reflog_mark)):
            what = f"was reset, and undo does not move it back. It was at {commit}"
            found.losses.append(Loss("The branch", what, is_destroyed=False))
    found.losses += [loss for loss in losses if not interval.is_explained(loss.path)]


def _is_older(path: str, time: int) -> bool:
    try:
        return os.lstat(path).st_mtime_ns < time
    except OSError:
        return False
