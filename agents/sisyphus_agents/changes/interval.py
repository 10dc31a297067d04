"""What changed in a folder between two snapshots, before anyone is named as its author."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from sisyphus_agents.changes.snapshots import Snapshot, Snapshots
from sisyphus_agents.protocol.files import Pair


@dataclass
class Interval:
    snapshots: Snapshots
    old: Snapshot
    new: Snapshot
    pairs: dict[str, Pair]  # the changes of files that a snapshot holds or a file tool wrote
    reflog_mark: int  # how far the log of HEAD's moves had come at its start
    is_explained: Callable[[str], bool]  # whether a file is followed because a file tool wrote it
    inner: tuple[str, ...] = ()  # the full paths, each with a slash, of folders in it that are watched by themselves
    ends_turn: bool = False

    @classmethod
    def between(
        cls,
        snapshots: Snapshots,
        old: Snapshot,
        new: Snapshot,
        reflog_mark: int,
        is_explained: Callable[[str], bool] = lambda _: False,
        inner: tuple[str, ...] = (),
    ) -> "Interval":
        """Return the interval of all that differs between two snapshots, but for the files that are explained."""
        pairs = {path: pair for path, pair in snapshots.between(old, new).items() if not is_explained(path)}
        return cls(snapshots, old, new, pairs, reflog_mark, is_explained, inner)

    @property
    def root(self) -> Path:
        return self.snapshots.root

    @cached_property
    def ignored_pairs(self) -> dict[str, Pair]:
        """The changes of the ignored files that were held at its start."""
        pairs = self.snapshots.ignored_between(self.old, self.new)
        return {path: pair for path, pair in pairs.items() if not self.is_explained(path)}

    def is_ignored(self, path: str, pair: Pair) -> bool:
        if self.is_explained(path):
            return False
        return path in self.old.ignored.files or (not pair[0] and path in self.new.ignored.files)
