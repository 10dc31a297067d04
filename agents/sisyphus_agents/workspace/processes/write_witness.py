"""Records which files a sandboxed command writes, and holds what it is about to destroy.

The supervisor loads this file, so it imports little and nothing of ours. `changes/write_log.py` reads what it writes.
They share a folder with three files:

- `plan` says which folders to watch, and which paths in them the latest checkpoint lacks. It is removed when the
  command has ended.
- `records` tells when the command began to write each file, and when it was done with it. A record is written before
  its call goes ahead. It starts with a header, and is emptied if some write could not be seen.
- `contents` has the copies that the records point to.
"""

import errno
import fcntl
import itertools
import marshal
import os
import stat
import time

TYPE_CHECKING = False  # importing `typing` would slow every command's start
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Sequence

HEADER = b"writes\n"

# How the plan says to treat a path that the checkpoint lacks.
HOLD, NAME, PASS_OVER = "hold", "name", "pass over"
LOG = "log"  # held, unless the command only adds to it

# The kinds of record. Each is followed by a path, a time, a stamp and a copy.
BEGAN = "began"  # the command is about to write a file that is not as it left it
RESUMED = "resumed"  # it is about to write a file that is as it left it
SHARED = "shared"  # another program has that file open for writing too
ENDED = "ended"  # it is done with a file, for now
UNHELD = "unheld"  # no checkpoint has what that file held, and no copy was made
MOVED = "moved"  # a folder is about to be moved to or from here
FOLDER = "folder"  # a folder stands here, and is about to be removed, moved or altered

HELD_FILE_BYTES, HELD_BYTES, HELD_FILES = 200_000_000, 500_000_000, 50_000
# A file as the command left it is needed only if someone else then changes it, so only small ones are copied.
LEFT_FILE_BYTES, LEFT_BYTES = 200_000, 50_000_000
MOVED_FILES = 50_000  # of one folder, that are recorded one by one
RETRIED_AT_EACH_CALL = 3
ENDED_AT_THE_FINISH = 200  # the rest count as the command's, since a snapshot follows at once
WHOLE_FOLDER = (0, 0, 0, 0)  # stands for the stamp of a folder whose files were not recorded
F_SETLEASE = 1024

Stamp = tuple[int, int, int, int]  # tells a file's versions apart
Copy = tuple[int, int, int]  # where it begins in `contents`, its size, and the file's mode
Record = tuple[str, str, int, Stamp | None, Copy | None]  # no stamp: there is no file
Call = tuple[int, int, Stamp | None]  # a thread, the number of its call, and how the file stood before


def stamp_of(status: os.stat_result | None) -> Stamp | None:
    if status is None or stat.S_ISDIR(status.st_mode):
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_mode


def is_as_left(left: Stamp | None, now: Stamp | None) -> bool:
    """Say whether nobody has written a file since it was left. Tools that copy or unpack set its time back after."""
    if not (left and now):
        return left == now
    inode, size, time_left, mode = left
    return now == (inode, size, min(time_left, now[2]), mode)


def status_of(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None


class Plan:
    def __init__(self, file: str) -> None:
        with open(file, "rb") as opened:
            folders, self.since, self._lacking, self._companions = marshal.loads(opened.read())
        self.folders: tuple[str, ...] = tuple(f"{folder}/" for folder in folders)
        self._by_folder = {"": ""}

    def treatment(self, path: str) -> str:
        """Return how to treat a path that the checkpoint lacks, and nothing for any other."""
        folder = path.rpartition("/")[0]
        if folder not in self._by_folder:
            self._by_folder[folder] = self.treatment(folder)
        treatment: str = self._lacking.get(path) or self._by_folder[folder]
        return treatment

    def companions_of(self, path: str) -> list[str]:
        """Return the other files that make one database with this one."""
        main = path
        if self.is_companion(path):
            main = next(path.removesuffix(end) for end in self._companions if path.endswith(end))
        names = [main + end for end in ("", *self._companions)]
        return [name for name in names if name != path and os.access(name, os.F_OK)]

    def is_companion(self, path: str) -> bool:
        return path.endswith(self._companions)


class Witness:
    def __init__(self, folder: str) -> None:
        self._plan = Plan(f"{folder}/plan")
        self._folder = folder
        self._records = os.open(f"{folder}/records", os.O_WRONLY | os.O_APPEND)
        self._contents = os.open(f"{folder}/contents", os.O_WRONLY)
        self._contents_size = 0
        self._has_given_up = False
        self._held_bytes = self._held_files = self._left_bytes = 0
        self._unwritten: list[Record] = []
        self._open: dict[str, Call] = {}  # the files that the command may still be writing, the latest last
        self._left: dict[str, Stamp | None] = {}  # the others that it wrote, as it left them
        self._untracked: set[str] = set()  # those that it wrote, and whose end is not looked for
        self._made: set[str] = set()  # its new folders, links and pipes
        self._linked: dict[int, str] = {}  # by inode, the files to which it gave another name

    def before_call(self, thread: int, number: int, paths: list[str], *, moves: bool, replaces: bool) -> None:
        """Record a call that is about to go ahead. Only one that `replaces` can change a file that exists."""
        if not self._fills_own_folder(paths):
            self._look_at_latest(RETRIED_AT_EACH_CALL, thread, but_for=paths)
        if moves and os.path.isdir(paths[0]) and not os.path.islink(paths[0]):
            paths = self._note_move(paths[0], paths[1], thread)
        elif len(paths) == 2 and not moves and (linked := status_of(paths[0])):  # it makes a hard link
            self._linked.setdefault(linked.st_ino, paths[0])
        elif self._linked and paths:
            paths = [*paths, *self._first_link(paths[0])]
        for path in paths:
            if path.startswith(self._plan.folders) and path not in self._untracked:
                self._begin(path, thread, number, replaces)
        self._write()

    def is_log(self, paths: list[str]) -> bool:
        return all(self._plan.treatment(path) == LOG for path in paths)

    def look_at_open_files(self) -> None:
        self._look_at_latest(len(self._open))
        self._write()

    def finish(self) -> None:
        self._look_at_latest(ENDED_AT_THE_FINISH)
        self._write()
        try:
            os.unlink(f"{self._folder}/plan")
        except OSError:
            return  # the session has ended, and has taken the folder along

    def give_up(self) -> None:
        """Say that some write was not seen, so that the command's changes are judged by timing."""
        self._has_given_up = True
        try:
            os.ftruncate(self._records, 0)
        except OSError:
            return  # nothing more can be said on this disk

    def _fills_own_folder(self, paths: list[str]) -> bool:
        """Say whether the command goes on filling a folder that it made, whose files can wait for its next pause."""
        latest = next(reversed(self._open), "").rpartition("/")[0]
        return latest in self._made and len(paths) == 1 and paths[0].rpartition("/")[0] == latest

    def _look_at_latest(self, count: int, calling_thread: int = 0, but_for: "Sequence[str]" = ()) -> None:
        for path in list(itertools.islice(reversed(self._open), count)):
            if path not in but_for:
                self._end_if_done(path, calling_thread)

    def _begin(self, path: str, thread: int, number: int, replaces: bool) -> None:
        """Record that a call is about to write a path, with a copy of the file if no snapshot holds it."""
        treatment = self._plan.treatment(path)
        if treatment == PASS_OVER:
            self._untracked.add(path)
            self._record(RESUMED, path)
            return
        status = status_of(path)
        if status and not replaces:
            return
        if not replaces:
            self._made.add(path)
        if status and stat.S_ISDIR(status.st_mode):
            self._record(FOLDER, path)
            return
        stamp = stamp_of(status)
        if self._open.pop(path, None) is None:
            if path in self._left and is_as_left(self._left[path], stamp):
                self._record(RESUMED, path, stamp)
                self._note_sharing(path, status)
            elif self._is_lacking(path, status) or self._plan.is_companion(path):
                self._begin_with_companions(path, status, (thread, number))
            else:
                self._record(BEGAN, path, stamp)
                self._note_sharing(path, status)
        self._open[path] = thread, number, stamp

    def _begin_with_companions(self, path: str, status: os.stat_result | None, caller: tuple[int, int]) -> None:
        """A database's files are copied at one moment, or the copies would not fit together."""
        companions = (name for name in self._plan.companions_of(path) if name not in self._open)
        statuses = {path: status} | {name: status_of(name) for name in companions}
        copies = {name: self._hold(name, found) for name, found in statuses.items()}
        is_torn = any(copies.values()) and any(stamp_of(status_of(name)) != stamp_of(statuses[name]) for name in copies)
        for name, found in statuses.items():
            self._record_beginning(name, found, None if is_torn else copies[name])
            self._note_sharing(name, found)
            self._open[name] = *caller, stamp_of(found)

    def _record_beginning(self, path: str, status: os.stat_result | None, copy: Copy | None) -> None:
        self._record(BEGAN, path, stamp_of(status), copy)
        if not copy and self._is_lacking(path, status):
            self._record(UNHELD, path, stamp_of(status))

    def _is_lacking(self, path: str, status: os.stat_result | None) -> bool:
        """Say whether a file holds something that is neither in the checkpoint nor the command's own."""
        if status is None or not (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
            return False
        return status.st_ctime_ns >= self._plan.since or bool(self._plan.treatment(path))

    def _hold(self, path: str, status: os.stat_result | None) -> Copy | None:
        if not (status and self._is_lacking(path, status)) or self._plan.treatment(path) == NAME:
            return None
        if status.st_size > min(HELD_FILE_BYTES, HELD_BYTES - self._held_bytes) or self._held_files >= HELD_FILES:
            return None
        self._held_bytes += status.st_size
        self._held_files += 1
        try:
            if stat.S_ISLNK(status.st_mode):
                return self._store([os.fsencode(os.readlink(path))], status)
            with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb", buffering=0) as file:
                return self._store(iter(lambda: file.read(1 << 20), b""), status)
        except OSError:
            return None

    def _store(self, chunks: "Iterable[bytes]", status: os.stat_result) -> Copy:
        """Raises OSError."""
        start = end = self._contents_size
        try:
            for chunk in chunks:
                if os.pwrite(self._contents, chunk, end) < len(chunk):
                    raise OSError(errno.ENOSPC, "the disk is full")
                end += len(chunk)
        except OSError:
            os.ftruncate(self._contents, start)
            raise
        self._contents_size = end
        return start, end - start, status.st_mode

    def _note_sharing(self, path: str, status: os.stat_result | None) -> None:
        if not (status and stat.S_ISREG(status.st_mode)):
            return
        try:
            os.close(open_unless_being_written(path))
        except BlockingIOError:
            self._record(SHARED, path)
        except OSError:
            return  # this disk cannot tell

    def _note_move(self, source: str, target: str, thread: int) -> list[str]:
        """Record that a folder is about to be moved. Return the old and new path of all in it, to be recorded too."""
        for folder in (source, target):
            if folder.startswith(self._plan.folders):
                self._record(MOVED, folder)
        if not source.startswith(self._plan.folders):
            return []
        paths = []
        for count, path in enumerate(self._tree_of(source)):
            if count > MOVED_FILES:
                self._record(UNHELD, source, WHOLE_FOLDER)
                break
            if path in self._open:
                self._end_if_done(path, thread)
            paths += [path, target + path.removeprefix(source)]
        return paths

    def _tree_of(self, top: str) -> "Iterator[str]":
        """Yield a folder and all that is in it, but for environments and repositories."""
        waiting = [top]
        while waiting:
            folder = waiting.pop()
            if self._plan.treatment(folder) == PASS_OVER:
                self._record(UNHELD, folder, WHOLE_FOLDER)
            elif not folder.endswith("/.git"):
                yield folder
                entries = entries_of(folder)
                waiting += [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
                yield from (entry.path for entry in entries if not entry.is_dir(follow_symlinks=False))

    def _first_link(self, path: str) -> list[str]:
        """Return the file that a write to this path would change too, since the command has linked the two."""
        status = status_of(path)
        first = self._linked.get(status.st_ino, path) if status and status.st_nlink > 1 else path
        return [first] if first != path else []

    def _end_if_done(self, path: str, calling_thread: int) -> None:
        thread, number, stamp_before = self._open[path]
        status = status_of(path)
        has_changed = stamp_of(status) != stamp_before and not (status and status.st_size == 0)
        if not (thread == calling_thread or has_changed or has_left_call(thread, number)):
            return
        copy = None
        try:
            if status and stat.S_ISREG(status.st_mode):
                status, copy = self._as_left(path)
        except BlockingIOError:
            return
        except OSError:  # this disk cannot tell, so the file stays the command's until the command ends
            self._untracked.add(path)
        else:
            self._left[path] = stamp_of(status)
            self._record(ENDED, path, self._left[path], copy)
        del self._open[path]

    def _as_left(self, path: str) -> tuple[os.stat_result, Copy | None]:
        """Raises BlockingIOError while the file is open for writing."""
        descriptor = open_unless_being_written(path)
        try:
            status = os.fstat(descriptor)
            if status.st_size > min(LEFT_FILE_BYTES, LEFT_BYTES - self._left_bytes):
                return status, None
            self._left_bytes += status.st_size
            return status, self._store([os.read(descriptor, status.st_size)], status)
        finally:
            os.close(descriptor)

    def _record(self, kind: str, path: str, stamp: Stamp | None = None, copy: Copy | None = None) -> None:
        self._unwritten.append((kind, path, time.time_ns(), stamp, copy))

    def _write(self) -> None:
        if self._has_given_up or not self._unwritten:
            self._unwritten.clear()
            return
        batch = marshal.dumps(self._unwritten)
        self._unwritten.clear()
        framed = len(batch).to_bytes(4, "little") + batch
        try:
            is_whole = os.write(self._records, framed) == len(framed)
        except OSError:
            is_whole = False
        if not is_whole:  # a full disk must not stop the command that would free it
            self.give_up()


def entries_of(folder: str) -> "list[os.DirEntry[str]]":
    try:
        return list(os.scandir(folder))
    except OSError:
        return []


def open_unless_being_written(path: str) -> int:
    """Open a file to read it. Raises BlockingIOError if any program has it open for writing.

    The kernel grants a lease only on a file that nobody can write, and holds new writers back until it is closed.
    """
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        fcntl.fcntl(descriptor, F_SETLEASE, fcntl.F_RDLCK)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def has_left_call(thread: int, number: int) -> bool:
    """Say whether a thread is certainly past a call that we let go ahead."""
    try:
        with open(f"/proc/{thread}/syscall", "rb", buffering=0) as file:
            return file.read(20).partition(b" ")[0].strip() not in (b"running", b"%d" % number)
    except OSError as error:
        return error.errno in (errno.ENOENT, errno.ESRCH)
