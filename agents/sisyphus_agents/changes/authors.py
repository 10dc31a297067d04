"""Where a change gets its author: which of the changes between two snapshots are a running command's."""

import os
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from sisyphus_agents.changes.logs import HistoryReader, links
from sisyphus_agents.changes.objects import Objects
from sisyphus_agents.changes.patches import by_path
from sisyphus_agents.changes.snapshots import Snapshot, Snapshots
from sisyphus_agents.project.generated import is_disposable
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.files import FileEdit, Pair
from sisyphus_agents.store.file_history import FileHistory

_SOURCE = re.compile(r"\.(py|[cm]?[jt]sx?|vue|svelte|rs|go|rb|php|java|kt|swift|cs|c|cc|cpp|h|hpp|sh)$")
_STAMP = re.compile(rb"[0-9a-f]{7,}|\d+")
_COARSEST_CLOCK = 2 * 10**9  # nanoseconds, of any file system
_CLOCK_SLACK = 0.05  # seconds by which a file's time can lag the clock


class Neighbours:
    """The other sessions in this folder, whose logs say which changes are theirs."""

    def __init__(self, snapshots: Snapshots, own_log: Path) -> None:
        self.snapshots = snapshots
        self._own_log = own_log
        self._readers: dict[Path, HistoryReader] = {}

    def subtract(self, pairs: dict[str, Pair], old: Snapshot, new: Snapshot, opened: float) -> dict[str, Pair]:
        since, rest = old.time / 10**9, dict(pairs)
        for history in self._active(since) if pairs else ():
            for path, edits in by_path(one.edit for one in history.edits if one.at >= since).items():
                if path in rest:
                    before, after = rest[path]
                    rest[path] = (before, edits[0].before) if after == edits[-1].after else (edits[-1].after, after)
            for path in rest.keys() & history.writes.keys():
                rest[path] = rest[path][0], history.writes[path].before
            # Of two commands that run at once, the one that began later is the likelier author.
            if (theirs := history.command) and theirs.how == "command" and theirs.opened > opened:
                start = Snapshot.decode(self.snapshots.objects.get(theirs.snapshot))
                for path, (before, _) in self.snapshots.differences(start, new).items():
                    if path in rest:
                        rest[path] = rest[path][0], before
        return {path: pair for path, pair in rest.items() if pair[0] != pair[1]}

    def _active(self, since: float) -> list[FileHistory]:
        histories = []
        for link in links(self.snapshots.state):
            with suppress(OSError, UsageError):  # it was just removed, or a newer release wrote it
                is_recent = link.stat().st_mtime >= since - _CLOCK_SLACK or link.with_suffix(".open").exists()
                if is_recent and link.name != self._own_log.name:
                    histories.append(self._readers.setdefault(link, HistoryReader(link)).read())
        return histories


def edits_of(
    command: ev.CommandPending, pairs: dict[str, Pair], old: Snapshot, new: Snapshot, neighbours: Neighbours
) -> list[FileEdit]:
    snapshots = neighbours.snapshots
    pairs = snapshots.repository.without_checkouts(pairs, command.reflog_size, snapshots.objects)
    held = {before.blob for before, _ in pairs.values() if before}
    long_ago = old.time - (0 if _vanished(snapshots.root, old, new) else _COARSEST_CLOCK)
    edits = []
    for path, (before, after) in neighbours.subtract(pairs, old, new, command.opened).items():
        how, is_ignored = command.how, path in old.ignored.files or (not before and path in new.ignored.files)
        # A file that appears during a check is its output or the user's; a job's ignored files are a server's data.
        if (how == "check" and not before and not is_ignored) or (how == "background" and is_ignored):
            continue
        # An old file under a new name may be the only copy of one that no checkpoint held, so undo must ask.
        if after and not before and after.blob not in held and _is_older(snapshots.root / path, long_ago):
            how = "background"
        edits.append(FileEdit(path, before, after, command.by, how, is_ignored))
    return edits


def losses(root: Path, old: Snapshot, new: Snapshot, held: Collection[str]) -> list[str]:
    """What a command did to files that no checkpoint holds, in words for the user."""
    vanished = [path for path in _vanished(root, old, new) if path not in held]
    changed = {path for path, _ in old.huge.items() ^ new.huge.items() if path not in held} - set(vanished)
    lost = [f"{path} was removed, and no checkpoint holds it: it is ignored or huge." for path in vanished]
    moved = [folder for folder in old.repositories if not os.path.lexists(root / folder / ".git")]
    lost += [f"{folder}/.git was moved or removed, and no checkpoint holds a repository." for folder in moved]
    return lost + [f"{path} is too large for a checkpoint, and stays as it is." for path in sorted(changed)]


def is_check_output(snapshots: Snapshots, pairs: dict[str, Pair], old: Snapshot, edited: Collection[str]) -> bool:
    """Whether these changes during a check are all reports and build output, which call for no new run."""
    if not snapshots.repository.tracked().isdisjoint(pairs) or any(path in edited for path in pairs):
        return False
    sources = [path for path in pairs if _SOURCE.search(path) and not _is_compiled(snapshots.root / path)]
    folders = {"", *snapshots.folders_in(old.tree)} if sources else set()
    return not any(os.path.dirname(path) in folders for path in sources)


def is_new_stamp(objects: Objects, pair: Pair) -> bool:
    """Whether two versions differ only in times, counters and hashes."""
    old, new = (version and _STAMP.sub(b"", objects.get(version.blob)) for version in pair)
    return old is not None and old == new


def _is_compiled(path: Path) -> bool:
    stem, _, kind = path.name.partition(".")
    beside = (path.with_name(f"{stem}.{suffix}") for suffix in ("ts", "tsx", "mts", "cts"))
    return bool(re.search(r"^d\.|jsx?$", kind)) and any(map(os.path.exists, beside))


def _vanished(root: Path, old: Snapshot, new: Snapshot) -> list[str]:
    gone = sorted(old.skipped - new.skipped - old.ignored.whole)
    return [path for path in gone if not is_disposable(path) and not os.path.lexists(root / path)]


def _is_older(path: Path, time: int) -> bool:
    return os.path.lexists(path) and os.lstat(path).st_mtime_ns < time
