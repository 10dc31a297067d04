"""Tells whether a file has changed, without reading it."""

import os
from pathlib import Path

from sisyphus_agents.protocol.data import Data


class Stamp(Data, frozen=True):
    inode: int
    size: int
    changed: int


def stamp_of(path: str | Path) -> Stamp | None:
    """Return what changes whenever a file does, or None if there is no such file."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return Stamp(status.st_ino, status.st_size, status.st_ctime_ns)
