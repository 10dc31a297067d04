"""Puts into words what a command did that undo cannot take back."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

from sisyphus_agents.changes.ignored import treatment_of
from sisyphus_agents.changes.interval import Interval
from sisyphus_agents.changes.seen_edits import SeenEdits
from sisyphus_agents.changes.snapshots import Snapshot
from sisyphus_agents.project.generated import is_disposable
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.workspace.processes.write_witness import (
    HOLD,
    LOG,
    NAME,
    PASS_OVER,
    WHOLE_FOLDER,
    Stamp,
    stamp_of,
    status_of,
)


class Loss(Data, frozen=True):
    path: str
    what: str  # the rest of a sentence that begins with the path
    is_destroyed: bool = True  # something is gone, so the user is told at once and not only by an undo

    @property
    def text(self) -> str:
        return f"{self.path} {self.what}."


def seen_losses(interval: Interval, seen: SeenEdits, held: Collection[str]) -> list[Loss]:
    """Return the losses of a process whose writes were recorded."""
    root, old = interval.root, interval.old

    def was_passed_over(path: str) -> bool:
        """All else that it removed was held, or was recorded as unheld."""
        return seen.wrote(path) and treatment_of(root, path) == PASS_OVER

    return [
        *_removed_whole(filter(was_passed_over, vanished(interval))),
        *_destroyed(old, _unheld_and_changed(interval, seen, held)),
        *_repositories(interval, lambda path: seen.moved_at(path) is not None or was_passed_over(path)),
        *_too_large(interval, lambda path: seen.wrote(path) and path not in held and path not in old.huge),
    ]


def losses_by_timing(interval: Interval, held: Collection[str]) -> list[Loss]:
    """Return the losses of a command whose writes could not be seen."""
    root, old = interval.root, interval.old
    gone = {path for path in vanished(interval) if path not in held}
    unheld = {path: stamp for path, stamp in old.ignored.unheld.items() if old.skipped_top(path) not in gone}
    destroyed = [path for path in unheld if path not in held and _has_changed(root, path, unheld[path])]
    destroyed = [path for path in destroyed if not _is_longer_log(interval, path, unheld[path])]
    return [
        *_removed_whole(sorted(gone)),
        *_destroyed(old, destroyed),
        *_repositories(interval, lambda _: True),
        *_too_large(interval, lambda path: path not in held and path not in gone),
    ]


def vanished(interval: Interval) -> list[str]:
    """Return the files and folders that no checkpoint holds whole, and that are gone."""
    gone = sorted(interval.old.skipped - interval.new.skipped - interval.old.ignored.whole)
    return [path for path in gone if not is_disposable(path) and not os.path.lexists(interval.root / path)]


def _unheld_and_changed(interval: Interval, seen: SeenEdits, held: Collection[str]) -> list[str]:
    """Return the files of value that a process changed, and of which neither a snapshot nor its log has a copy."""
    root, old = interval.root, interval.old
    changed = [
        path
        for path, stamp in seen.writes.unheld.items()
        if path not in held and old.skips(path) and _has_changed(root, path, stamp)
    ]
    if not changed:
        return []
    rebuilt = {old.skipped_top(path) for path in seen.writes.spans if os.path.isfile(root / path)}
    of_value = {top for top in set(map(old.skipped_top, changed)) if _matters(root, top, rebuilt)}
    return [path for path in changed if old.skipped_top(path) in of_value]


def _is_longer_log(interval: Interval, path: str, before: Stamp | None) -> bool:
    now = status_of(f"{interval.root}/{path}")
    has_grown = before is not None and now is not None and now.st_size >= before[1]
    return has_grown and treatment_of(interval.root, interval.old.skipped_top(path)) == LOG


def _matters(root: Path, top: str, rebuilt: Collection[str]) -> bool:
    """Output that a command replaces by newer output is no loss."""
    treatment = treatment_of(root, top)
    return treatment in (HOLD, LOG) or (treatment == NAME and top not in rebuilt)


def _removed_whole(paths: Iterable[str]) -> Iterator[Loss]:
    return (Loss(path, "was removed, and no checkpoint holds it: it is ignored or huge") for path in paths)


def _destroyed(old: Snapshot, paths: Iterable[str]) -> Iterator[Loss]:
    by_top: dict[str, list[str]] = {}
    for path in sorted(paths):
        by_top.setdefault(old.skipped_top(path), []).append(path)
    for top, inside in by_top.items():
        if len(inside) == 1:
            yield Loss(inside[0], "was removed or changed, and no checkpoint holds it: it is ignored or huge")
        else:
            yield Loss(
                top, f"had {len(inside):,} files removed or changed that no checkpoint holds, such as {inside[0]}"
            )


def _repositories(interval: Interval, is_its_doing: Callable[[str], bool]) -> Iterator[Loss]:
    for folder in filter(is_its_doing, interval.old.repositories):
        if not os.path.lexists(interval.root / folder / ".git"):
            yield Loss(f"{folder}/.git", "was moved or removed, and no checkpoint holds a repository")


def _too_large(interval: Interval, is_its_doing: Callable[[str], bool]) -> Iterator[Loss]:
    changed = {path for path, _ in interval.old.huge.items() ^ interval.new.huge.items()}
    for path in sorted(filter(is_its_doing, changed)):
        yield Loss(path, "is too large for a checkpoint, and stays as it is", is_destroyed=path in interval.old.huge)


def _has_changed(root: Path, path: str, stamp: Stamp | None) -> bool:
    status = status_of(f"{root}/{path}")
    return status is None if stamp == WHOLE_FOLDER else stamp_of(status) != stamp
