"""What is kept about a session's worktree: its sessions, how it began, and what has been landed."""

import os
import shutil
import stat
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from sisyphus_agents.changes.branch_base import SharedHistory
from sisyphus_agents.changes.branch_history import BranchHistory, Transfer, read_json, write_json
from sisyphus_agents.changes.branch_merge import BranchMerge, is_too_large
from sisyphus_agents.changes.branch_migration import Migration
from sisyphus_agents.changes.logs import locked
from sisyphus_agents.changes.objects import Objects
from sisyphus_agents.changes.snapshots import NoSnapshot, Snapshot, Snapshots
from sisyphus_agents.config.files import write_atomically
from sisyphus_agents.config.places import Places
from sisyphus_agents.git.merge_side import Side
from sisyphus_agents.git.merge_store import MergeStore
from sisyphus_agents.project.generated import DISPOSABLE, is_disposable, is_environment, is_venv
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.files import Version


class BranchRecord(Data, frozen=True):
    sessions: tuple[str, ...] = ()
    landed_at: float = 0.0
    landed_by: str = ""  # the session that last changed the project's files; in format 2, the path of its log
    # In format 2, each file as both sides last agreed on it. Only the migration reads it.
    brought: dict[str, Version | None] = msgspec.field(default_factory=dict)

    @property
    def landing_session(self) -> str:
        return Path(self.landed_by).stem


def read_record(path: Path) -> BranchRecord:
    return read_json(path, BranchRecord)


class BranchWork:
    def __init__(self, places: Places, name: str, key: str) -> None:
        """`places` are those of the worktree, and `key` is its name as a file's name."""
        self.name = name
        self.places = places
        self.root = places.root
        self.objects = Objects(places)
        records = places.project_data.resolve() / "branch-records"
        self._record = records / f"{key}.json"  # written last, so it marks a complete worktree
        self._first_snapshot = records / f"{key}.base"  # tells which ignored files it began with
        self._kept = records / f"{key}.merges"  # the history, and the git objects that it names
        self._history = self._kept / "history.json"
        self._format_2_pin = self.objects.home / "bases" / f"branch-{key}"

    @property
    def is_begun(self) -> bool:
        """Say whether the making of this worktree was started, however it ended."""
        return self._first_snapshot.exists()

    @property
    def is_recorded(self) -> bool:
        return self._record.exists()

    @property
    def record(self) -> BranchRecord:
        return read_record(self._record)

    @property
    def history(self) -> BranchHistory:
        """What has passed between it and the project. One of format 2 has none before its next merge."""
        return read_json(self._history, BranchHistory) if self._history.exists() else BranchHistory()

    def reserve(self) -> None:
        """Note that the worktree is about to be made."""
        write_atomically(self._first_snapshot, b"")

    def begin(self) -> None:
        """Note how the finished worktree stands, before any work is done in it."""
        with self._scratch_folder() as scratch:
            worktree = self._side(self.root, scratch)
            committed = SharedHistory.of(worktree.store, worktree.heads)
            start = Transfer("start", committed.tree, worktree.tree, tuple(worktree.heads))
            made_from = self._store(self.places.project, scratch).branch()
            history = BranchHistory(made_from, worktree.heads[0], (start,) if start.before != start.after else ())
            self._save_history(worktree.store, history, history.transfers)
        write_atomically(self._first_snapshot, Snapshots(self.places, self.root).take().encode())
        self.save(BranchRecord())

    def holds_anything(self) -> bool:
        """Say whether deleting the worktree would lose anything. Raises UsageError."""
        with self.merging() as merge:
            landing = merge.landing(self.name)
            unlanded = (landing.edits, landing.conflicts, landing.left_out, landing.withheld)
            return any(unlanded) or bool(self.ignored_work(merge))

    @contextmanager
    def merging(self) -> Iterator[BranchMerge]:
        """Read the worktree and the project as they stand, for a merge between them. Raises UsageError."""
        try:
            with self._scratch_folder() as scratch:
                project = self._side(self.places.project, scratch)
                worktree = self._side(self.root, scratch)
                if not self._history.exists():
                    self._migrate(project, worktree)
                yield BranchMerge(self.places, project, worktree, read_json(self._history, BranchHistory))
        except (OSError, NoSnapshot) as error:
            raise UsageError(f"The worktree {self.name} cannot be merged: {error}.") from None

    def ignored_work(self, merge: BranchMerge) -> list[str]:
        """Return the files that were made or changed in the worktree, and that no merge sees."""
        first = Snapshot.decode(self._first_snapshot.read_bytes())
        now = Snapshots(self.places, self.root).take()
        made = {path for path in now.skipped - first.skipped if not is_disposable(path)}
        changed = set(_written_since(self.root, now.skipped & first.skipped, first.time))
        return sorted((made | changed) - merge.worktree.entries.keys())

    def note_transfer(self, merge: BranchMerge, transfer: Transfer, session: str, turn: int) -> None:
        """Note a transfer before its files are written. It counts only once that turn's log has them."""
        if transfer.written:
            transfer = replace(transfer, session=session, turn=turn)
        history = read_json(self._history, BranchHistory)
        self._save_history(merge.project.store, replace(history, transfers=(*history.transfers, transfer)), [transfer])

    def note_landed(self, session: str) -> None:
        self.save(replace(self.record, landed_at=time.time(), landed_by=session))

    def save(self, record: BranchRecord) -> None:
        write_json(self._record, record)

    def drop_record(self) -> None:
        """Mark the worktree as no longer whole, before its folder is deleted."""
        self._record.unlink(missing_ok=True)

    def forget(self) -> None:
        """Drop all that is kept about the worktree, once its folder is gone."""
        shutil.rmtree(self._kept, ignore_errors=True)
        self._format_2_pin.unlink(missing_ok=True)
        self._first_snapshot.unlink(missing_ok=True)

    def _side(self, root: Path, scratch: Path) -> Side:
        ours = [own for own in (self.places.data, self.places.key_file) if own.is_relative_to(root)]

        def is_wanted(path: Path) -> bool:
            return not is_too_large(path) and not any(path.is_relative_to(own) for own in ours)

        return Side(self._store(root, scratch), DISPOSABLE, is_wanted)

    def _store(self, root: Path, scratch: Path) -> MergeStore:
        return MergeStore(root, self.places.project, scratch, self._kept)

    def _migrate(self, project: Side, worktree: Side) -> None:
        record = self.record
        first_tree = Snapshot.decode(self._first_snapshot.read_bytes()).tree
        migration = Migration(self.places, self.name, project, worktree)
        history = migration.history(first_tree, record.brought, record.landing_session)
        self._save_history(project.store, history, history.transfers)

    def _save_history(self, store: MergeStore, history: BranchHistory, new: Iterable[Transfer]) -> None:
        for transfer in new:
            store.keep(transfer.before, transfer.after)
        write_json(self._history, history)

    @contextmanager
    def _scratch_folder(self) -> Iterator[Path]:
        """Make a folder where pruning removes it, should a kill leave it behind."""
        self.objects.prepare()
        parent = self.objects.home.resolve() / "sessions"
        parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=parent) as folder, locked(Path(folder)):
            yield Path(folder)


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
