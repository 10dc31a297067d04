"""Resolves, compares and shortens paths."""

import os
from collections.abc import Iterator
from pathlib import Path


def real_path(path: Path) -> Path:
    """Unlike Path.resolve, this takes a loop of links."""
    return Path(os.path.realpath(path))


def is_within(path: Path, folder: Path) -> bool:
    """In any letter case, since many file systems make no difference."""
    return f"{path}/".casefold().startswith(f"{folder}".rstrip("/").casefold() + "/")


def seen_from(folder: Path, path: Path) -> str:
    """Relative where the path lies inside the folder, and else as it is."""
    return str(path.relative_to(folder) if path.is_relative_to(folder) else path)


def folders_of(path: str) -> Iterator[str]:
    """The folders that hold a relative path, the innermost first."""
    while path := path.rpartition("/")[0]:
        yield path
