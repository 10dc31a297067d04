"""One folder of a project, with its manifests as they were when the turn started."""

import json
import os
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sisyphus_agents.evidence.tree import content_of, decoded
from sisyphus_agents.protocol.data import Data

Commands = dict[str, str]  # by kind: lint, types, build or tests


class Folder(Data, frozen=True):
    root: Path
    name: str  # from the root; empty for the root itself
    before: Callable[[str], bytes | None]

    @property
    def path(self) -> Path:
        return self.root / self.name

    def upwards(self) -> list["Folder"]:
        """This folder, then each above it as far as the root."""
        above = Folder(self.root, os.path.dirname(self.name), self.before).upwards() if self.name else []
        return [self, *above]

    def has(self, *files: str) -> bool:
        return any(os.path.isfile(self.path / file) or self._old(file) is not None for file in files)

    def text(self, file: str) -> str:
        """A file that is new in this turn counts as it is now."""
        old = self._old(file)
        return decoded(content_of(self.path / file) if old is None else old)

    def table(self, file: str, *keys: str) -> dict[str, Any]:
        return table_in(file, self.text(file), *keys)

    def _old(self, file: str) -> bytes | None:
        return self.before(os.path.join(self.name, file))


def table_in(file: str, text: str, *keys: str) -> dict[str, Any]:
    """Empty where the JSON or TOML is broken, which the check itself will report."""
    try:
        value = json.loads(text) if file.endswith(".json") else tomllib.loads(text)
    except (ValueError, RecursionError):
        return {}
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}
