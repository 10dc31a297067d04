"""Puts into words what a command did that undo cannot take back."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

from sisyphus_agents.changes.ignored import treatment_of
from sisyphus_agents.changes.interval import Interval
from sisyphus_agents.changes.seen_edits import SeenEdits
from sisyphus_agents.changes.snapshots import Snapshot
from sisyphus_agents.config.paths import folders_of
from sisyphus_agents.project.generated import is_disposable
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.workspace.processes.write_witness import HOLD, NAME, PASS_OVER, stamp_of, status_of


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

    def is_its_doing(path: str) -> bool:
        """What it removed file by file was held or recorded as unheld, unless it was passed over."""
        return seen.moved_at(path) is not None or (seen.wrote(path) and treatment_of(root, path) == PASS_OVER)

    unheld = seen.writes.unheld
    changed = [path for path in unheld if path not in held and _stamp(root, path) != unheld[path] and old.skips(path)]
    rebuilt = {_top(old, path) for path in seen.writes.spans if os.path.isfile(root / path)} if changed else set()
    destroyed = [path for path in changed if _matters(root, _top(old, path), rebuilt)]
    return [
        *_removed_whole(path for path in vanished(interval) if is_its_doing(path)),
        *_destroyed(old, destroyed),
        *_repositories(interval, is_its_doing),
        *_too_large(interval, lambda path: seen.wrote(path) and path not in held and path not in old.huge),
    ]


def losses_by_timing(interval: Interval, held: Collection[str]) -> list[Loss]:
    """Return the losses of a command whose writes could not be seen."""
    root, old = interval.root, interval.old
    gone = {path for path in vanished(interval) if path not in held}
    unheld = {path: stamp for path, stamp in old.ignored.unheld.items() if _top(old, path) not in gone}
    destroyed = [path for path in unheld if path not in held and _stamp(root, path) != unheld[path]]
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


def _matters(root: Path, top: str, rebuilt: Collection[str]) -> bool:
    """Output that a command replaces by newer output is no loss."""
    treatment = treatment_of(root, top)
    return treatment == HOLD or (treatment == NAME and top not in rebuilt)


def _removed_whole(paths: Iterable[str]) -> Iterator[Loss]:
    return (Loss(path, "was removed, and no checkpoint holds it: it is ignored or huge") for path in paths)


def _destroyed(old: Snapshot, paths: Iterable[str]) -> Iterator[Loss]:
    by_top: dict[str, list[str]] = {}
    for path in sorted(paths):
        by_top.setdefault(_top(old, path), []).append(path)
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


def _top(snapshot: Snapshot, path: str) -> str:
    """Return the file or folder that the snapshot skips, and that has this path in it."""
    return next((folder for folder in folders_of(path) if folder in snapshot.skipped), path)


def _stamp(root: Path, path: str) -> object:
    return stamp_of(status_of(f"{root}/{path}"))
