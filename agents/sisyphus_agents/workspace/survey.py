"""Lists a folder's tree again and again, reading only the folders that have changed."""

import os
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from sisyphus_agents.project.generated import Generated, is_disposable, kind_of_name
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.secret_names import is_secrets_folder, may_hold_settings

_MOST_FOLDERS = 20_000
_CLOCK_GRAIN_NS = 2_000_000_000


class Listing(Data, frozen=True):
    folder: str
    changed: int
    names: list[str]
    entered: list[str]  # the paths of the folders in it
    settings: list[str]  # the paths of its `.git`, and of the files that may hold settings or secrets


class Survey:
    def __init__(self) -> None:
        self._listings: dict[str, Listing] = {}

    def walk(self, root: Path) -> Iterator[Listing]:
        """Yield the listings of a tree, nearest first. Blocks."""
        queue = deque([str(root)])
        for _ in range(_MOST_FOLDERS):
            if not queue:
                break
            if listing := self.listing(queue.popleft()):
                queue += listing.entered
                yield listing

    def listing(self, folder: str) -> Listing | None:
        """Return one folder's listing, or None if it cannot be read. Blocks."""
        try:
            changed = os.stat(folder).st_ctime_ns
            listing = self._listings.get(folder)
            if not listing or listing.changed != changed:
                # A second change within the clock's grain would go unseen.
                is_settled = changed < time.time_ns() - _CLOCK_GRAIN_NS
                listing = self._listings[folder] = _list(folder, changed if is_settled else -1)
        except OSError:
            return None
        return listing

    def settings(self, root: Path) -> list[str]:
        return [path for listing in self.walk(root) for path in listing.settings]


def _list(folder: str, changed: int) -> Listing:
    with os.scandir(folder) as scan:
        entries = list(scan)
    names = [entry.name for entry in entries]
    holds_secrets = is_secrets_folder(os.path.basename(folder))
    holds_packages = _holds_python_packages(folder, names)
    entered, settings = [], []
    for entry in entries:
        if entry.name == ".git":
            settings.append(entry.path)
        elif entry.is_dir(follow_symlinks=False):
            if not holds_packages and not is_disposable(entry.name):
                entered.append(entry.path)
        elif holds_secrets or may_hold_settings(entry.name):
            settings.append(entry.path)
    return Listing(folder, changed, names, entered, settings)


def _holds_python_packages(folder: str, names: list[str]) -> bool:
    """The name alone does not tell, since a project may keep its own work in `vendor`."""
    is_environment = kind_of_name(os.path.basename(folder)) is Generated.ENVIRONMENT
    return is_environment and any(name.endswith(".dist-info") for name in names)
