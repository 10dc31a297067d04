"""Finds the project's instruction files."""

import os
from pathlib import Path

_NAMES = ("AGENTS.md", "CLAUDE.md")


def instruction_files(root: Path, folder: Path) -> list[Path]:
    """AGENTS.md, else CLAUDE.md, of each folder from the root down, with links resolved and each file once."""
    root, folder = Path(os.path.realpath(root)), Path(os.path.realpath(folder))
    folders = [one for one in (*reversed(folder.parents), folder) if one.is_relative_to(root)] or [root]
    return list(dict.fromkeys(path for one in folders if (path := _instructions_of(one, root))))


def _instructions_of(folder: Path, root: Path) -> Path | None:
    try:
        present = sorted(os.listdir(folder))
    except OSError:
        return None
    for name in (name for wanted in _NAMES for name in present if name.lower() == wanted.lower()):
        path = Path(os.path.realpath(folder / name))
        # These are sent unasked, so a link must not lead to a file elsewhere, or to one such as .env.
        prose = path.suffix.lower() in (".md", ".mdc", ".markdown", ".rst") or path.name.lower().endswith("rules")
        if prose and path.is_relative_to(root) and os.path.isfile(path):
            return path
    return None
