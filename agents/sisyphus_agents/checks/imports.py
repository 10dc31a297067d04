"""Tells which of a project's files use which, from their text alone.

It only puts tests in order, so it favours speed: parsing a large project would take longer than its nearest tests.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from sisyphus_agents.project.files import content_of, decoded

_SOURCE = re.compile(r"\.(py|[cm]?[jt]sx?|vue|svelte|go|rs|rb|java|kt|cs|php|c|cc|cpp|h|hpp)$")
_PYTHON_FROM = re.compile(r"\n[ \t]*from +([\w.]+) +import +(\([^)]*\)|(?:\\\n|[^\n#])*)")
_PYTHON_IMPORT = re.compile(r"\n[ \t]*import +([\w., ]+)")
_QUOTED_PATH = re.compile(r"""["']([\w@~-]*[./][\w@./-]{1,200})["']""")
_REQUIRED = re.compile(r"""require(?:_relative)? +["']([\w-]+)["']""")
_QUALIFIED_NAME = re.compile(r"\n(?:import(?: static)?|use|pub use|mod|pub mod) +([\w.:\\]+)")
_FOLDER_MODULES = ("__init__", "index", "mod")
_MOST_NAMESAKES = 8  # a name that more files have says nothing


def importers_by_file(root: Path, files: Sequence[str], changed: Sequence[str]) -> dict[str, set[str]]:
    """Return, for each file, those that use it. A Go package is a step of its own, under its folder's name."""
    known = _Files([*files, *changed])
    python = _PythonModules(root, known)
    wants_data = not all(map(_SOURCE.search, changed))
    importers: defaultdict[str, set[str]] = defaultdict(set)
    for path in filter(_SOURCE.search, files):
        used: list[str] = []
        if path.endswith(".py"):
            used += python.used_by(path)
        if wants_data or not path.endswith(".py"):
            used += _named_in(path, _text(root, path), known)
        for other in used:
            importers[other].add(path)
    for path in known.paths:
        if path.endswith("_test.go"):
            importers[_go_package(path)].add(path)
        elif path.endswith(".go"):
            importers[path].add(_go_package(path))
    return importers


def _go_package(path: str) -> str:
    return f"{os.path.dirname(path)}/"


def _text(root: Path, path: str) -> str:
    """The newline in front lets the patterns start with a plain character, which is many times quicker."""
    return "\n" + decoded(content_of(root / path))


class _Files:
    """A project's files, by the names under which code may refer to them."""

    def __init__(self, paths: Sequence[str]) -> None:
        self.paths = set(paths)
        self.go_packages = {_go_package(path) for path in self.paths if path.endswith(".go")}
        self._by_name: defaultdict[str, list[str]] = defaultdict(list)
        self._by_ending: defaultdict[str, list[str]] = defaultdict(list)
        for path in self.paths:
            name = _without_suffix(path)
            self._by_name[name].append(path)
            for ending in _endings(name):
                self._by_ending[ending].append(path)

    def named(self, path: str) -> list[str]:
        """Return those at this path from the root, whatever their suffix."""
        return self._by_name.get(_without_suffix(path), [])

    def ending_in(self, name: str) -> list[str]:
        found = self._by_ending.get(_without_suffix(name), [])
        return found if len(found) <= _MOST_NAMESAKES else []


def _without_suffix(path: str) -> str:
    """TypeScript imports `fee.ts` as `fee.js` or `fee`, and a folder's name stands for its index."""
    name = _SOURCE.sub("", path)
    folder, _, last = name.rpartition("/")
    return folder if last in _FOLDER_MODULES else name


def _endings(name: str) -> list[str]:
    parts = name.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _named_in(path: str, text: str, known: _Files) -> Iterator[str]:
    for name in {*_QUOTED_PATH.findall(text), *_REQUIRED.findall(text)}:
        beside = os.path.normpath(os.path.join(os.path.dirname(path), name))
        yield from known.named("" if beside == "." else beside) or known.ending_in(name.lstrip("@~./"))
        if path.endswith(".go"):
            yield from known.go_packages.intersection(f"{ending}/" for ending in _endings(name))
    for name in set(_QUALIFIED_NAME.findall(text)):
        # Its first part may name the project, and its last one something inside the file.
        parts = re.split(r"[.:\\]+", name.strip(".:\\"))
        for some in (parts, parts[1:], parts[:-1], parts[1:-1]):
            yield from known.ending_in("/".join(some)) if some else ()


class _PythonModules:
    def __init__(self, root: Path, known: _Files) -> None:
        self._root = root
        self._known = known
        self._exports: dict[str, dict[str, list[str]]] = {}

    def used_by(self, path: str) -> Iterator[str]:
        text = _text(self._root, path)
        for names in _PYTHON_IMPORT.findall(text):
            for name in _listed(names):
                yield from self._files_of(name, path)
        for module, names in _PYTHON_FROM.findall(text):
            yield from self._files_of(module, path)
            for name in _listed(names):
                yield from self._sources_of(module, name, path)
        if "test" in os.path.basename(path):
            folders = [path[: slash.end()] for slash in re.finditer("/", path)]
            yield from self._known.paths.intersection(f"{folder}conftest.py" for folder in ["", *folders])

    def _files_of(self, module: str, importer: str) -> list[str]:
        name = module.lstrip(".").replace(".", "/")
        if dots := len(module) - len(module.lstrip(".")):
            package = importer.split("/")[:-dots]
            return self._known.named("/".join(filter(None, [*package, name])))
        return [path for path in self._known.ending_in(name) if self._is_importable_as(path, name)]

    def _is_importable_as(self, path: str, name: str) -> bool:
        """`import random` does not mean the `random.py` inside a package."""
        above = _without_suffix(path).removesuffix(name)
        return f"{above}__init__.py" not in self._known.paths

    def _sources_of(self, module: str, name: str, importer: str) -> list[str]:
        """Return the submodule of that name, or the files from which a package passes the name on."""
        packages = [path for path in self._files_of(module, importer) if path.endswith("__init__.py")]
        passed_on = [source for package in packages for source in self._exports_of(package).get(name, ())]
        separator = "" if module.endswith(".") else "."
        return passed_on + self._files_of(f"{module}{separator}{name}", importer)

    def _exports_of(self, package: str) -> dict[str, list[str]]:
        if package not in self._exports:
            exports = self._exports[package] = {}  # set first, since packages import each other
            for module, names in _PYTHON_FROM.findall(_text(self._root, package)):
                for name in _listed(names):
                    exports[name] = self._sources_of(module, name, package) or self._files_of(module, package)
        return self._exports[package]


def _listed(names: str) -> list[str]:
    return re.findall(r"[\w.]+", re.sub(r"#.*|\bas +\w+", "", names))
