"""Starts the app on a free port, and waits until it listens there."""

import os
import re
import socket
import subprocess
import threading
import time
from contextlib import suppress

import psutil

from sisyphus_agents.proof.pages.visit import Ending
from sisyphus_agents.protocol.text import printable

_KEPT_BYTES = 4_000
_POLL_SECONDS = 0.02  # the kernel announces no new listener
_OTHER_PORT_SECONDS = 8.0  # for $PORT to follow another port, where the command does not name it
_PORT_IN_USE = re.compile(r"EADDRINUSE|(address|port( \d+)?)( is)?( already)? in use", re.IGNORECASE)
_NEVER_STARTED = (0, 126, 127)  # the exit codes of a command that is no server, or is not there
_USE_THE_PORT = "`serve` must start the app on $PORT, which is free, and keep running."


class NotListening(Exception):
    """The message says what the server did instead, and what to do."""

    ending: Ending = "no-server"


class Crashed(NotListening):
    ending: Ending = "server-crashed"


class Server:
    def __init__(self, command: str) -> None:
        self._command = command
        self._port = _free_port()
        self._output = b""
        self._began = time.monotonic()
        self._process = subprocess.Popen(
            ["bash", "-c", command],
            env={**os.environ, "PORT": str(self._port), "BROWSER": "none"},  # some dev servers open the user's own
            stdin=subprocess.PIPE,  # and some end when their input does
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    @property
    def address(self) -> str:
        """By name, since a server may listen on either IP version."""
        return f"http://localhost:{self._port}"

    @property
    def output(self) -> str:
        return printable(self._output.decode(errors="replace")).strip()

    def wait(self, seconds: float) -> None:
        """Return once it listens. Raises NotListening."""
        while not self._is_listening():
            if self._has_ended():
                raise self._why_it_ended()
            waited = time.monotonic() - self._began
            may_ignore_the_port = "PORT" not in self._command and waited > _OTHER_PORT_SECONDS
            if (may_ignore_the_port or waited > seconds) and (ports := self._own_ports()):
                raise NotListening(f"The server listens on port {ports}, and not on $PORT. {_USE_THE_PORT}")
            if waited > seconds:
                raise NotListening(f"The server did not listen within {seconds:.0f} s. {_USE_THE_PORT}")
            time.sleep(_POLL_SECONDS)

    def _read(self) -> None:
        assert self._process.stdout
        while chunk := os.read(self._process.stdout.fileno(), 1 << 16):
            self._output = (self._output + chunk)[-_KEPT_BYTES:]

    def _is_listening(self) -> bool:
        for host in ("127.0.0.1", "::1"):
            with suppress(OSError), socket.create_connection((host, self._port), timeout=1):
                return True
        return False

    def _has_ended(self) -> bool:
        """A command that succeeds may have left the server in the background, where it still holds the output."""
        code = self._process.poll()
        return code is not None and (code != 0 or not self._reader.is_alive())

    def _why_it_ended(self) -> NotListening:
        self._reader.join(timeout=1)
        if _PORT_IN_USE.search(self.output):
            return NotListening(f"The server ended, since the port that it wanted is in use. {_USE_THE_PORT}")
        code = self._process.returncode
        kind = NotListening if code in _NEVER_STARTED else Crashed
        return kind(f"The server ended with exit code {code} before it listened. {_USE_THE_PORT}")

    def _own_ports(self) -> str:
        ports = set()
        with suppress(psutil.Error):
            shell = psutil.Process(self._process.pid)
            for process in (shell, *shell.children(recursive=True)):
                ports |= {link.laddr.port for link in process.net_connections("tcp") if link.status == "LISTEN"}
        return ", ".join(map(str, sorted(ports)))


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port: int = listener.getsockname()[1]
    return port
