"""One folder of a project, with its manifests as they were when the turn started."""

import functools
import json
import os
import re
import shutil
import tomllib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from sisyphus_agents.checks.kinds import CheckKind
from sisyphus_agents.project.files import content_of, decoded
from sisyphus_agents.project.generated import FOREIGN
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.workspace.environment import project_path

_GLOB = re.compile(r"(?!.*\.\.)(\./)?[\w@*][\w@*./ -]*")
Commands = dict[CheckKind, str]


class Folder(Data, frozen=True):
    root: Path
    name: str  # from the root; empty for the root itself
    before: Callable[[str], bytes | None]
    changed: tuple[str, ...] = ()  # all that the checks are for, from the root

    @property
    def path(self) -> Path:
        return self.root / self.name

    def at(self, name: str) -> "Folder":
        """Another one, by its name from the root."""
        name = os.path.normpath(name)
        return Folder(self.root, "" if name == "." else name, self.before, self.changed)

    def below(self, patterns: Iterable[object], manifest: str) -> list["Folder"]:
        """Those that these globs name and that have the manifest. A pattern that leaves this folder names none."""
        globs = (one.strip("/") for one in map(str, patterns) if _GLOB.fullmatch(one))
        found = {path.parent for one in globs for path in _glob(self.path, f"{one}/{manifest}")}
        return [self.at(os.path.relpath(path, self.root)) for path in sorted(found)]

    def builds(self, marker: str) -> list[str]:
        """The folders in it that hold this file, the latest first."""
        found = (path for depth in (1, 2, 3) for path in _glob(self.path, "*/" * depth + marker))
        newest = sorted(found, key=lambda path: (len(path.parts), -path.parent.stat().st_mtime))
        return [os.path.relpath(path, self.path).removesuffix(f"/{marker}") for path in newest]

    def which(self, program: str) -> bool:
        return bool(shutil.which(program, path=project_path(self.root, self.path)))

    def first(self, *patterns: str) -> str:
        """The name of the first file that one of these globs matches."""
        names = (sorted(path.name for path in self.path.glob(one)) if "*" in one else [one] for one in patterns)
        return next((name for some in names for name in some if self.has(name)), "")

    def upwards(self) -> list["Folder"]:
        """This folder, then each above it as far as the root."""
        above = self.at(os.path.dirname(self.name)).upwards() if self.name else []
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


def _glob(folder: Path, pattern: str) -> list[Path]:
    """`**` is taken for at most three levels, and installed packages are left out."""
    patterns = {pattern.replace("**/", "*/" * depth) for depth in range(4)}
    found = (path for one in patterns if "**" not in one for path in folder.glob(one))
    return [path for path in found if FOREIGN.isdisjoint(path.relative_to(folder).parts)]


@functools.lru_cache(maxsize=64)
def _parse_yaml(text: str) -> Any:
    import yaml

    try:
        return yaml.safe_load(text)
    except yaml.YAMLError:
        return {}


def table_in(file: str, text: str, *keys: str) -> dict[str, Any]:
    """Empty where the file is broken, which the check itself will report."""
    try:
        parse = json.loads if file.endswith(".json") else tomllib.loads if file.endswith(".toml") else _parse_yaml
        value = parse(text) if text else {}
    except (ValueError, RecursionError):
        return {}
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}
