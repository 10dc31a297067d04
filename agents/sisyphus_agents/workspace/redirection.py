"""Makes a command in a worktree load the worktree's code, where the user's environment names the project's."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_SITES = ("lib/python*/*-packages", "local/lib/python*/*-packages", "versions/*/lib/python*/site-packages")


def redirected(env: dict[str, str], project: Path, root: Path) -> dict[str, str]:
    """Covers search paths, and editable installs in a Python that was not copied, such as Conda's. Blocks."""
    if root == project:
        return env
    paths = {
        name: [_moved(entry, project, root) for entry in value.split(os.pathsep)]
        for name, value in env.items()
        if name.endswith("PATH")
    }
    for folder in editable_copies(os.pathsep.join(paths.get("PATH", ())), project, root):
        if folder not in paths.setdefault("PYTHONPATH", []):
            paths["PYTHONPATH"].append(folder)
    return env | {name: os.pathsep.join(entries) for name, entries in paths.items()}


def editable_copies(search_path: str, project: Path, root: Path) -> list[str]:
    """The worktree's folders that stand for the project's editable installs. Blocks."""
    return [copy for folder in _editable_folders(search_path) if (copy := _moved(folder, project, root)) != folder]


def _moved(entry: str, project: Path, root: Path) -> str:
    path = Path(os.path.realpath(entry))
    if not (os.path.isabs(entry) and path.is_relative_to(project)) or path.is_relative_to(root):
        return entry
    return str(there) if os.path.exists(there := root / path.relative_to(project)) else entry


def _editable_folders(search_path: str) -> Iterator[str]:
    """Read from the files, since Python would run the project's code as it starts."""
    programs = filter(None, (shutil.which(name, path=search_path) for name in ("python", "python3")))
    prefixes = {*(Path(program).parent.parent for program in programs), Path.home() / ".local"}
    for site in sorted(site for prefix in prefixes for pattern in _SITES for site in prefix.glob(pattern)):
        with suppress(OSError):  # Python could not read it either
            for link in site.glob("*.pth"):
                yield from filter(os.path.isabs, os.fsdecode(link.read_bytes()).splitlines())
            for finder in site.glob("__editable__*finder.py"):
                for mapping in re.findall(r"(?m)^MAPPING.*", os.fsdecode(finder.read_bytes())):
                    yield from map(os.path.dirname, re.findall(r"'(/[^']*)'", mapping))
