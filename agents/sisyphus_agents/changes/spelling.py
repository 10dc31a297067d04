"""Finds how a path is spelt on a disk that ignores letter case, where any spelling reaches the file."""

import os
import unicodedata
from functools import cached_property
from pathlib import Path

from sisyphus_agents.changes.objects import Objects
from sisyphus_agents.protocol.files import Version


class Spelling:
    """Remembers each folder's listing, so an instance serves only while no name changes."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._listings: dict[str, dict[str, str]] = {}

    @cached_property
    def ignores_case(self) -> bool:
        listing = self._list("")
        for name in listing:
            if not name.startswith("/") and name.isascii() and name.swapcase() != name:
                return name.swapcase() not in listing and os.path.lexists(self._root / name.swapcase())
        return False

    def capture(self, path: str, objects: Objects) -> Version | None:
        """Store the file of exactly this name. One that is spelt otherwise counts as no file."""
        return objects.capture(self._root / path) if self.is_exact(path) else None

    def on_disk(self, path: str) -> str:
        """Return a path with each part that exists spelt as the disk spells it."""
        folder, slash, name = path.rpartition("/")
        if not (name and self.ignores_case):
            return path
        folder = self.on_disk(folder) + slash
        if folder not in self._listings:
            self._listings[folder] = self._list(folder)
        if name in (listing := self._listings[folder]):
            return folder + listing[name]
        twin = listing.get(f"/{folded(name)}")
        return folder + (twin if twin and os.path.lexists(os.path.join(self._root, folder, name)) else name)

    def is_exact(self, path: str) -> bool:
        return self.on_disk(path) == path

    def _list(self, folder: str) -> dict[str, str]:
        """Each name is listed as it is, and also folded behind a slash, which no name can hold."""
        try:
            names = os.listdir(os.path.join(self._root, folder))
        except OSError:
            return {}
        return {f"/{folded(name)}": name for name in names} | {name: name for name in names}


def folded(path: str) -> str:
    """Return the one form of all spellings that such a disk takes for the same."""
    return unicodedata.normalize("NFC", path).casefold()
