"""Finds a file whose name looks the same as the one given, but is spelled with other characters."""

import os
import unicodedata
from pathlib import Path

_QUOTES = str.maketrans("‘’“”", "''\"\"")


def as_on_disk(path: Path) -> Path:
    """Each part of the path that does not exist is replaced by its one lookalike, if it has one."""
    if os.path.lexists(path):
        return path
    found = Path(path.anchor)
    for part in path.relative_to(found).parts:
        found /= part if os.path.lexists(found / part) else _lookalike(found, part)
    return found


def _lookalike(folder: Path, name: str) -> str:
    try:
        others = os.listdir(folder)
    except OSError:
        return name
    wanted = _appearance(name)
    matches = [other for other in others if _appearance(other) == wanted]
    return matches[0] if len(matches) == 1 else name


def _appearance(name: str) -> str:
    """With composed accents, plain spaces and quotes, and no zero-width characters."""
    if name.isascii():
        return name
    visible = (char for char in name if unicodedata.category(char) != "Cf" and char != "\ufe0f")
    spaced = "".join(" " if unicodedata.category(char) == "Zs" else char for char in visible)
    return unicodedata.normalize("NFC", spaced).translate(_QUOTES)
