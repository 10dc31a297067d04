"""Marks the copies that a live process answers for, so that those of a dead one can be cleared away."""

import fcntl
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from sisyphus_agents.config.places import Places
from sisyphus_agents.workspace.processes.crash_cleanup import CrashCleanup

_SWEEP_AT_ONCE = 'export HOME="$1"; shift; exec "$0" -I -m sisyphus_agents.changes.sweeping "$@"'


class Lease:
    """A locked file. One that is there and not locked was left by a kill or a power cut."""

    def __init__(self, places: Places, kind: str, key: str) -> None:
        self.key = key
        self._places = places
        self._path = _folder(places, kind) / key
        self._descriptor: int | None = None
        self._cleanup: CrashCleanup | None = None

    @property
    def is_held(self) -> bool:
        return self._descriptor is not None

    @property
    def note(self) -> bytes:
        """What its holder wrote for whoever clears up. It is empty if the holder died before it made anything."""
        return self._path.read_bytes()

    def take(self, note: bytes) -> None:
        """Wait for it, and have the sweep run at once if this process dies. Raises OSError."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        while not self._lock(os.O_CREAT, fcntl.LOCK_EX):
            pass  # its last holder has just deleted the file
        places = self._places
        folders = Path.home(), places.project, places.config, places.data
        self._cleanup = CrashCleanup(_SWEEP_AT_ONCE, sys.executable, *folders)
        self._path.write_bytes(note)

    def stop_watching(self) -> None:
        """Keep it, but leave the clearing up after a kill to the next sweep."""
        if self._cleanup:
            self._cleanup.dismiss()
            self._cleanup = None

    def release(self) -> None:
        """Let go of it, with nothing left to clear up."""
        if self.is_held:
            self._path.unlink(missing_ok=True)
        self.abandon()

    def abandon(self) -> None:
        """Let go of it, and leave what remains to the next sweep."""
        self.stop_watching()
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    @classmethod
    def abandoned(cls, places: Places, kind: str) -> Iterator["Lease"]:
        """Yield each lease that nobody holds, and hold it meanwhile. One that is not released is found again."""
        for path in sorted(_folder(places, kind).glob("*")):
            lease = cls(places, kind, path.name)
            try:
                if lease._lock(0, fcntl.LOCK_EX | fcntl.LOCK_NB):
                    yield lease
            finally:
                lease.abandon()

    def _lock(self, flags: int, how: int) -> bool:
        try:
            self._descriptor = os.open(self._path, os.O_RDONLY | flags, 0o600)
            fcntl.flock(self._descriptor, how)
            if os.fstat(self._descriptor).st_nlink:
                return True
        except BlockingIOError:
            pass
        except FileNotFoundError:
            if flags & os.O_CREAT:
                raise
        self.abandon()
        return False


def _folder(places: Places, kind: str) -> Path:
    return places.project_data / "leases" / kind
