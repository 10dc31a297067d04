"""Finds the project's instruction files."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from sisyphus_agents.config.paths import real_path
from sisyphus_agents.protocol.limits import RESULT_BYTES

_NAMES = ("AGENTS.md", "CLAUDE.md")
_CODE = re.compile(r"^ *```.*?^ *```|`[^`\n]*`", re.MULTILINE | re.DOTALL)
_IMPORT = re.compile(r"(?<!\S)@([\w./-]{0,200}\w)")
_IMPORTS = 20  # for one folder


def instruction_files(root: Path, folder: Path) -> list[Path]:
    """AGENTS.md, else CLAUDE.md, of each folder from the root down, with links resolved and each file once."""
    root, folder = real_path(root), real_path(folder)
    folders = [one for one in (*reversed(folder.parents), folder) if one.is_relative_to(root)] or [root]
    return list(dict.fromkeys(path for one in folders for path in _instructions_of(one, root)))


def _instructions_of(folder: Path, root: Path) -> list[Path]:
    try:
        present = sorted(os.listdir(folder))
    except OSError:
        return []
    names = [name for wanted in _NAMES for name in present if name.lower() == wanted.lower()]
    found = list(_sendable(folder, [*names, ".claude/CLAUDE.md"], root))[:1]
    for path in found:  # which grows by what each file imports
        imported = dict.fromkeys(_sendable(path.parent, _imports(path), root))
        found += [one for one in imported if one not in found][: _IMPORTS + 1 - len(found)]
    return found


def _imports(path: Path) -> list[str]:
    """Claude Code's `@path`, which does not count in code."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return _IMPORT.findall(_CODE.sub("", file.read(RESULT_BYTES)))


def _sendable(folder: Path, names: list[str], root: Path) -> Iterator[Path]:
    """These are sent unasked, so a link or an import must not lead to a file elsewhere, or to one such as .env."""
    for name in names:
        path = real_path(folder / name)
        prose = path.suffix.lower() in (".md", ".mdc", ".markdown", ".rst") or path.name.lower().endswith("rules")
        if prose and path.is_relative_to(root) and os.path.isfile(path) and os.access(path, os.R_OK):
            yield path
