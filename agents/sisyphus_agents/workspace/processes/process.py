"""One running command and all that it starts, held through its supervisor."""

import asyncio
import fcntl
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import Refusal

_SUPERVISOR = Path(__file__).with_name("supervisor.py")
_CHUNK = 1 << 18


class Launch(Data, frozen=True):
    argv: Sequence[str]
    env: dict[str, str]
    cwd: Path
    namespaces: tuple[int, ...] = ()  # to join first
    reserved: tuple[Path, ...] = ()  # that it may not create
    note: Path | None = None  # where to record that one appeared all the same
    writes: Path | None = None  # where to record which files it writes; only with `reserved`

    def kept(self, *options: str) -> list[str]:
        options += (*(f"join={fd}" for fd in self.namespaces), *(f"reserve={path}" for path in self.reserved))
        options += (f"note={self.note or ''}", f"writes={self.writes or ''}")
        return [sys.executable, "-I", "-S", str(_SUPERVISOR), *options, "--", *self.argv]


class Process:
    def __init__(
        self,
        launch: Launch,
        sink: Callable[[bytes], None],
        stdin: IO[bytes] | None = None,
        tty: bool = False,
        stdout: IO[bytes] | None = None,
    ) -> None:
        """The sink gets all output, or with `stdout` only the standard error."""
        self.sink = sink
        self.writes = launch.writes
        self.exit_code: int | None = None
        self.exited = asyncio.Event()  # the command itself has ended, and its output is in
        self.gone = asyncio.Event()  # so has everything that it started
        self.killed = False
        self._started = time.monotonic()
        self._ended: float | None = None
        self._loop = asyncio.get_running_loop()
        self._line, their_line = socket.socketpair()
        self.fd, theirs = os.openpty() if tty else os.pipe()
        if sys.platform == "linux" and not tty:
            with suppress(PermissionError):  # over the user's quota, a small pipe only costs more reads
                fcntl.fcntl(self.fd, fcntl.F_SETPIPE_SZ, _CHUNK)
        try:
            # Started without awaiting, so that no cancellation can come between starting it and holding it.
            self._supervisor = subprocess.Popen(
                launch.kept(f"line={their_line.fileno()}", *["tty=1"] * tty),
                stdin=theirs if tty else stdin or subprocess.DEVNULL,
                stdout=stdout or theirs,
                stderr=theirs,
                cwd=launch.cwd,
                env=launch.env,
                pass_fds=(their_line.fileno(), *launch.namespaces),
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            self._line.close()
            os.close(self.fd)
            raise Refusal(f"The command could not start: {error}. Mend that, or put it in a script file.") from None
        finally:
            their_line.close()
            os.close(theirs)
        os.set_blocking(self.fd, False)
        self._loop.add_reader(self.fd, self._read)
        self._loop.add_reader(self._line, self._hear)

    @property
    def pid(self) -> int:
        """The supervisor's."""
        return self._supervisor.pid

    @property
    def seconds(self) -> float:
        return (self._ended or time.monotonic()) - self._started

    async def kill(self) -> None:
        """Ends the whole tree. That goes ahead even if the wait for it is cancelled."""
        if not self.gone.is_set():
            self.killed = not self.exited.is_set()
            with suppress(OSError):  # the supervisor has hung up first
                self._line.shutdown(socket.SHUT_WR)
            await self.gone.wait()

    def _read(self) -> bool:
        try:
            data = os.read(self.fd, _CHUNK)
        except BlockingIOError:
            return False
        except OSError:  # how a terminal says that its other end is closed
            data = b""
        if data:
            self.sink(data)
        else:
            self._loop.remove_reader(self.fd)
        return bool(data)

    def _hear(self) -> None:
        said = self._line.recv(64).split()
        if said:
            self.exit_code = int(said[0])
        if self._ended is None:
            self._ended = time.monotonic()
            for _ in range(32):  # bounded, because a child that lives on may write for ever
                if not self._read():
                    break
        if not said:
            self._loop.remove_reader(self._line)
            self._loop.remove_reader(self.fd)
            self._line.close()
            os.close(self.fd)
            self._supervisor.wait()
            self.gone.set()
        if not said or b"lingering" in said:
            self.exited.set()


async def within(seconds: float, event: asyncio.Event) -> bool:
    """Waits that long at most, and says whether the event came."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
