"""Lists a folder's tree again and again, reading only the folders that have changed."""

import os
import re
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from sisyphus_agents.protocol.data import Data

_NOT_ENTERED = {".git", "node_modules", "site-packages", "__pycache__", ".cache", ".mypy_cache", ".tox"}
_MOST_FOLDERS = 20_000
_SETTINGS = re.compile(
    r"^\.|\.(?:env|json|ya?ml|toml|ini|cfg|conf|properties|tfvars|tfstate|pem|key)$"
    r"|secret|cred(?:ential|s)|passw|token|api.?key|settings|config|env\.(?:ba|z)?sh$",
    re.IGNORECASE,
)
SECRETS_FOLDER = re.compile(r"\.?(?:secrets?|credentials|creds|private)", re.IGNORECASE)


class Listing(Data, frozen=True):
    folder: str
    changed: int
    names: list[str]
    entered: list[str]  # the paths of the folders in it
    settings: list[str]  # the paths of its dot files, and of what else looks like a file of settings or secrets


class Survey:
    def __init__(self) -> None:
        self._listings: dict[str, Listing] = {}

    def walk(self, root: Path) -> Iterator[Listing]:
        """Nearest first. Blocks."""
        queue = deque([str(root)])
        settled = time.time_ns() - 2_000_000_000  # a later change within the clock's grain would go unseen
        for _ in range(_MOST_FOLDERS):
            if not queue:
                break
            folder = queue.popleft()
            try:
                changed = os.stat(folder).st_ctime_ns
                listing = self._listings.get(folder)
                if not listing or listing.changed != changed:
                    listing = self._listings[folder] = _list(folder, changed if changed < settled else -1)
            except OSError:
                continue
            queue += listing.entered
            yield listing

    def settings(self, root: Path) -> list[str]:
        return [path for listing in self.walk(root) for path in listing.settings]


def _list(folder: str, changed: int) -> Listing:
    with os.scandir(folder) as listing:
        entries = list(listing)
    entered = [one.path for one in entries if one.name not in _NOT_ENTERED and one.is_dir(follow_symlinks=False)]
    whole = SECRETS_FOLDER.fullmatch(os.path.basename(folder))
    settings = [one.path for one in entries if whole or _SETTINGS.search(one.name)]
    return Listing(folder, changed, [one.name for one in entries], entered, settings)
