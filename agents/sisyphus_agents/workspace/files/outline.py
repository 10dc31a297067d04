"""The top of a project's tree in a few lines, so that an agent need not list it first."""

import os
from collections import deque
from pathlib import Path

from sisyphus_agents.project.generated import is_disposable
from sisyphus_agents.protocol.text import at_most, encodable, printable

_BYTES, _NAMES, _DEPTH = 1200, 40, 3
_SOURCES = ("src", "lib", "app", "packages", "tests", "test")  # opened before their neighbours


def outline(root: Path) -> list[str]:
    """Return a line for each folder, the nearest first, while there is room."""
    lines = []
    waiting = deque([""])
    room = _BYTES
    while waiting and room > 40:
        folder = waiting.popleft()
        names = _shown_names(root / folder)
        line = printable(encodable(f"{folder or './'}: {' '.join(at_most(_NAMES, names))}")).replace("\n", " ")
        if names and (len(line) <= room or not folder):
            lines.append(line)
            room -= len(line)
        if folder.count("/") < _DEPTH:
            _queue_subfolders(waiting, folder, names)
    return lines


def _shown_names(folder: Path) -> list[str]:
    """Return the sorted names in a folder, with a slash after each folder's, and without what is hidden or built."""
    try:
        with os.scandir(folder) as entries:
            names = sorted(f"{entry.name}/" if entry.is_dir(follow_symlinks=False) else entry.name for entry in entries)
    except OSError:
        return []
    return [name for name in names if not (name.startswith(".") or is_disposable(name.rstrip("/")))]


def _queue_subfolders(waiting: deque[str], folder: str, names: list[str]) -> None:
    """A folder of sources, or one that has no neighbour, goes to the front. The others go to the back."""
    subfolders = [name for name in names[:_NAMES] if name.endswith("/")]
    urgent = [name for name in subfolders if name.removesuffix("/") in _SOURCES or len(names) == 1]
    waiting.extendleft(folder + name for name in reversed(urgent))
    waiting.extend(folder + name for name in subfolders if name not in urgent)
