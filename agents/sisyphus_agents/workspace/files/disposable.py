"""Names of environments, caches and drafts: files that a tool would make again."""

import fnmatch
import os
import re
from pathlib import Path

DISPOSABLE = (
    *(".venv", "node_modules", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"),
    *(".tox", ".nox", ".gradle", ".next", ".turbo", ".parcel-cache", ".DS_Store", ".sisyphus-*.tmp", ".*.sw[op]"),
)
_DISPOSABLE = re.compile("|".join(map(fnmatch.translate, DISPOSABLE)))
_ENVIRONMENT = re.compile(r"node_modules|\.?venv|vendor|\.tox|\.nox|\.yarn|\.bundle")


def is_venv(folder: Path) -> bool:
    return os.path.exists(folder / "pyvenv.cfg")


def is_environment(folder: Path) -> bool:
    """Whether it holds installed packages."""
    return is_venv(folder) or bool(_ENVIRONMENT.fullmatch(folder.name) and os.path.isdir(folder))


def is_disposable(path: str) -> bool:
    return bool(_DISPOSABLE.match(os.path.basename(path)))
