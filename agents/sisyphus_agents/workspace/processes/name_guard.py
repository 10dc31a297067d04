"""Keeps a command from creating certain paths on Linux, without putting anything in their place.

A mount protects only what exists. So the kernel passes each call that could create a file to the supervisor, which
refuses those that name a reserved path. The user's own programs are not filtered. The supervisor loads this file, so
it imports little and nothing of ours.

A program can change the path between our reading it and the kernel's, and some kernels have no such filter. So a note
on disk says how the paths stood, and stays if one appeared that may be the command's. `config/trust.py` reads it.
"""

import _thread
import ctypes
import errno
import fcntl
import os
import select
import struct

# For each call: its number on x86-64 and on arm64, then the positions of each folder and path among its arguments.
CALLS: dict[str, tuple[int, int | None, list[tuple[int | None, int]]]] = {
    "open": (2, None, [(None, 0)]),
    "openat": (257, 56, [(0, 1)]),
    "openat2": (437, 437, [(0, 1)]),
    "creat": (85, None, [(None, 0)]),
    "mkdir": (83, None, [(None, 0)]),
    "mkdirat": (258, 34, [(0, 1)]),
    "mknod": (133, None, [(None, 0)]),
    "mknodat": (259, 33, [(0, 1)]),
    "symlink": (88, None, [(None, 1)]),
    "symlinkat": (266, 36, [(1, 2)]),
    "link": (86, None, [(None, 0), (None, 1)]),
    "linkat": (265, 37, [(0, 1), (2, 3)]),
    "rename": (82, None, [(None, 0), (None, 1)]),
    "renameat": (264, 38, [(0, 1), (2, 3)]),
    "renameat2": (316, 276, [(0, 1), (2, 3)]),
    "unlink": (87, None, [(None, 0)]),
    "unlinkat": (263, 35, [(0, 1)]),
}
FLAGS_AT = {"open": 1, "openat": 2}
MACHINES = {"x86_64": (0xC000003E, 317), "aarch64": (0xC00000B7, 277)}  # the audit code, and the seccomp call
IO_URING_SETUP, X32_CALLS = 425, 0x40000000
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT
AT_FDCWD = -100
LOAD, IF_EQUAL, IF_AT_LEAST, IF_ANY_BIT, RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
ALLOW, NOTIFY, FAIL = 0x7FFF0000, 0x7FC00000, 0x00050000
RECEIVE, SEND, SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
NO_SLOWDOWN, NEW_LISTENER, NOT_INTERRUPTED = 4, 8, 32
PR_SET_NO_NEW_PRIVS = 38
NOTICE = struct.Struct("QIIiIQ6Q")
SETTLE_MS, IDLE_MS = 100, 500


class Guard:
    def __init__(self, paths: list[str], note: str) -> None:
        """Filters this process, and so all that it starts from now on."""
        self._lock = _thread.allocate_lock()
        self._reserved = tuple({f"{view}/".casefold() for path in paths for view in (path, os.path.realpath(path))})
        self._known = {path: state(path) for path in paths}
        self._suspect: set[str] = set()
        self._note = note
        try:
            self._note_fd: int | None = os.open(note, os.O_WRONLY | os.O_CREAT, 0o600)
        except OSError:
            self._note_fd = None
        self._write_note()
        # Nothing can be mounted over a link, so only then does removing need watching too.
        self._calls = numbered(removing=any(map(os.path.islink, paths)))
        self._listener = install(self._calls)
        self._active = self._listener is None  # the command may have made something since the last look

    def start(self) -> None:
        if self._listener is not None:
            _thread.start_new_thread(self._serve, (self._listener,))

    def finish(self) -> None:
        """Once the command has ended."""
        self._look()
        if self._note_fd is not None and not self._suspect:
            try:
                os.unlink(self._note)
            except OSError:
                return  # the user has trusted the folder meanwhile

    def _serve(self, listener: int) -> None:
        poll = select.poll()
        poll.register(listener, select.POLLIN)
        while True:
            if not poll.poll(SETTLE_MS if self._active else IDLE_MS):
                self._look()
                self._active = False
                continue
            if not self._active:
                self._look()
                self._active = True
            notice = bytearray(NOTICE.size)
            try:
                fcntl.ioctl(listener, RECEIVE, notice)
                key, pid, _, number, machine, _, *arguments = NOTICE.unpack(notice)
                name = self._calls.get((machine, number))
                refused = name is not None and self._names_reserved(pid, name, arguments)
                fcntl.ioctl(listener, SEND, struct.pack("QqiI", key, 0, -errno.EROFS * refused, not refused))
            except OSError:
                continue  # the caller was ended or interrupted

    def _names_reserved(self, pid: int, name: str, arguments: list[int]) -> bool:
        try:
            if name == "openat2" and not int.from_bytes(peek(pid, arguments[2], 8), "little") & WRITING:
                return False
            for folder_at, path_at in CALLS[name][2]:
                path = os.fsdecode(peek(pid, arguments[path_at], 4096).partition(b"\0")[0])
                if not path.startswith("/"):
                    fd = AT_FDCWD if folder_at is None else ctypes.c_int(arguments[folder_at]).value
                    path = os.readlink(f"/proc/{pid}/{'cwd' if fd == AT_FDCWD else f'fd/{fd}'}") + "/" + path
                reached = resolve(pid, path, to_the_end=name.startswith(("open", "creat")))
                if f"{reached}/".casefold().startswith(self._reserved):
                    return True
        except (OSError, OverflowError):
            return False  # the kernel will find the same fault, or the note covers it
        return False

    def _look(self) -> None:
        """What changed while the command made nothing is the user's doing."""
        with self._lock:
            for path, known in self._known.items():
                if path not in self._suspect and (now := state(path)) != known:
                    if now and self._active:
                        self._suspect.add(path)
                    else:
                        self._known[path] = now
                        self._write_note()

    def _write_note(self) -> None:
        text = os.fsencode("".join(f"{path}\0{known}\0" for path, known in self._known.items()))
        try:
            if self._note_fd is not None:
                os.ftruncate(self._note_fd, os.pwrite(self._note_fd, text, 0))
        except OSError:
            return  # a full disk must not stop the command that would free it


def state(path: str) -> str:
    try:
        return f"link {os.readlink(path)}"
    except OSError:
        return "there" if os.path.lexists(path) else ""


def peek(pid: int, address: int, size: int) -> bytes:
    memory = os.open(f"/proc/{pid}/mem", os.O_RDONLY)
    try:
        return os.pread(memory, size, address)
    finally:
        os.close(memory)


def resolve(pid: int, path: str, to_the_end: bool) -> str:
    """Follows links as that process sees them."""
    reached, left, links = "", path.rstrip("/").split("/")[::-1], 0
    while left and links < 40:
        part = left.pop()
        if part == "..":
            reached = reached.rpartition("/")[0]
        elif part not in ("", "."):
            here = f"{reached}/{part}"
            if here == "/proc/thread-self":
                here = "/proc/self"
            own = f"{here}/".startswith("/proc/self/")
            seen = f"/proc/{pid}{here.removeprefix('/proc/self')}" if own else f"/proc/{pid}/root{here}"
            try:
                target = os.readlink(seen) if left or to_the_end else ""
            except OSError:
                target = ""
            if target:
                links += 1
                left += target.split("/")[::-1]
            reached = here if not target else "" if target.startswith("/") else reached
    return reached


def numbered(removing: bool) -> dict[tuple[int, int], str]:
    """The calls to watch, by machine and number. None where this system cannot let a watched call go on."""
    system = os.uname()
    version = [int("0" + "".join(filter(str.isdigit, part[:2]))) for part in system.release.split(".")[:2]]
    if system.machine not in MACHINES or version < [5, 5] or ctypes.sizeof(ctypes.c_void_p) != 8:
        return {}
    numbers = {name: on_x86 if system.machine == "x86_64" else on_arm for name, (on_x86, on_arm, _) in CALLS.items()}
    return {
        (MACHINES[system.machine][0], number): name
        for name, number in numbers.items()
        if number is not None and (removing or not name.startswith("unlink"))
    }


def install(calls: dict[tuple[int, int], str]) -> int | None:
    """The descriptor on which the calls arrive."""
    if not calls:
        return None
    machine, seccomp = MACHINES[os.uname().machine]
    notify, allow = (RETURN, 0, 0, NOTIFY), (RETURN, 0, 0, ALLOW)
    # The calls of other instruction sets are not read, but count as having made something.
    steps = [
        (LOAD, 0, 0, 4),
        (IF_EQUAL, 1, 0, machine),
        notify,
        (LOAD, 0, 0, 0),
        (IF_AT_LEAST, 0, 1, X32_CALLS),
        notify,
    ]
    # A ring would open files unseen. Programs do without one, as they must in containers.
    steps += [(IF_EQUAL, 0, 1, IO_URING_SETUP), (RETURN, 0, 0, FAIL | errno.ENOSYS)]
    for (_, number), name in calls.items():
        then = [notify]
        if name in FLAGS_AT:
            then = [(LOAD, 0, 0, 16 + 8 * FLAGS_AT[name]), (IF_ANY_BIT, 0, 1, WRITING), notify, allow]
        steps += [(IF_EQUAL, 0, len(then), number), *then]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in (*steps, allow)))
    program = struct.pack("HP", len(steps) + 1, ctypes.addressof(code))
    libc = ctypes.CDLL(None)
    libc.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    for newer in (NOT_INTERRUPTED, 0):
        listener: int = libc.syscall(seccomp, 1, NEW_LISTENER | NO_SLOWDOWN | newer, program)
        if listener >= 0:
            libc.ioctl(listener, SET_FLAGS, 1)  # wakes us on the caller's core, where the kernel can
            return listener
    return None
