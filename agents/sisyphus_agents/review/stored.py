"""The files of the user's commits and index, in the form that they have in the working tree."""

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from sisyphus_agents.changes.objects import FILE, LINK, Objects, git_mode
from sisyphus_agents.config.paths import folders_of
from sisyphus_agents.git.contents import Claim, Contents
from sisyphus_agents.git.entries import Entry
from sisyphus_agents.git.history import History
from sisyphus_agents.git.repository import Repository
from sisyphus_agents.git.run import GitError
from sisyphus_agents.protocol.files import Version


class Stored:
    """For one request, since it keeps what it has read. Raises GitError, at once where there is no repository."""

    def __init__(self, root: Path, objects: Objects) -> None:
        self.root = root
        self.objects = objects
        self.git = Repository(root)
        self.history = History(root)
        self.head = self.git.base()
        self._contents = Contents(self.git)
        self._versions: dict[tuple[Entry, str], Version] = {}

    def in_index(self, path: str) -> Entry | None:
        index = self.git.index(path)
        if path in index.conflicts:
            raise GitError("it has a conflict. Settle that, and run `git add`")
        entry = index.entries.get(path)
        return None if entry and entry.is_submodule else entry

    def require_inside(self, path: str) -> None:
        if os.path.isabs(path) or {"..", ".git"} & set(path.split("/")):
            raise GitError("it is outside the repository's files")
        if nested := next((top for top in folders_of(path) if os.path.lexists(self.root / top / ".git")), None):
            raise GitError(f"it belongs to the repository in {nested}")

    def is_ignored(self, path: str) -> bool:
        return bool(self.git("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--", path))

    def filter_of(self, path: str) -> str:
        return self._contents.conversion(path).filter

    def version(self, entry: Entry | None, path: str, like: Version | None) -> Version | None:
        """Bring an entry into the private store, with the line endings and mode of `like` where git sees no change."""
        if entry is None:
            return None
        if (entry, path) not in self._versions:
            model = like if like and LINK not in (like.mode, entry.mode) else None
            mode = entry.mode
            if model and (git_mode(model.mode) == entry.mode or not self._tracks_modes):
                mode = model.mode
            self._versions[entry, path] = Version(self.objects.put(self._content(entry, path, model)), mode)
        return self._versions[entry, path]

    def store(self, version: Version | None, path: str, held: Entry | None) -> Entry | None:
        """Write the blob that `git add` would, in place of the one that the index has `held`."""
        if version is None:
            return None
        mode = git_mode(version.mode)
        if mode != LINK and not self._tracks_modes:
            mode = held.mode if held and held.mode != LINK else FILE
        # Git leaves the line endings alone in a file that was committed with CRLF.
        is_raw = mode == LINK or (held and not self.filter_of(path) and b"\r\n" in self._contents.stored(held))
        how = "--no-filters" if is_raw else f"--path={path}"
        git = Repository(self.root, filters=True)
        blob = git("hash-object", "-w", "--stdin", how, feed=self.objects.get(version.blob))
        return Entry(mode, blob.decode().strip())

    def set_index(self, entries: Mapping[str, Entry | None]) -> None:
        self.git.set_index(entries)
        if any(map(self.filter_of, entries)):
            Repository(self.root, filters=True).refresh_index()

    @cached_property
    def _tracks_modes(self) -> bool:
        return self.git.setting("core.fileMode", "bool") != "false"

    def _content(self, entry: Entry, path: str, model: Version | None) -> bytes:
        if self.filter_of(path):  # merely looking at a change must not download or decrypt anything
            return self._contents.stored(entry)
        claim = Claim(path, self._contents.checked_out({path: entry})[path], entry)
        return self._contents.with_line_endings_of(self.objects.get(model.blob), claim) if model else claim.content
