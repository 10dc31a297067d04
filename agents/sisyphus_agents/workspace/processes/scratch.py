"""A session's temporary folder."""

import itertools
import os
import shutil
import tempfile
import threading
from collections import deque
from pathlib import Path

from sisyphus_agents.config.files import write_atomically
from sisyphus_agents.workspace.processes.crash_cleanup import CrashCleanup

_FILES_KEPT = 32
# A Unix socket's path has at most 103 bytes on a Mac. Python's multiprocessing adds 32 to TMPDIR, and we add 22.
_LONGEST_PARENT = 103 - 32 - 22
# Commands that are still being ended may write there for a moment longer.
_AFTER_DEATH = 'rm -rf -- "$0" || { sleep 2; chmod -R u+rwx "$0"; rm -rf -- "$0"; }'


class Scratch:
    """Commands may write in `temp`. The files beside it are ours, and they can only read them."""

    def __init__(self) -> None:
        self._lock = threading.RLock()  # commands are prepared in threads, several at once
        self._root: Path | None = None
        self._cleanup: CrashCleanup | None = None
        self._numbers = itertools.count(1)
        self._files: dict[str, deque[Path]] = {}

    @property
    def root(self) -> Path:
        with self._lock:
            if self._root is None or not self._root.is_dir():  # the system may sweep it away in a long session
                self.remove()
                self._root = Path(tempfile.mkdtemp(prefix="sisyphus-", dir=_parent())).resolve()
                (self._root / "tmp").mkdir()
                self._cleanup = CrashCleanup(_AFTER_DEATH, self._root)
            return self._root

    @property
    def temp(self) -> Path:
        return self.root / "tmp"

    def new_file(self, kind: str = "output") -> Path:
        """A fresh name. The oldest file of its kind makes way, so that the folder stays bounded."""
        with self._lock:
            files = self._files.setdefault(kind, deque())
            files.append(self.root / f"{kind}-{next(self._numbers)}")
            if len(files) > _FILES_KEPT:
                files.popleft().unlink(missing_ok=True)
            return files[-1]

    def fixed(self, name: str, content: bytes) -> Path:
        """A file that is written once."""
        with self._lock:
            if not (path := self.root / name).exists():
                write_atomically(path, content)
            return path

    def remove(self) -> None:
        with self._lock:
            cleanup, self._cleanup = self._cleanup, None
            if self._root and cleanup:
                shutil.rmtree(self._root, ignore_errors=True)
                cleanup.dismiss()


def _parent() -> str:
    """Return the system's temporary folder, or /tmp where that is too long for sockets, as a Mac's always is."""
    usual = os.path.realpath(tempfile.gettempdir())
    is_too_long = len(os.fsencode(usual)) > _LONGEST_PARENT
    return "/tmp" if is_too_long and os.access("/tmp", os.W_OK) else usual
