"""A copy of the index for a commit to work on, so that a refused commit leaves the real one as it was."""

import os
import shutil
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from sisyphus_agents.git.entries import Entry
from sisyphus_agents.git.layout import layout_of
from sisyphus_agents.git.repository import Repository
from sisyphus_agents.git.run import GitError, listed

_TRIES, _PAUSE_SECONDS = 20, 0.1  # an editor takes the index's lock for a moment when it sees the new commit


class DraftIndex:
    """Start git with its `variables`. Raises OSError."""

    def __init__(self, root: Path, file: Path) -> None:
        self.file = file
        self.variables = {"GIT_INDEX_FILE": str(file)}
        self._git = Repository(root, filters=True)
        self._head = self._git.head()
        self._real = layout_of(root).own / "index"
        self._lock = self._real.with_suffix(".lock")
        self._original = file.with_suffix(".original")
        if os.path.exists(self._lock):
            raise GitError(f"another git command is at work. If none is, remove {self._lock}")
        with suppress(FileNotFoundError):  # nothing was ever staged
            shutil.copy2(self._real, file)  # with its time, by which git knows the entries that it must compare again
            shutil.copy2(file, self._original)
        self._before = self._git.index(file=file).entries

    def add(self, paths: Sequence[str]) -> None:
        """Stage these files as they stand."""
        if paths:
            options = ("--add", "--remove", "--replace", "-z", "--stdin")
            self._git("update-index", *options, feed=listed(paths), env=self.variables)

    def hold_only(self, entries: Mapping[str, Entry | None]) -> None:
        """Make it HEAD with these entries, without whatever the user has staged."""
        self._git("read-tree", "--reset", "HEAD", env=self.variables)
        self._git.set_index(entries, file=self.file)

    def was_committed(self) -> bool:
        """Say whether HEAD has moved to a commit of this index, as it may have before git was stopped."""
        if self._git.head() == self._head:
            return False
        question = ("diff-index", "--cached", "--name-only", "--ita-invisible-in-index", "HEAD", "--")
        return not self._git(*question, env=self.variables)

    def adopt(self, added: Sequence[str]) -> None:
        """Bring into the real index the `added` paths and what hooks staged. What the user staged meanwhile stays."""
        after = self._git.index(file=self.file).entries
        changed = {path for path, _ in self._before.items() ^ after.items()}.union(added)
        self.set_real({path: after.get(path) for path in changed})

    def unstage_real(self, added: Sequence[str]) -> None:
        """Take the `added` paths out of the real index again, unless somebody else has committed meanwhile."""
        if added and self._git.head() == self._head and not self._restore_original(added):
            self.set_real({path: self._before.get(path) for path in added})

    def _restore_original(self, added: Sequence[str]) -> bool:
        """Put back the whole file, which also has conflicts and `git add -N`, if only `added` paths differ from it."""
        if not self._original.exists():
            return False
        try:
            self._lock.touch(exist_ok=False)
        except FileExistsError:
            return False
        try:
            changed = {path for path, _ in self._before.items() ^ self._git.index().entries.items()}
            if changed.issubset(added):
                shutil.copy2(self._original, self._lock)
                self._lock.replace(self._real)
                return True
        except BaseException:
            self._lock.unlink()
            raise
        self._lock.unlink()
        return False

    def set_real(self, entries: Mapping[str, Entry | None]) -> None:
        """Put entries into the real index."""
        if not entries:
            return
        for tries_left in reversed(range(_TRIES)):
            try:
                self._git.set_index(entries)
                break
            except GitError:
                if not tries_left:
                    raise
                time.sleep(_PAUSE_SECONDS)
        self._git.refresh_index()
