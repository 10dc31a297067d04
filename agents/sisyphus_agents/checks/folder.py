"""One folder of a project, with its manifests as they were when the turn started."""

import fnmatch
import functools
import json
import os
import re
import shutil
import tomllib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

from sisyphus_agents.checks.kinds import CheckKind
from sisyphus_agents.project.files import content_of, decoded
from sisyphus_agents.project.generated import FOREIGN
from sisyphus_agents.workspace.environment import project_path

T = TypeVar("T")
Commands = dict[CheckKind, str]
Before = Callable[[str], bytes | None]  # gives a file as it was when the turn started
_GLOB = re.compile(r"(?!.*\.\.)(\./)?[\w@*][\w@*./ -]*")


class _Project:
    """What all folders of one search share."""

    def __init__(self, root: Path, before: Before, changed: Collection[str], also_changed: Collection[str]) -> None:
        self.root = root
        self.before = functools.cache(before)
        self.changed = frozenset(changed)
        self.folders: dict[str, Folder] = {}
        self.changed_names: defaultdict[str, set[str]] = defaultdict(set)
        for path in (*changed, *also_changed):
            folder, _, name = path.rpartition("/")
            self.changed_names[folder].add(name)


def top_folder(
    root: Path, before: Before = lambda path: None, changed: Collection[str] = (), also_changed: Collection[str] = ()
) -> "Folder":
    """Start a search for the checks of `changed`. The files of `also_changed` need none, but may be manifests."""
    return Folder(_Project(root, before, changed, also_changed), "")


class Folder:
    """A search has one object for each folder, which lists it once. That keeps the cost in step with the change."""

    def __init__(self, project: _Project, name: str) -> None:
        self._project = project
        self._results: dict[object, object] = {}
        self._tables: dict[str, dict[str, Any]] = {}
        self.root = project.root
        self.name = name  # from the root; empty for the root itself
        self.changed = project.changed  # all that the checks are for, from the root
        project.folders[name] = self

    @cached_property
    def path(self) -> Path:
        return self.root / self.name

    @property
    def top(self) -> "Folder":
        return self._project.folders[""]

    @cached_property
    def parent(self) -> "Folder | None":
        return self.at(os.path.dirname(self.name)) if self.name.strip("/") else None

    def at(self, name: str) -> "Folder":
        """Return another one, by its name from the root."""
        name = os.path.normpath(name)
        name = "" if name == "." else name
        return self._project.folders.get(name) or Folder(self._project, name)

    def inside(self, name: str) -> "Folder":
        return self.at(os.path.join(self.name, name))

    def upwards(self) -> list["Folder"]:
        """Return this folder, then each above it as far as the root."""
        folders = [self]
        while parent := folders[-1].parent:
            folders.append(parent)
        return folders

    def nearest(self, fits: Callable[["Folder"], object]) -> "Folder | None":
        """Return this folder if it fits, or else the first above it that does."""
        return next(filter(fits, self.upwards()), None)

    def below(self, patterns: Iterable[object], manifest: str) -> list["Folder"]:
        """Return those that these globs name and that have the manifest. A pattern that leaves this one names none."""
        globs = (pattern.strip("/") for pattern in map(str, patterns) if _GLOB.fullmatch(pattern))
        found = {path.parent for glob in globs for path in _glob(self.path, f"{glob}/{manifest}")}
        return [self.at(os.path.relpath(path, self.root)) for path in sorted(found)]

    def builds(self, marker: str) -> list[str]:
        """Return the folders in it that hold this file, the latest first."""
        found = (path for depth in (1, 2, 3) for path in _glob(self.path, "*/" * depth + marker))
        newest = sorted(found, key=lambda path: (len(path.parts), -path.parent.stat().st_mtime))
        return [os.path.relpath(path, self.path).removesuffix(f"/{marker}") for path in newest]

    def once(self, work: Callable[["Folder"], T]) -> T:
        """Return what a function gives for this folder, calling it only the first time."""
        if work not in self._results:
            self._results[work] = work(self)
        return cast(T, self._results[work])

    def which(self, program: str) -> bool:
        return bool(shutil.which(program, path=self._programs))

    @cached_property
    def names(self) -> frozenset[str]:
        """The files and folders in it, with the files that the change deleted."""
        try:
            present = os.listdir(os.path.join(self.root, self.name))
        except (OSError, ValueError):
            present = []
        return frozenset(present).union(self._project.changed_names.get(self.name, ()))

    def first(self, *patterns: str) -> str:
        """Return the name of the first file that one of these globs matches."""
        for pattern in patterns:
            names = sorted(fnmatch.filter(self.names, pattern)) if "*" in pattern else [pattern]
            for name in names:
                if self._has(name):
                    return name
        return ""

    def has(self, *files: str) -> bool:
        return any(map(self._has, files))

    def text(self, file: str) -> str:
        """Return a file as it was. One that is new in this turn counts as it is now."""
        if not self._may_have(file):
            return ""
        old = self._old(file)
        return decoded(content_of(self.path / file) if old is None else old)

    def table(self, file: str, *keys: str) -> dict[str, Any]:
        if not self._may_have(file):
            return {}
        if file not in self._tables:
            self._tables[file] = table_in(file, self.text(file))
        return _table_at(self._tables[file], keys)

    @cached_property
    def _programs(self) -> str:
        return project_path(self.root, self.path)

    def _may_have(self, file: str) -> bool:
        return file.partition("/")[0] in self.names

    def _has(self, file: str) -> bool:
        return self._may_have(file) and (os.path.isfile(self.path / file) or self._old(file) is not None)

    def _old(self, file: str) -> bytes | None:
        return self._project.before(os.path.join(self.name, file))


def _glob(folder: Path, pattern: str) -> list[Path]:
    """`**` is taken for at most three levels, and installed packages are left out."""
    patterns = {pattern.replace("**/", "*/" * depth) for depth in range(4)}
    found = (path for glob in patterns if "**" not in glob for path in folder.glob(glob))
    return [path for path in found if FOREIGN.isdisjoint(path.relative_to(folder).parts)]


@functools.lru_cache(maxsize=64)
def _parse_yaml(text: str) -> Any:
    import yaml

    try:
        return yaml.safe_load(text)
    except yaml.YAMLError:
        return {}


def table_in(file: str, text: str, *keys: str) -> dict[str, Any]:
    """Return the table under these keys. It is empty where the file is broken, which the check itself will report."""
    parsers: dict[str, Callable[[str], Any]] = {".json": json.loads, ".toml": tomllib.loads}
    parse = parsers.get(os.path.splitext(file)[1], _parse_yaml)
    try:
        return _table_at(parse(text), keys) if text else {}
    except (ValueError, RecursionError):
        return {}


def _table_at(value: object, keys: Iterable[str]) -> dict[str, Any]:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}
