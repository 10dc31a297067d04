"""Knows which files make up one database, since a part of one from another moment would corrupt it."""

import fcntl
import os
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from sisyphus_agents.protocol.files import FileEdit

_LOGS = ("-wal", "-journal", ".wal")  # SQLite's and DuckDB's; they hold rows that the main file may lack
COMPANIONS = (*_LOGS, "-shm")
# PostgreSQL, LevelDB and RocksDB, MongoDB, MySQL and LMDB each keep a folder that has these files.
_FOLDER_MARKS = (("PG_VERSION",), ("CURRENT", "LOCK"), ("WiredTiger",), ("ibdata1",), ("data.mdb",))
_EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"


class Databases:
    """Answers for a folder as it stands now, so an instance serves one piece of work."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._folder_around: dict[str, str] = {"": ""}

    def name_of(self, path: str) -> str:
        """Return the main file or the folder of the database that a file belongs to, or else the file itself."""
        if folder := self._outermost_folder(path.rpartition("/")[0]):
            return folder
        return next((path.removesuffix(end) for end in COMPANIONS if path.endswith(end)), path)

    def among(self, paths: Iterable[str]) -> dict[str, list[str]]:
        """Group those of some files that are parts of databases, by the database's name."""
        groups: dict[str, list[str]] = {}
        for path in paths:
            groups.setdefault(self.name_of(path), []).append(path)
        return {name: parts for name, parts in groups.items() if parts != [name] or self._is_main_file(name)}

    def in_use(self, names: Collection[str]) -> dict[str, str]:
        """Return, for each of these databases that is open, the program that has it."""
        if not names:
            return {}
        import psutil

        inside = os.path.join(self._root, "")
        users = {}
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):  # it has ended, or is another user's
                for file in process.open_files():
                    if file.path.startswith(inside) and (name := self.name_of(file.path.removeprefix(inside))) in names:
                        users[name] = f"{process.name()} (process {process.pid})"
        return users | {name: "another program" for name in names if name not in users and self._is_locked(name)}

    def misfit(self, name: str, edits: Sequence[FileEdit], since: float) -> str:
        """Return a part of a database that these edits would leave at odds with the rest, if there is one.

        The edits put back how things stood at the time `since`.
        """
        by_path = {edit.path: edit for edit in edits}
        logs = [name + end for end in _LOGS]
        if name in by_path:  # an older main file must not meet a newer log
            logs_left = [log for log in logs if log not in by_path and self._size(log)]
            return logs_left[0] if logs_left and by_path[name].before else ""
        # Nor must an older log meet a newer main file.
        revives_log = any(edit.path in logs and _brings_back_rows(edit) for edit in edits)
        return name if revives_log and self._is_changed_since(name, since) else ""

    def _is_changed_since(self, path: str, time: float) -> bool:
        return self._size(path) > 0 and os.path.getctime(self._root / path) > time

    def _outermost_folder(self, folder: str) -> str:
        if folder not in self._folder_around:
            marks = (all(os.path.isfile(f"{self._root / folder}/{name}") for name in mark) for mark in _FOLDER_MARKS)
            outer = self._outermost_folder(folder.rpartition("/")[0])
            self._folder_around[folder] = outer or (folder if any(marks) else "")
        return self._folder_around[folder]

    def _is_main_file(self, path: str) -> bool:
        try:
            descriptor = os.open(os.path.join(self._root, path), os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
            with open(descriptor, "rb", buffering=0) as file:
                start = file.read(16) or b""
        except OSError:
            return False
        return start == b"SQLite format 3\0" or start[8:12] == b"DUCK"

    def _is_locked(self, name: str) -> bool:
        """A program of another user's, as in a container, shows only by its locks."""
        with suppress(OSError), (self._root / name).open("r+b") as file:
            try:
                fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except (BlockingIOError, PermissionError):
                return True
        return False

    def _size(self, path: str) -> int:
        return os.path.getsize(self._root / path) if os.path.isfile(self._root / path) else 0


def _brings_back_rows(edit: FileEdit) -> bool:
    return not edit.before and edit.after is not None and edit.after.blob != _EMPTY_BLOB
