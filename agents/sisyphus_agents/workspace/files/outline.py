"""The top of a project's tree in a few lines, so that an agent need not list it first."""

import os
from collections import deque
from pathlib import Path

from sisyphus_agents.project.generated import is_disposable
from sisyphus_agents.protocol.text import at_most, encodable, printable

_BYTES, _NAMES, _DEPTH = 1200, 40, 3
_SOURCES = ("src", "lib", "app", "packages", "tests", "test")  # opened before their neighbours


def outline(root: Path) -> list[str]:
    """A line for each folder, the nearest first, while there is room."""
    lines, waiting, room = list[str](), deque([""]), _BYTES
    while waiting and room > 40:
        folder = waiting.popleft()
        try:
            with os.scandir(root / folder) as found:
                names = sorted(one.name + "/" * one.is_dir(follow_symlinks=False) for one in found)
        except OSError:
            continue
        names = [name for name in names if not (name.startswith(".") or is_disposable(name.rstrip("/")))]
        line = printable(encodable(f"{folder or './'}: {' '.join(at_most(_NAMES, names))}")).replace("\n", " ")
        if names and (len(line) <= room or not folder):
            lines.append(line)
            room -= len(line)
        inner = [name for name in names[:_NAMES] if name.endswith("/") and folder.count("/") < _DEPTH]
        waiting.extendleft(folder + name for name in reversed(inner) if name[:-1] in _SOURCES or len(names) == 1)
        waiting.extend(folder + name for name in inner if name[:-1] not in _SOURCES and len(names) > 1)
    return lines
