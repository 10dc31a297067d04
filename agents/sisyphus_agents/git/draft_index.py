"""A copy of the index for a commit to work on, so that only a commit that is made changes the real one."""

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
        index = layout_of(root).own / "index"
        if os.path.exists(lock := f"{index}.lock"):
            raise GitError(f"another git command is at work. If none is, remove {lock}")
        with suppress(FileNotFoundError):  # nothing was ever staged
            shutil.copy2(index, file)  # with its time, by which git knows the entries that it must compare again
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
