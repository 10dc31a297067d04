"""A script that stands between us and one command, and ends the command's whole tree when we hang up or die.

Usage: supervisor.py [line=FD] [join=FD]... [tty=1] [reserve=PATH]... [note=FILE] [writes=FOLDER] -- PROGRAM...

It writes the command's exit code to `line`, and stays for as long as any descendant does. With no `line` it ends with
the command or with its parent. It starts once per command, so it imports little, and of ours only
the three files that guard the reserved paths and record the command's writes.
"""

import ctypes
import fcntl
import os
import select
import sys
import termios
import time

TYPE_CHECKING = False  # importing `typing` would slow every command's start
if TYPE_CHECKING:
    import signal

    from sisyphus_agents.workspace.processes.file_calls import Listener
else:
    import _signal as signal  # the same, without `enum`, which would be a quarter of the start

LINUX = sys.platform == "linux"
PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36
STRAGGLER_SECONDS = 0.1
GRACE_SECONDS = 0.5

libc = ctypes.CDLL(None, use_errno=True)


class Tree:
    def __init__(self, argv: list[str], namespaces: list[int], tty: bool, listener: "Listener | None") -> None:
        self.code: int | None = None
        self.stopping = False
        self.wake, alarm = os.pipe()
        os.set_blocking(alarm, False)
        signal.set_wakeup_fd(alarm, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            signal.signal(number, lambda *_: setattr(self, "stopping", True))
        self.pid = os.fork()
        if not self.pid:
            become(argv, namespaces, tty, listener)

    def alive(self) -> bool:
        """Collects the dead, and says whether anything is left."""
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self.pid:
                    code = os.waitstatus_to_exitcode(ended[1])
                    self.code = code if code >= 0 else 128 - code
        except ChildProcessError:
            return not LINUX and send(-self.pid, 0)
        return True

    def pause(self, line: list[int], seconds: float | None = None) -> None:
        poll = select.poll()
        for fd in (self.wake, *line):
            poll.register(fd, select.POLLIN)
        idle = None if LINUX else 1000  # elsewhere no signal tells of an orphan's end, or of our parent's
        ready = [fd for fd, _ in poll.poll(idle if seconds is None else seconds * 1000)]
        if self.wake in ready:
            os.read(self.wake, 4096)
        self.stopping |= any(fd in ready for fd in line)

    def outlasts(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while (alive := self.alive()) and (left := deadline - time.monotonic()) > 0:
            self.pause([], left)
        return alive

    def end(self, politely: int) -> None:
        for number in (politely, *[signal.SIGKILL] * 6):
            if not self.alive():
                return
            for pid in descendants() if LINUX else [*descendants(), -self.pid]:
                send(pid, number)
            self.outlasts(GRACE_SECONDS)


def become(argv: list[str], namespaces: list[int], tty: bool, listener: "Listener | None") -> None:
    try:
        os.setsid()
        if listener:
            listener.filter_this_process()
        if tty:
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        for fd in namespaces:
            if libc.setns(fd, 0):
                raise OSError(ctypes.get_errno(), "cannot join the sandbox's network")
        if LINUX:
            libc.prctl(PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and a program would inherit that
            signal.signal(number, signal.SIG_DFL)
        os.execvp(argv[0], argv)
    except OSError as error:
        os.write(2, os.fsencode(f"{argv[0]}: {error.strerror}\n"))
    finally:
        os._exit(127)


def send(pid: int, number: int) -> bool:
    try:
        os.kill(pid, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def descendants() -> list[int]:
    children: dict[int, list[int]] = {}
    if LINUX:
        for name in filter(str.isdigit, os.listdir("/proc")):
            try:
                with open(f"/proc/{name}/stat", "rb") as row:
                    children.setdefault(int(row.read().rpartition(b")")[2].split()[1]), []).append(int(name))
            except (OSError, IndexError):
                continue  # it has just ended
    else:
        with os.popen("/bin/ps -axo pid=,ppid=") as table:
            for pid, parent in map(str.split, table):
                children.setdefault(int(parent), []).append(int(pid))
    found = [os.getpid()]
    for known in found:
        found += children.pop(known, [])
    return found[1:]


def report(line: list[int], text: str) -> None:
    try:
        for fd in line:
            os.write(fd, text.encode())
    except OSError:
        return  # nobody is left to tell


def listen(reserved: list[str], note: str, writes: str = "") -> "Listener":
    """Return what will watch the command's calls."""
    sys.path.append(os.path.dirname(__file__))
    guard = __import__("name_guard").Guard(reserved, note)
    witness = __import__("write_witness").Witness(writes) if writes else None
    listener: Listener = __import__("file_calls").Listener(guard, witness)
    return listener


def options_in(arguments: list[str]) -> dict[str, list[str]]:
    options: dict[str, list[str]] = {"line": [], "join": [], "tty": [], "reserve": [], "note": [], "writes": []}
    for option in arguments:
        name, _, value = option.partition("=")
        options[name].append(value)
    return options


def wait_for(tree: Tree, line: list[int], parent: int, tty: bool) -> bool:
    """Wait until the command is over or must stop. Say whether it left processes running, and so was reported."""
    while tree.alive() and tree.code is None and not tree.stopping and os.getppid() == parent:
        tree.pause(line)
    if not line or tree.code is None or tty or not tree.outlasts(STRAGGLER_SECONDS):
        return False
    report(line, f"{tree.code} lingering")
    while tree.alive() and not tree.stopping:
        tree.pause(line)
    return True


def main(arguments: list[str]) -> int:
    split = arguments.index("--")
    options = options_in(arguments[:split])
    line, namespaces = [*map(int, options["line"])], [*map(int, options["join"])]
    for fd in (*line, *namespaces):
        os.set_inheritable(fd, False)
    if LINUX:
        libc.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # orphans become our children, however they detach
        if not line:
            libc.prctl(PR_SET_PDEATHSIG, signal.SIGTERM, 0, 0, 0)
    parent = os.getppid()
    null = os.open(os.devnull, os.O_RDWR)
    listener = listen(options["reserve"], *options["note"], *options["writes"]) if options["reserve"] else None
    tree = Tree(arguments[split + 1 :], namespaces, bool(options["tty"]), listener)
    if listener:
        signal.signal(signal.SIGIO, signal.SIG_IGN)  # sent when a writer waits for one of the witness's leases
        listener.start()  # after the fork, which no thread should meet
    for fd in range(3):
        os.dup2(null, fd)

    lingering = wait_for(tree, line, parent, bool(options["tty"]))
    tree.end(signal.SIGHUP if options["tty"] else signal.SIGTERM)
    if listener:
        listener.finish()
    code = 137 if tree.code is None else tree.code
    if not lingering:
        report(line, str(code))
    return code


if __name__ == "__main__":
    os._exit(main(sys.argv[1:]))
