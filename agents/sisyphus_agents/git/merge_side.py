"""One side of a merge: the files of a checkout as they stand, committed or not, as a tree."""

import os
import shutil
import stat
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from sisyphus_agents.git.entries import Entry
from sisyphus_agents.git.merge_store import MergeStore
from sisyphus_agents.git.run import listed, names

_PLACEHOLDER = ".sisyphus-probe"


class Side:
    """Git stages the files in a copy of the user's index, so it reads only those that changed.

    The files of submodules and of other nested repositories count as plain files.
    """

    def __init__(self, store: MergeStore, excluded: Sequence[str], is_wanted: Callable[[Path], bool]) -> None:
        """An untracked file is left out if it matches an `excluded` pattern, or if it is not wanted."""
        self.store = store
        self.root = store.root
        self.branch = store.branch()
        self.heads = store.find_commits("HEAD", "MERGE_HEAD")
        self.submodules: dict[str, Entry] = {}
        self.unmerged: set[str] = set()
        self.nested: set[str] = set()  # the folders of other repositories, each with a final slash
        self._is_wanted = is_wanted
        self._index = store.new_folder() / "index"
        with suppress(FileNotFoundError):  # nothing was ever staged
            shutil.copy2(store.users_index(), self._index)
        self._stage_tracked()
        self._stage(self._untracked(excluded))
        self._read_tree()

    def include(self, paths: Iterable[str]) -> None:
        """Add those of these files that exist, though git ignores them here."""
        names_in = cache(_names_in)
        present = [path for path in paths if path not in self.entries and _exists(self.root, path, names_in)]
        if present:
            self._stage(present)
            self._read_tree()

    def respell(self, paths: Iterable[str]) -> None:
        """Take these names for the files that have them on disk, and that the index has in another letter case.

        On a disk that ignores case, git does not see such a rename until it is staged.
        """
        names_in = cache(_names_in)
        staged = {path.casefold(): path for path in self.entries}
        renames = {}
        for path in paths:
            old = staged.get(path.casefold(), path)
            if old != path and _exists(self.root, path, names_in) and not _exists(self.root, old, names_in):
                renames[old] = path
        if renames:
            self._update(renames, "--force-remove")
            self.store.put_entries(self._index, {path: self.entries[old] for old, path in renames.items()})
            self._read_tree()

    def has_changed(self, paths: Iterable[str]) -> bool:
        """Say whether any of these files was saved since it was read."""
        self._stage([path for path in paths if path in self.entries])
        return self.store.write_tree(self._index) != self.tree

    def _read_tree(self) -> None:
        self.tree = self.store.write_tree(self._index)
        self.entries = self.store.entries(self.tree)

    def _stage_tracked(self) -> None:
        assumed_unchanged = []
        skipped = []
        for row in names(self._git("ls-files", "-z", "--stage", "-v")):
            about, _, path = row.partition("\t")
            tag, mode, blob, stage = about.split()
            entry = Entry(int(mode, 8), blob)
            if entry.is_submodule:
                self.submodules[path] = entry
            elif stage != "0":
                self.unmerged.add(path)
            elif tag in "Ss" and os.path.lexists(self.root / path):
                skipped.append(path)
            if tag.islower():
                assumed_unchanged.append(path)
        # Git overlooks the user's edits of a file with either mark, so a merge would overwrite them.
        self._update(assumed_unchanged, "--no-assume-unchanged")
        self._update(skipped, "--no-skip-worktree")
        self._update(self.submodules, "--force-remove")
        self._git("add", "--update", "--sparse")

    def _untracked(self, excluded: Sequence[str]) -> list[str]:
        options = ["-z", "--others", "--exclude-standard", *(f"--exclude={pattern}" for pattern in excluded)]
        while True:
            paths = names(self._git("ls-files", *options))
            repositories = {path for path in paths if path.endswith("/") and self._is_wanted(self.root / path)}
            if repositories <= self.nested:
                break
            # Git enters a nested repository only once the index has a path in it.
            self.nested |= repositories
            empty = Entry(0o100644, self.store.put_content(b""))
            self.store.put_entries(self._index, {folder + _PLACEHOLDER: empty for folder in repositories})
        self._update([folder + _PLACEHOLDER for folder in self.nested], "--force-remove")
        return paths

    def _stage(self, paths: Iterable[str]) -> None:
        files = [path for path in paths if _is_readable_file(self.root / path) and self._is_wanted(self.root / path)]
        self._update(files, "--add", "--remove", "--replace")

    def _update(self, paths: Collection[str], *options: str) -> None:
        if paths:
            self._git("update-index", "-z", *options, "--stdin", feed=listed(paths))

    def _git(self, *args: str, feed: bytes = b"") -> bytes:
        return self.store.git(*args, feed=feed, index=self._index)


def _is_readable_file(path: Path) -> bool:
    try:
        mode = path.lstat().st_mode
    except OSError:
        return False
    return stat.S_ISLNK(mode) or (stat.S_ISREG(mode) and os.access(path, os.R_OK))


def _exists(root: Path, path: str, names_in: Callable[[Path], set[str]]) -> bool:
    """Say whether a path exists in exactly this letter case, with no link among its folders."""
    place = root
    for name in path.split("/"):
        if name not in names_in(place):
            return False
        place /= name
    return True


def _names_in(folder: Path) -> set[str]:
    try:
        return set() if folder.is_symlink() else set(os.listdir(folder))
    except OSError:
        return set()
