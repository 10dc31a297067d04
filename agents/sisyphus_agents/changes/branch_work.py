"""What a session's worktree has changed, and how much of that has been landed."""

import json
import os
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from sisyphus_agents.changes.objects import Objects
from sisyphus_agents.changes.snapshots import NoSnapshot, Snapshot, Snapshots
from sisyphus_agents.config.files import write_atomically
from sisyphus_agents.config.places import Places
from sisyphus_agents.project.generated import is_disposable, is_environment, is_venv
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.files import Pair, Version


class BranchRecord(Data, frozen=True):
    sessions: tuple[str, ...] = ()
    # Each file as both sides last agreed on it.
    brought: dict[str, Version | None] = msgspec.field(default_factory=dict)
    landed_at: float = 0.0
    landed_by: str = ""  # the log of the session that changed the project's files


def read_record(path: Path) -> BranchRecord:
    """By the standard decoder, which takes file names that are not UTF-8."""
    try:
        return msgspec.convert(json.loads(path.read_bytes()), BranchRecord)
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise UsageError(f"The record of a worktree cannot be read: {error}.") from None


class BranchWork:
    def __init__(self, places: Places, name: str, key: str) -> None:
        """`places` are those of the worktree, and `key` is its name as a file's name."""
        self.name = name
        self.places = places
        self.root = places.root
        self.objects = Objects(places)
        records = places.project_data.resolve() / "branch-records"
        self._record = records / f"{key}.json"  # written last, so it marks a complete worktree
        self._base = records / f"{key}.base"
        self._pin = self.objects.home / "bases" / f"branch-{key}"

    @property
    def is_begun(self) -> bool:
        """Say whether the making of this worktree was started, however it ended."""
        return self._base.exists()

    @property
    def is_recorded(self) -> bool:
        return self._record.exists()

    @property
    def record(self) -> BranchRecord:
        return read_record(self._record)

    def reserve(self) -> None:
        """Note that the worktree is about to be made."""
        write_atomically(self._base, b"")

    def begin(self) -> None:
        """Note how the finished worktree stands, before any work is done in it."""
        base = Snapshots(self.places, self.root).take()
        write_atomically(self._pin, base.tree.encode())
        write_atomically(self._base, base.encode())
        self.save(BranchRecord())

    def holds_anything(self) -> bool:
        return any(self.changes())

    def changes(self) -> tuple[dict[str, Pair], list[str]]:
        """Its work, by whomever, and the ignored or huge files that were made or changed. Raises UsageError."""
        snapshots = Snapshots(self.places, self.root)
        try:
            base, now = Snapshot.decode(self._base.read_bytes()), snapshots.take()
            pairs = snapshots.between(base, now)
            # A file that is back as it was at first may have been landed otherwise.
            for path in self.record.brought.keys() - pairs.keys():
                pairs[path] = (version := self.objects.capture(self.root / path)), version
            made = {path for path in now.skipped - base.skipped if not is_disposable(path)}
            changed = set(_written_since(self.root, now.skipped & base.skipped, base.time))
        except (OSError, NoSnapshot) as error:
            raise UsageError(f"The worktree {self.name} cannot be read: {error}.") from None
        return pairs, sorted((made | changed) - pairs.keys())

    def note_agreed(self, versions: dict[str, Version | None], *, landed_by: Path | None = None) -> None:
        record = replace(self.record, brought=self.record.brought | versions)
        self.save(replace(record, landed_at=time.time(), landed_by=str(landed_by)) if landed_by else record)

    def save(self, record: BranchRecord) -> None:
        write_atomically(self._record, json.dumps(msgspec.to_builtins(record)).encode())

    def drop_record(self) -> None:
        """Mark the worktree as no longer whole, before its folder is deleted."""
        self._record.unlink(missing_ok=True)

    def forget(self) -> None:
        """Drop all that is kept about the worktree, once its folder is gone."""
        self._pin.unlink(missing_ok=True)
        self._base.unlink(missing_ok=True)


def _written_since(root: Path, paths: Iterable[str], moment: int) -> Iterator[str]:
    """Yield the files at or under these paths that were written after a time in nanoseconds."""
    for path in paths:
        place = root / path
        # Git lists each part of an environment that is ignored only by a .gitignore of its own.
        is_in_venv = place.parent != root and is_venv(place.parent)
        if is_disposable(path) or is_environment(place) or is_in_venv:
            continue
        with suppress(FileNotFoundError):  # it has gone meanwhile
            status = place.lstat()
            if stat.S_ISDIR(status.st_mode):
                yield from _written_since(root, (f"{path}/{name}" for name in os.listdir(place)), moment)
            elif status.st_ctime_ns > moment:
                yield path
