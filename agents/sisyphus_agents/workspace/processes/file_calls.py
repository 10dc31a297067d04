"""Has the Linux kernel pass each call that could change a file to the supervisor, before the call is carried out.

Only the command is filtered, never the user's own programs. The supervisor loads this file, so it imports little and
nothing of ours.
"""

import _socket
import _thread
import ctypes
import errno
import fcntl
import os
import select
import struct

TYPE_CHECKING = False  # importing `typing` would slow every command's start
if TYPE_CHECKING:
    from sisyphus_agents.workspace.processes.name_guard import Guard
    from sisyphus_agents.workspace.processes.write_witness import Witness

# What a call does to the paths that it names.
OPENS, MAKES, LINKS, MOVES, REMOVES, ALTERS = "opens", "makes", "links", "moves", "removes", "alters"
# For each call: its number on x86-64 and on arm64, what it does, and where each folder and path are in its arguments.
CALLS: dict[str, tuple[int, int | None, str, list[tuple[int | None, int | None]]]] = {
    "open": (2, None, OPENS, [(None, 0)]),
    "openat": (257, 56, OPENS, [(0, 1)]),
    "openat2": (437, 437, OPENS, [(0, 1)]),
    "creat": (85, None, OPENS, [(None, 0)]),
    "mkdir": (83, None, MAKES, [(None, 0)]),
    "mkdirat": (258, 34, MAKES, [(0, 1)]),
    "mknod": (133, None, MAKES, [(None, 0)]),
    "mknodat": (259, 33, MAKES, [(0, 1)]),
    "symlink": (88, None, MAKES, [(None, 1)]),
    "symlinkat": (266, 36, MAKES, [(1, 2)]),
    "link": (86, None, LINKS, [(None, 0), (None, 1)]),
    "linkat": (265, 37, LINKS, [(0, 1), (2, 3)]),
    "rename": (82, None, MOVES, [(None, 0), (None, 1)]),
    "renameat": (264, 38, MOVES, [(0, 1), (2, 3)]),
    "renameat2": (316, 276, MOVES, [(0, 1), (2, 3)]),
    "unlink": (87, None, REMOVES, [(None, 0)]),
    "unlinkat": (263, 35, REMOVES, [(0, 1)]),
    "rmdir": (84, None, REMOVES, [(None, 0)]),
    "truncate": (76, 45, ALTERS, [(None, 0)]),
    "chmod": (90, None, ALTERS, [(None, 0)]),
    "fchmod": (91, 52, ALTERS, [(0, None)]),
    "fchmodat": (268, 53, ALTERS, [(0, 1)]),
    "fchmodat2": (452, 452, ALTERS, [(0, 1)]),
}
FLAGS_AT = {"open": 1, "openat": 2}
MACHINES = {"x86_64": (0xC000003E, 317), "aarch64": (0xC00000B7, 277)}  # the audit code, and the seccomp call
IO_URING_SETUP, X32_CALLS = 425, 0x40000000
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
AT_FDCWD = -100 & 0xFFFFFFFF  # as the kernel hands it over
LOAD, IF_EQUAL, IF_AT_LEAST, IF_ANY_BIT, RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
ALLOW, NOTIFY, FAIL = 0x7FFF0000, 0x7FC00000, 0x00050000
RECEIVE, SEND, SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
NO_SLOWDOWN, NEW_LISTENER, NOT_INTERRUPTED = 4, 8, 32
PR_SET_NO_NEW_PRIVS = 38
NOTICE, ANSWER = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")
FIRST_PAUSE_MS, LONGEST_PAUSE_MS = 2, 500
QUIET_MS = 100  # after this long with no call, the command counts as making nothing


class Listener:
    """Shows each call to the guard, which may refuse it, and then to the witness, which records it."""

    def __init__(self, guard: "Guard", witness: "Witness | None") -> None:
        """Make it before the command is forked."""
        self._guard = guard
        self._witness = witness
        self._calls = numbered()
        self._lock = _thread.allocate_lock()
        self._ours, self._theirs = _socket.socketpair()

    def filter_this_process(self) -> None:
        """Filter the forked command, and so all that it starts. The supervisor must stay free to make such calls."""
        if (descriptor := install(self._calls)) is not None:
            self._theirs.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("i", descriptor))])
            os.close(descriptor)

    def start(self) -> None:
        self._theirs.close()
        _, passed, _, _ = self._ours.recvmsg(1, _socket.CMSG_SPACE(4))
        self._ours.close()
        if passed:
            _thread.start_new_thread(self._serve, struct.unpack("i", passed[0][2]))
            return
        self._guard.note_activity()
        if self._witness:
            self._witness.give_up()

    def finish(self) -> None:
        """Complete the records, once the command has ended."""
        with self._lock:
            self._guard.finish()
            if self._witness:
                self._witness.finish()

    def _serve(self, descriptor: int) -> None:
        poll = select.poll()
        poll.register(descriptor, select.POLLIN)
        pause = LONGEST_PAUSE_MS
        while True:
            if not (events := poll.poll(pause)):
                self._rest(pause)
                pause = min(2 * pause, LONGEST_PAUSE_MS)
            elif events[0][1] & select.POLLIN:
                self._answer(descriptor)
                pause = FIRST_PAUSE_MS
            elif events[0][1] & select.POLLHUP:  # every filtered process has ended
                return

    def _rest(self, pause: int) -> None:
        with self._lock:
            if self._witness:
                self._witness.look_at_open_files()
            if 2 * pause >= QUIET_MS:  # the earlier pauses add up to one more
                self._guard.note_rest()

    def _answer(self, descriptor: int) -> None:
        notice = bytearray(NOTICE.size)
        try:
            fcntl.ioctl(descriptor, RECEIVE, notice)
            key, thread, _, number, machine, _, *arguments = NOTICE.unpack(notice)
            allowed = self._allows(thread, machine, number, arguments)
            fcntl.ioctl(descriptor, SEND, ANSWER.pack(key, 0, 0 if allowed else -errno.EROFS, allowed))
        except OSError:
            return  # the caller was ended or interrupted

    def _allows(self, thread: int, machine: int, number: int, arguments: list[int]) -> bool:
        with self._lock:
            self._guard.note_activity()
            name = self._calls.get((machine, number))
            try:
                paths = paths_of(thread, name, arguments) if name else None
            except PermissionError:
                paths = None
            except (OSError, OverflowError):
                return True  # the kernel will find the same fault
            if name is None or paths is None:  # another instruction set, or memory that we may not read
                if self._witness:
                    self._witness.give_up()
                return True  # the guard's note covers it
            action = CALLS[name][2]
            if self._guard.refuses(paths, could_create=action not in (REMOVES, ALTERS)):
                return False
            if self._witness and not (only_appends(name, arguments) and self._witness.is_log(paths)):
                self._witness.before_call(thread, number, paths, moves=action == MOVES, replaces=action != MAKES)
            return True


def only_appends(name: str, arguments: list[int]) -> bool:
    return name in FLAGS_AT and arguments[FLAGS_AT[name]] & (os.O_APPEND | os.O_TRUNC) == os.O_APPEND


def paths_of(thread: int, name: str, arguments: list[int]) -> list[str]:
    """Return the real paths that a call could change. Raises OSError."""
    _, _, action, places = CALLS[name]
    if name == "openat2" and not int.from_bytes(peek(thread, arguments[2], 8), "little") & WRITING:
        return []
    paths = []
    for folder_at, path_at in places:
        given = b"" if path_at is None else string_at(thread, arguments[path_at])
        start = ""
        if not given.startswith(b"/"):
            folder = AT_FDCWD if folder_at is None else arguments[folder_at] & 0xFFFFFFFF
            start = os.readlink(f"/proc/{thread}/cwd" if folder == AT_FDCWD else f"/proc/{thread}/fd/{folder}")
        paths.append(resolve(thread, start.rstrip("/"), os.fsdecode(given), to_the_end=action in (OPENS, ALTERS)))
    return paths


def string_at(thread: int, address: int) -> bytes:
    """Most paths are short, and reading less touches fewer pages."""
    start, end, _ = peek(thread, address, 256).partition(b"\0")
    return start if end else peek(thread, address, 4096).partition(b"\0")[0]


def peek(thread: int, address: int, size: int) -> bytes:
    memory = os.open(f"/proc/{thread}/mem", os.O_RDONLY)
    try:
        return os.pread(memory, size, address)
    finally:
        os.close(memory)


def resolve(thread: int, start: str, path: str, to_the_end: bool) -> str:
    """Follow a path from a real folder, through links as that thread sees them."""
    reached = start
    left = path.rstrip("/").split("/")[::-1]
    links = 0
    while left and links < 40:
        part = left.pop()
        if part == "..":
            reached = reached.rpartition("/")[0]
        elif part not in ("", "."):
            here = f"{reached}/{part}"
            if here == "/proc/thread-self":
                here = "/proc/self"
            if target := link_target(thread, here) if left or to_the_end else "":
                links += 1
                left += target.split("/")[::-1]
                reached = "" if target.startswith("/") else reached
            else:
                reached = here
    return reached


def link_target(thread: int, path: str) -> str:
    """Return where a link leads for that thread, or nothing if the path is no link."""
    is_own = path.startswith("/proc/self/") or path == "/proc/self"
    try:
        return os.readlink(
            f"/proc/{thread}{path.removeprefix('/proc/self')}" if is_own else f"/proc/{thread}/root{path}"
        )
    except OSError:
        return ""


def numbered() -> dict[tuple[int, int], str]:
    """Return the calls to watch, by machine and number. There are none where a watched call cannot be let go on."""
    system = os.uname()
    version = [int("0" + "".join(filter(str.isdigit, part[:2]))) for part in system.release.split(".")[:2]]
    if system.machine not in MACHINES or version < [5, 5] or ctypes.sizeof(ctypes.c_void_p) != 8:
        return {}
    numbers = {name: on_x86 if system.machine == "x86_64" else on_arm for name, (on_x86, on_arm, *_) in CALLS.items()}
    return {(MACHINES[system.machine][0], number): name for name, number in numbers.items() if number is not None}


def install(calls: dict[tuple[int, int], str]) -> int | None:
    """Return the descriptor on which the calls arrive."""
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
