"""The files of the user's commits and index, in the form that they have in the working tree."""

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from sisyphus_agents.changes.objects import FILE, LINK, Objects, git_mode
from sisyphus_agents.config.paths import folders_of
from sisyphus_agents.git.repository import Repository
from sisyphus_agents.git.run import GitError, listed, names
from sisyphus_agents.protocol.files import Version

_SUBMODULE = 0o160000


class Entry(NamedTuple):
    """A file as git stores it. The blob is in the user's repository."""

    mode: int
    blob: str


class Stored:
    """For one request, since it keeps what it has read. Raises GitError, at once where there is no repository."""

    def __init__(self, root: Path, objects: Objects) -> None:
        self.root, self.objects = root, objects
        self.git = Repository(root)
        self._filters: dict[str, str] = {}
        self._versions: dict[tuple[Entry, str], Version] = {}

    @cached_property
    def head(self) -> str:
        return self.git.base()

    def in_commit(self, commit: str, path: str) -> Entry | None:
        rows = (row.partition("\t")[0].split() for row in names(self.git("ls-tree", "-z", commit, "--", path)))
        return next((Entry(int(mode, 8), blob) for mode, kind, blob in rows if kind == "blob"), None)

    def in_index(self, path: str) -> Entry | None:
        for about, _, name in (row.partition("\t") for row in names(self.git("ls-files", "-sz", "--", path))):
            mode, blob, stage = about.split()
            if name == path and stage != "0":
                raise GitError("it has a conflict. Settle that, and run `git add`")
            if name == path and int(mode, 8) != _SUBMODULE:
                return Entry(int(mode, 8), blob)
        return None

    def require_inside(self, path: str) -> None:
        if os.path.isabs(path) or {"..", ".git"} & set(path.split("/")):
            raise GitError("it is outside the repository's files")
        if nested := next((one for one in folders_of(path) if os.path.lexists(self.root / one / ".git")), None):
            raise GitError(f"it belongs to the repository in {nested}")

    def is_ignored(self, path: str) -> bool:
        return bool(self.git("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--", path))

    def filter_of(self, path: str) -> str:
        """Such as lfs."""
        if path not in self._filters:
            value = names(self.git("check-attr", "-z", "filter", "--", path))[2]
            self._filters[path] = "" if value in ("unspecified", "unset", "set") else value
        return self._filters[path]

    def version(self, entry: Entry | None, path: str, like: Version | None) -> Version | None:
        """With the line endings and the mode of `like`, where git would see no difference."""
        if entry is None:
            return None
        if (entry, path) not in self._versions:
            is_plain = entry.mode != LINK and like is not None and like.mode != LINK
            content = self._content(entry, path, like if is_plain else None)
            keeps_mode = like and is_plain and (git_mode(like.mode) == entry.mode or not self._tracks_modes)
            self._versions[entry, path] = Version(
                self.objects.put(content), like.mode if like and keeps_mode else entry.mode
            )
        return self._versions[entry, path]

    def store(self, version: Version | None, path: str, held: Entry | None) -> Entry | None:
        """Writes the blob that `git add` would, in place of the one that the index has `held`."""
        if version is None:
            return None
        mode = git_mode(version.mode)
        if mode != LINK and not self._tracks_modes:
            mode = held.mode if held and held.mode != LINK else FILE
        # Git leaves the line endings alone in a file that was committed with CRLF.
        is_raw = mode == LINK or (held and not self.filter_of(path) and b"\r\n" in self._raw(held))
        how = "--no-filters" if is_raw else f"--path={path}"
        git = Repository(self.root, filters=True)
        blob = git("hash-object", "-w", "--stdin", how, feed=self.objects.get(version.blob))
        return Entry(mode, blob.decode().strip())

    def set_index(self, entries: Mapping[str, Entry | None]) -> None:
        """All in one step."""
        gone = Entry(0, "0" * len(self.head))
        rows = (f"{(entry or gone).mode:o} {(entry or gone).blob}\t{path}" for path, entry in entries.items())
        self.git("update-index", "-z", "--index-info", feed=listed(rows))

    @cached_property
    def _tracks_modes(self) -> bool:
        return self.git("config", "--type=bool", "--default=true", "core.fileMode").strip() == b"true"

    def _raw(self, entry: Entry) -> bytes:
        return self.git("cat-file", "blob", entry.blob)

    def _content(self, entry: Entry, path: str, like: Version | None) -> bytes:
        if entry.mode == LINK or self.filter_of(path):
            return self._raw(entry)
        content = self.git("cat-file", "--filters", f"--path={path}", entry.blob)
        if like and (has_crlf := b"\r\n" in self.objects.get(like.blob)) != (b"\r\n" in content):
            other = content.replace(b"\n", b"\r\n") if has_crlf else content.replace(b"\r\n", b"\n")
            if self.git("hash-object", "--stdin", f"--path={path}", feed=other).decode().strip() == entry.blob:
                return other
        return content
