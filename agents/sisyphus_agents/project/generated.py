"""Tells the files that tools make, and would make again, from those that people write."""

import fnmatch
import os
import re
from enum import Enum
from pathlib import Path


class Generated(Enum):
    """What a tool made a file or a folder for."""

    ENVIRONMENT = "environment"
    CACHE = "cache"
    BUILD = "build output"
    LOG = "log"


# No project keeps its own work under these names, whether git ignores them or not.
_ALWAYS = {
    Generated.ENVIRONMENT: (".venv", "node_modules", ".tox", ".nox"),
    Generated.CACHE: (
        *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"),
        *(".gradle", ".next", ".turbo", ".parcel-cache", ".DS_Store", ".sisyphus-*.tmp", ".*.sw[op]"),
    ),
}
# Some projects do keep their work under these names, so each counts only where git ignores it.
_USUALLY = {
    Generated.ENVIRONMENT: ("venv", "site-packages", "vendor", ".yarn", ".bundle", ".pixi", "__pypackages__", "Pods"),
    Generated.CACHE: (
        *("cache", ".cache", "*[._-]cache", ".eslintcache", ".stylelintcache", ".vite", ".vite-temp", ".vitest"),
        *(".tmp", ".nuxt", ".svelte-kit", ".idea", "*.tsbuildinfo", "*.py[co]", "*.pid"),
    ),
    Generated.BUILD: (
        *("build", "_build", "dist", "out", "target", "obj", "cmake-build-*", "*.egg-info"),
        *("coverage", "htmlcov", ".coverage*", ".nyc_output", "*.[oa]", "*.so", "*.dylib", "*.class"),
    ),
    Generated.LOG: ("logs", "*.log"),
}
_BUILD_MARKS = ("CMakeCache.txt", "*/CMakeCache.txt", "meson-info", "maven-status", "classes", "project.assets.json")
# Nobody looks for a project's own sources under these names, even where they are committed.
FOREIGN = frozenset({"node_modules", "__pycache__", "site-packages", "venv", "target", "dist", "vendor"})
_NOT_WRITTEN_HERE = re.compile(
    r"(^|/)(node_modules|vendor|third_party|dist|site-packages|_*generated_*)/"
    r"|\.min\.js$|_pb2\w*\.pyi?$|\.(pb|gen|generated)\.\w+$"
)

ENVIRONMENT_NAMES = _ALWAYS[Generated.ENVIRONMENT]
DISPOSABLE = tuple(pattern for patterns in _ALWAYS.values() for pattern in patterns)


def _any_of(patterns: tuple[str, ...], flags: int = 0) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, patterns)), flags)


_DISPOSABLE = _any_of(DISPOSABLE)
_NAMES = {kind: _any_of((*_ALWAYS.get(kind, ()), *_USUALLY[kind]), re.IGNORECASE) for kind in Generated}


def is_disposable(path: str) -> bool:
    """Say whether the last part of a path is a name that only tools use."""
    return bool(_DISPOSABLE.match(os.path.basename(path)))


def kind_of_name(name: str) -> Generated | None:
    """Return what tools usually make under this name. It does not look at the disk."""
    return next((kind for kind, pattern in _NAMES.items() if pattern.match(name)), None)


def may_hold_results(folder: Path) -> bool:
    """Say whether a folder with the name of build output is as likely to hold what a script has worked out."""
    return folder.name.lower() == "out" and not is_build_folder(folder)


def is_venv(folder: Path) -> bool:
    return os.path.exists(folder / "pyvenv.cfg")


def is_environment(folder: Path) -> bool:
    """Say whether a folder holds installed packages."""
    if is_venv(folder) or os.path.isdir(folder / "conda-meta"):
        return True
    return kind_of_name(folder.name) is Generated.ENVIRONMENT and os.path.isdir(folder)


def is_cache_of_packages(path: str) -> bool:
    """Say whether a path is one of the caches that tools keep in node_modules. No package's name starts with a dot."""
    folder, _, name = path.rpartition("/")
    return name.startswith(".") and folder.endswith("/node_modules") and kind_of_name(name) is Generated.CACHE


def is_generated_source(path: str) -> bool:
    """Say whether a source file's path shows that a tool or a third party wrote it."""
    return bool(_NOT_WRITTEN_HERE.search(path))


def is_build_folder(folder: Path) -> bool:
    """Say whether a build system keeps its state in a folder. That state names the place where it was made."""
    return not is_environment(folder) and any(any(folder.glob(mark)) for mark in _BUILD_MARKS)


def is_tagged_cache(folder: Path) -> bool:
    """Say whether a folder declares itself a cache, as Cargo's `target` does."""
    return os.path.exists(folder / "CACHEDIR.TAG")
