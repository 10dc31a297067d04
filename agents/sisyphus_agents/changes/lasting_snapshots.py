"""Snapshots for short processes, each of which goes on where the last one stopped. Everything here blocks."""

import fcntl
import marshal
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from sisyphus_agents.changes.snapshots import Care, Snapshot, Snapshots
from sisyphus_agents.config.places import Places


class LastingSnapshots(Snapshots):
    """Keeps its index, and what it has learnt of each file, on disk. So with no change it costs one `git status`.

    All instances for a workspace share that folder, and take turns.
    """

    def __init__(self, places: Places, left_out: Iterable[str]) -> None:
        """`left_out` are paths to treat as ignored, and must be the same each time."""
        super().__init__(places, places.root)
        self._ours += left_out

    @cached_property
    def folder(self) -> Path:
        self.objects.prepare()
        folder = self.state / "lasting"
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def take(self, care: Care = Care.TREE_ONLY) -> Snapshot:
        with self._turn():
            known = self._recall()
            # A kill between here and the end leaves an index that the memory does not describe.
            (self.folder / "busy").touch()
            snapshot = super().take(care)
            if self._summary() != known:
                self._memorise()
            (self.folder / "busy").unlink()
            return snapshot

    def pin(self, name: str, tree: str) -> None:
        """Keep a tree from being pruned, until the name is unpinned or is given to another."""
        (self.state / "pins").mkdir(exist_ok=True)
        (self.state / "pins" / name).write_text(tree)

    def unpin(self, name: str) -> None:
        (self.state / "pins" / name).unlink(missing_ok=True)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with self.folder.with_suffix(".lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _summary(self) -> tuple[object, ...]:
        """Return a value that changes whenever there is something new to memorise."""
        return self._tree, self._rules, dict(self._modes), set(self._tracked)

    def _recall(self) -> tuple[object, ...]:
        if not (self.folder / "busy").exists():
            with suppress(OSError, ValueError, EOFError):
                memory = marshal.loads((self.folder / "memory").read_bytes())
                self._tree, self._rules, self._tracked, self._sizes, self._modes = memory
                self.last = Snapshot(self._tree, frozenset(), {}, self._modes, 0)
                return self._summary()
        self._start_afresh()
        return ()

    def _start_afresh(self) -> None:
        shutil.rmtree(self.folder)
        self.folder.mkdir()
        self._make_repository(self.folder)
        self._tree = ""
        self.last = None

    def _memorise(self) -> None:
        """`marshal` reads a row for each file sooner than JSON does, and takes names that are not UTF-8."""
        memory = self._tree, self._rules, self._tracked, self._sizes, self._modes
        (self.folder / "memory").write_bytes(marshal.dumps(memory))
