"""The private loopback that a session's sandboxed commands share, and the host's ports that are let into it."""

import asyncio
import os
import socket
import struct
import subprocess
import sys
from contextlib import suppress
from functools import partial

from sisyphus_agents.protocol.data import Data
from sisyphus_agents.workspace.sandbox.bubblewrap import kernel_table
from sisyphus_agents.workspace.sandbox.relay import Relays

# Runs once in the new namespaces and hands them over. Our descriptors then keep them alive, with no process.
# Each session waits for it, and importing `socket` would double its time.
_HAND_OVER = """\
import _socket, os, struct, sys
spaces = [os.open("/proc/self/ns/" + name, os.O_RDONLY) for name in ("user", "net")]
sockets = [_socket.socket().detach() for _ in sys.argv[1:]]
tables = [os.open(path, os.O_RDONLY) for path in ("/proc/net/tcp", "/proc/net/tcp6") if os.path.exists(path)]
descriptors = b"".join(struct.pack("i", fd) for fd in spaces + sockets + tables)
_socket.socket(fileno=0).sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptors)])
"""
_LISTENING = "0A"


class Listener(Data, frozen=True):
    family: socket.AddressFamily
    address: str  # at which it is reached
    port: int
    inode: str


class Network:
    def __init__(self) -> None:
        self.namespaces: tuple[int, ...] = ()
        self._servers: dict[int, asyncio.Server] = {}
        self._tables: list[int] = []  # the kernel's, of this network's connections
        self._relays = Relays()

    @property
    def relayed_ports(self) -> set[int]:
        return set(self._servers)

    async def open(self, bwrap: str, ports: tuple[int, ...]) -> None:
        """Raises OSError with bubblewrap's complaint."""
        ports = tuple(set(ports))
        user, net, *rest = await asyncio.to_thread(_create, bwrap, ports)
        self.namespaces = (user, net)
        self._tables = rest[len(ports) :]
        for port, fd in zip(ports, rest, strict=False):
            await self.relay(port, socket.socket(fileno=fd))

    async def relay(self, port: int, inside: socket.socket) -> None:
        """Have a socket of this network stand for a port of the host's. Raises OSError."""
        try:
            inside.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            inside.bind(("127.0.0.1", port))
        except OSError:
            inside.close()
            raise
        relay = partial(self._relays.join, partial(asyncio.open_connection, "localhost", port))
        self._servers[port] = await asyncio.start_server(relay, sock=inside)

    def listeners(self) -> list[Listener]:
        """Blocks."""
        rows = []
        for fd in self._tables:
            with suppress(OSError), open(fd, closefd=False) as table:
                table.seek(0)
                rows += [row.split() for row in table]
        return [_listener(row) for row in rows if row[3] == _LISTENING]

    def close(self) -> None:
        for server in self._servers.values():
            server.close()
        self._relays.close()
        for fd in (*self.namespaces, *self._tables):
            os.close(fd)
        self.namespaces, self._tables = (), []


def _listener(row: list[str]) -> Listener:
    digits, _, port = row[1].partition(":")
    packed = b"".join(struct.pack("=I", int(digits[at : at + 8], 16)) for at in range(0, len(digits), 8))
    family, loopback = (socket.AF_INET, "127.0.0.1") if len(packed) == 4 else (socket.AF_INET6, "::1")
    return Listener(family, socket.inet_ntop(family, packed) if any(packed) else loopback, int(port, 16), row[9])


def _create(bwrap: str, ports: tuple[int, ...]) -> list[int]:
    argv = [bwrap, "--unshare-user", "--unshare-net", "--die-with-parent", "--ro-bind", "/", "/"]
    argv += [sys.executable, "-I", "-S", "-c", _HAND_OVER, *map(str, ports)]
    ours, theirs = socket.socketpair()
    with ours, theirs:
        done = subprocess.run(argv, stdin=theirs.fileno(), capture_output=True, cwd="/", start_new_session=True)
        if done.returncode:
            raise OSError(done.stderr.decode(errors="replace"))
        fds = socket.recv_fds(ours, 1, 4 + len(ports))[1]
    for fd in fds:
        os.set_inheritable(fd, False)
    return fds


def host_ports() -> set[int]:
    """The ports that programs outside the sandbox listen on."""
    if sys.platform == "linux":
        rows = [row.split() for row in (*kernel_table("tcp"), *kernel_table("tcp6"))]
        return {int(row[1].rpartition(":")[2], 16) for row in rows if row[3] == _LISTENING}
    import psutil

    table = subprocess.run(["/usr/sbin/netstat", "-an", "-p", "tcp"], capture_output=True, text=True).stdout
    ports = {int(row.split()[3].rpartition(".")[2]) for row in table.splitlines() if "LISTEN" in row}
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            ports -= {one.laddr.port for one in child.net_connections("tcp") if one.status == "LISTEN"}
    return ports
