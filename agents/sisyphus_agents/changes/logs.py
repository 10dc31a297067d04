"""Which logs tell of a folder's files, and which of them are being written.

`logs/ID.jsonl` in the folder's state links to a session's log. `logs/ID.open` is there while that session may be
writing files; if nobody holds its lock, the process was killed, at the file's time of modification.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.store import log
from sisyphus_agents.store.file_history import FileHistory
from sisyphus_agents.store.journal import Journal
from sisyphus_agents.workspace.processes.crash_cleanup import CrashCleanup

# Notes when this process was killed, and removes the drafts of writes that were cut short.
_AFTER_A_KILL = 'touch -c -- "$0"; for folder; do rm -f -- "$folder"/.sisyphus-????????.tmp; done'


def lock(path: Path, kind: int) -> int | None:
    """A descriptor that holds the lock until it is closed. None if the path is gone, or a LOCK_NB lock is taken."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        return None
    try:
        fcntl.flock(descriptor, kind)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


@contextmanager
def locked(path: Path, kind: int = fcntl.LOCK_EX | fcntl.LOCK_NB) -> Iterator[bool]:
    descriptor = lock(path, kind)
    try:
        yield descriptor is not None
    finally:
        if descriptor is not None:
            os.close(descriptor)


def links(state: Path) -> list[Path]:
    return [link for link in sorted(state.glob("logs/*.jsonl")) if link.exists()]


def register(state: Path, path: Path) -> Path:
    link = state / "logs" / path.name
    link.parent.mkdir(parents=True, exist_ok=True)
    if not link.is_symlink():
        link.symlink_to(os.path.relpath(path.resolve(), link.parent.resolve()))
    return link


def own_journal(state: Path) -> Journal:
    """For edits that belong to no session's log, such as those in an isolated lane's worktree."""
    (state / "own").mkdir(parents=True, exist_ok=True)
    journal = Journal(state / "own/own.jsonl", visitor=True)
    if not journal.seq:
        journal.emit(ev.SessionStarted(ev.FORMAT_VERSION, "own", "", at=time.time()))
    return journal


class HistoryReader:
    """Follows the file records of a log that is not ours."""

    def __init__(self, link: Path) -> None:
        self._reader = log.LogReader(link.resolve(), only=ev.FILE_RECORDS)
        self._history = FileHistory()

    def read(self) -> FileHistory:
        """Raises FutureFormat. A damaged log counts as empty, so that it blocks no other."""
        try:
            for event in self._reader.read():
                if isinstance(event, ev.FileRecord):
                    self._history.apply(event)
        except log.FutureFormat:
            raise
        except UsageError:
            pass
        return self._history


class WritingMark:
    """Held while a session may write files. A mark that its process left behind calls for recovery."""

    def __init__(self, state: Path, log_path: Path) -> None:
        self._path = register(state, log_path).with_suffix(".open")
        with locked(self._path.parent, fcntl.LOCK_EX):  # or recovery could see it before it is locked
            self._path.touch()
            self._lock = lock(self._path, fcntl.LOCK_EX)
        self.cleanup = CrashCleanup(_AFTER_A_KILL, self._path)

    def release(self, *, finished: bool = True) -> None:
        try:
            self.cleanup.dismiss()
            if finished:
                self._path.unlink(missing_ok=True)
        finally:
            if self._lock is not None:
                os.close(self._lock)
