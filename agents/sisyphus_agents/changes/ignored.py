"""Stores the files that git ignores and no tool would make again, such as a local database or `.env`."""

import os
import stat
import time
from collections.abc import Callable, Collection, Iterator
from itertools import islice
from pathlib import Path

import msgspec

from sisyphus_agents.changes.objects import Objects
from sisyphus_agents.project.generated import Generated, is_tagged_cache, is_venv, kind_of_name, may_hold_results
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.files import Version
from sisyphus_agents.workspace.processes.write_witness import HOLD, LOG, NAME, PASS_OVER, Stamp, stamp_of, status_of

FILE_BYTES = 10_000_000
TOTAL_BYTES = 100_000_000
TOTAL_FILES = 2_000
FOLDER_ENTRIES = 300  # a larger folder is left to the supervisor, where that sees the writes
LISTED_FILES = 50_000  # where it does not, this many more are listed, so that a loss among them can be named
_SETTLED_NANOSECONDS = 2 * 10**9  # until then, a file could change again within one tick of the file system's clock

Listing = list[tuple[str, os.stat_result]]


class IgnoredFiles(Data, frozen=True):
    files: dict[str, Version]
    whole: frozenset[str] = frozenset()  # the ignored files and folders of which nothing of value was left out
    unheld: dict[str, Stamp | None] = msgspec.field(default_factory=dict)  # those that were only listed


def treatment_of(root: Path, path: str) -> str:
    """Return what to do before a command destroys something under a path that no snapshot holds."""
    kind = kind_of_name(os.path.basename(path))
    if kind in (Generated.ENVIRONMENT, Generated.CACHE) or is_venv(root / path) or is_tagged_cache(root / path):
        return PASS_OVER
    if kind is Generated.LOG:
        return LOG
    return NAME if kind and not may_hold_results(root / path) else HOLD


class IgnoredStore:
    def __init__(self, objects: Objects, root: Path, ours: Collection[str], treatment_of: Callable[[str], str]) -> None:
        self._objects = objects
        self._root = root
        self._ours = ours  # this program's data and keys, where they lie inside the workspace
        self._known: dict[str, tuple[tuple[int, ...], Version]] = {}
        self._treatment_of = treatment_of

    def store(self, ignored: Collection[str], *, large_folders: bool) -> IgnoredFiles:
        """Hold what fits, the smallest folders first."""
        files: dict[str, Version] = {}
        unheld: dict[str, Stamp | None] = {}
        whole = set()
        room = TOTAL_BYTES
        for top, listing in sorted(self._listings(ignored, large_folders), key=lambda row: len(row[1])):
            # A log grows all the time, and undo must not cut it back, so it is only listed.
            fits = len(files) + len(listing) <= TOTAL_FILES and self._treatment_of(top) != LOG
            for path, status in listing:
                if fits and status.st_size <= min(FILE_BYTES, room) and (version := self._version(path, status)):
                    files[path] = version
                    room -= status.st_size
                else:
                    unheld[path] = stamp_of(status)
            if listing and all(path in files for path, _ in listing):
                whole.add(top)
        return IgnoredFiles(files, frozenset(whole), unheld)

    def _listings(self, ignored: Collection[str], large_folders: bool) -> Iterator[tuple[str, Listing]]:
        left = LISTED_FILES if large_folders else TOTAL_FILES
        own_work = (path for path in ignored if self._treatment_of(path) in (HOLD, LOG))
        for top in sorted(own_work, key=lambda path: (path.count("/"), path)):
            most = max(left, FOLDER_ENTRIES) if large_folders else FOLDER_ENTRIES
            try:
                listing = list(islice(self._walk(top), most + 1))
            except OSError:  # it cannot be read, or is being removed
                continue
            if large_folders or len(listing) <= most:
                left -= len(listing)
                yield top, listing
            if left < -TOTAL_FILES:
                return

    def _walk(self, path: str) -> Iterator[tuple[str, os.stat_result]]:
        name = os.path.basename(path)
        if name == ".git" or kind_of_name(name) is Generated.CACHE or path in self._ours:
            return
        status = os.lstat(f"{self._root}/{path}")
        if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
            yield path, status
        elif stat.S_ISDIR(status.st_mode) and self._treatment_of(path) != PASS_OVER:
            with os.scandir(self._root / path) as entries:
                for entry in entries:
                    yield from self._walk(f"{path}/{entry.name}")

    def _version(self, path: str, status: os.stat_result) -> Version | None:
        """Return None for a file that cannot be read, or that was being written as it was read."""
        stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if (known := self._known.get(path)) and known[0] == stamp and self._objects.touch(known[1].blob):
            return known[1]
        try:
            version = self._objects.capture(self._root / path, durable=False)
        except OSError:
            return None
        if stamp_of(status_of(f"{self._root}/{path}")) != stamp_of(status):
            return None
        if version and time.time_ns() - status.st_ctime_ns > _SETTLED_NANOSECONDS:
            self._known[path] = stamp, version
        return version
