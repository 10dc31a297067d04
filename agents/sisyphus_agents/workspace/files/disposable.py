"""Names of environments, caches and drafts: files that a tool would make again."""

import fnmatch
import os
import re

DISPOSABLE = (
    *(".venv", "node_modules", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"),
    *(".tox", ".nox", ".gradle", ".next", ".turbo", ".parcel-cache", ".DS_Store", ".sisyphus-*.tmp", ".*.sw[op]"),
)
_DISPOSABLE = re.compile("|".join(map(fnmatch.translate, DISPOSABLE)))


def is_disposable(path: str) -> bool:
    return bool(_DISPOSABLE.match(os.path.basename(path)))
