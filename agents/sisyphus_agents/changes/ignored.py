"""Stores the small files that git ignores and no tool would make again, such as a local database or `.env`."""

import os
import stat
import time
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

from sisyphus_agents.changes.objects import Objects
from sisyphus_agents.project.generated import is_venv, kind_of_name
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.files import Version

FILE_BYTES = 10_000_000
TOTAL_BYTES = 100_000_000
TOTAL_FILES = 2_000
FOLDER_ENTRIES = 300  # a larger ignored folder is taken to be installed or generated
_SETTLED_NANOSECONDS = 2 * 10**9  # until then, a file could change again within one tick of the file system's clock


class IgnoredFiles(Data, frozen=True):
    files: dict[str, Version]
    whole: frozenset[str] = frozenset()  # the ignored files and folders of which nothing of value was left out


class IgnoredStore:
    def __init__(self, objects: Objects, root: Path, ours: Collection[str]) -> None:
        self._objects = objects
        self._root = root
        self._ours = ours  # this program's data and keys, where they lie inside the workspace
        self._known: dict[str, tuple[tuple[int, ...], Version]] = {}

    def store(self, ignored: Collection[str]) -> IgnoredFiles:
        files: dict[str, Version] = {}
        whole = set()
        room = TOTAL_BYTES
        for top in sorted(ignored, key=lambda path: (path.count("/"), path)):
            if len(files) >= TOTAL_FILES:
                break
            try:
                found = list(islice(self._walk(top), FOLDER_ENTRIES + 1))
                if len(found) > FOLDER_ENTRIES:
                    continue
                wanted = [(path, status) for path, status in found if not stat.S_ISDIR(status.st_mode)]
                for path, status in wanted:
                    if status.st_size <= min(FILE_BYTES, room) and (version := self._version(path, status)):
                        files[path] = version
                        room -= status.st_size
            except OSError:  # it cannot be read, or is being removed
                continue
            if wanted and all(path in files for path, _ in wanted):
                whole.add(top)
        return IgnoredFiles(files, frozenset(whole))

    def _walk(self, path: str) -> Iterator[tuple[str, os.stat_result]]:
        full = f"{self._root}/{path}"
        name = os.path.basename(path)
        if name == ".git" or kind_of_name(name) or path in self._ours or is_venv(Path(full)):
            return
        status = os.lstat(full)
        yield path, status
        if stat.S_ISDIR(status.st_mode):
            with os.scandir(full) as entries:
                for entry in entries:
                    yield from self._walk(f"{path}/{entry.name}")

    def _version(self, path: str, status: os.stat_result) -> Version | None:
        stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if (known := self._known.get(path)) and known[0] == stamp and self._objects.touch(known[1].blob):
            return known[1]
        version = self._objects.capture(self._root / path)
        if version and time.time_ns() - status.st_ctime_ns > _SETTLED_NANOSECONDS:
            self._known[path] = stamp, version
        return version
