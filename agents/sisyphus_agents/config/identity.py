"""Tells one folder from another by what the file system knows of it, so that nothing is written into a project."""

import os
import struct
import sys
from contextlib import suppress
from itertools import islice
from pathlib import Path

from sisyphus_agents.protocol.data import Data

_LANDMARK_FILES = 8
_SCANNED_ENTRIES = 2_000
# Git writes this file when it makes a repository, and never again.
_REPOSITORY_LANDMARK = ".git/description"
# From <linux/stat.h>. Python's `stat` gives no time of birth on Linux.
_STATX_BTIME = 0x800
_STATX_SIZE = 256
_STATX_BTIME_OFFSET = 80

Landmarks = dict[str, int]  # files of a folder, each with its time of modification in nanoseconds


class Identity(Data, frozen=True):
    """What a rename keeps and a copy does not."""

    device: int
    inode: int
    born: int  # in nanoseconds; 0 where the file system does not say

    def is_same(self, other: "Identity") -> bool:
        """A deleted folder's inode is used again at once, and a disk may have another number after a restart."""
        if self.inode != other.inode or self.born != other.born:
            return False
        return bool(self.born) or self.device == other.device


def identity_of(folder: Path) -> Identity | None:
    """Return None where there is no such folder."""
    try:
        status = os.stat(folder)
    except (OSError, ValueError):
        return None
    if sys.platform == "linux":
        born = _birth_on_linux(folder)
    else:
        born = max(0, int(getattr(status, "st_birthtime", 0) * 10**9))
    return Identity(status.st_dev, status.st_ino, born)


def landmarks_of(folder: Path) -> Landmarks:
    """Return what a move to another disk keeps, and a clone or a new project does not have."""
    if made := _modified(folder / _REPOSITORY_LANDMARK):
        return {_REPOSITORY_LANDMARK: made}
    with suppress(OSError), os.scandir(folder) as entries:
        names = sorted(entry.name for entry in islice(entries, _SCANNED_ENTRIES) if entry.is_file())
        return {name: _modified(folder / name) for name in names[:_LANDMARK_FILES]}
    return {}


def has_landmarks(folder: Path, landmarks: Landmarks) -> bool:
    """Say whether most of them are in this folder, untouched."""
    found = sum(_modified(folder / name) == modified for name, modified in landmarks.items())
    return found > len(landmarks) / 2


def has_other_repository(folder: Path, landmarks: Landmarks) -> bool:
    return _REPOSITORY_LANDMARK in landmarks and not has_landmarks(folder, landmarks)


def is_newer_than(folder: Path, identity: Identity, moment: int) -> bool:
    """Say whether the folder was made after a time in nanoseconds, and is no copy of an older one."""
    return identity.born > moment and all(modified > moment for modified in landmarks_of(folder).values())


def find_renamed(folder: Path, identity: Identity) -> Path | None:
    """Look for a folder that was renamed, or that lies below one that was."""
    for renamed in (folder, *folder.parents[:-1]):
        with suppress(OSError), os.scandir(renamed.parent) as entries:
            for entry in islice(entries, _SCANNED_ENTRIES):
                candidate = Path(entry.path) / folder.relative_to(renamed)
                if entry.is_dir(follow_symlinks=False) and _has_identity(candidate, identity):
                    return candidate
    return None


def is_disk_present(folder: Path, identity: Identity) -> bool:
    """Say whether the disk that held a folder is still mounted there. If not, the folder may well exist."""
    present = (found for parent in folder.parents if (found := identity_of(parent)))
    return next(present, identity).device == identity.device


def _has_identity(folder: Path, identity: Identity) -> bool:
    found = identity_of(folder)
    return found is not None and found.is_same(identity)


def _modified(path: Path) -> int:
    try:
        return os.lstat(path).st_mtime_ns
    except OSError:
        return 0


def _birth_on_linux(folder: Path) -> int:
    import ctypes

    statx = getattr(ctypes.CDLL(None), "statx", None)
    answer = ctypes.create_string_buffer(_STATX_SIZE)
    if not statx or statx(-1, os.fsencode(folder.absolute()), 0, _STATX_BTIME, answer):
        return 0
    (fields,) = struct.unpack_from("I", answer)
    seconds, nanoseconds = struct.unpack_from("qI", answer, _STATX_BTIME_OFFSET)
    return int(seconds * 10**9 + nanoseconds) if fields & _STATX_BTIME else 0
