"""A session's temporary folder."""

import itertools
import shutil
import tempfile
from collections import deque
from pathlib import Path

_FILES_KEPT = 32


class Scratch:
    """Commands may write in `temp`. The files beside it are ours, and they can only read them."""

    def __init__(self) -> None:
        self._root: Path | None = None
        self._numbers = itertools.count(1)
        self._files: dict[str, deque[Path]] = {}

    @property
    def root(self) -> Path:
        if self._root is None or not self._root.is_dir():  # the system may sweep it away in a long session
            self._root = Path(tempfile.mkdtemp(prefix="sisyphus-")).resolve()
            (self._root / "tmp").mkdir()
        return self._root

    @property
    def temp(self) -> Path:
        return self.root / "tmp"

    def new_file(self, kind: str = "output") -> Path:
        """A fresh name. The oldest file of its kind makes way, so that the folder stays bounded."""
        files = self._files.setdefault(kind, deque())
        files.append(self.root / f"{kind}-{next(self._numbers)}")
        if len(files) > _FILES_KEPT:
            files.popleft().unlink(missing_ok=True)
        return files[-1]

    def remove(self) -> None:
        if self._root:
            shutil.rmtree(self._root, ignore_errors=True)
