"""The private loopback that a session's sandboxed commands share, and the host's ports that are let into it."""

import asyncio
import os
import socket
import subprocess
import sys
from contextlib import suppress
from functools import partial

from sisyphus_agents.workspace.sandbox.bubblewrap import kernel_table

# Runs once in the new namespaces and hands them over. Our descriptors then keep them alive, with no process.
_HAND_OVER = """\
import os, socket, sys
spaces = [os.open("/proc/self/ns/" + name, os.O_RDONLY) for name in ("user", "net")]
sockets = [socket.socket().detach() for _ in sys.argv[1:]]
socket.send_fds(socket.socket(fileno=0), [b"."], spaces + sockets)
"""


class Network:
    def __init__(self) -> None:
        self.namespaces: tuple[int, ...] = ()
        self._servers: list[asyncio.Server] = []
        self._relays: set[asyncio.StreamWriter] = set()

    async def open(self, bwrap: str, ports: tuple[int, ...]) -> None:
        """Raises OSError with bubblewrap's complaint."""
        ports = tuple(set(ports))
        user, net, *sockets = await asyncio.to_thread(_create, bwrap, ports)
        self.namespaces = (user, net)
        for port, fd in zip(ports, sockets, strict=True):
            listener = socket.socket(fileno=fd)
            listener.bind(("127.0.0.1", port))
            self._servers.append(await asyncio.start_server(partial(self._relay, port), sock=listener))

    def close(self) -> None:
        for server in self._servers:
            server.close()
        for writer in self._relays:
            writer.close()
        for fd in self.namespaces:
            os.close(fd)
        self.namespaces = ()

    async def _relay(self, port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        ends = {writer}
        try:
            with suppress(OSError):  # the command sees a closed connection
                host_reader, host_writer = await asyncio.open_connection("localhost", port)
                ends.add(host_writer)
                self._relays |= ends
                await asyncio.gather(_pour(reader, host_writer), _pour(host_reader, writer))
        finally:
            self._relays -= ends
            for end in ends:
                end.close()


async def _pour(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    while data := await reader.read(1 << 16):
        writer.write(data)
        await writer.drain()
    writer.write_eof()


def _create(bwrap: str, ports: tuple[int, ...]) -> list[int]:
    argv = [bwrap, "--unshare-user", "--unshare-net", "--die-with-parent", "--ro-bind", "/", "/"]
    argv += [sys.executable, "-I", "-S", "-c", _HAND_OVER, *map(str, ports)]
    ours, theirs = socket.socketpair()
    with ours, theirs:
        done = subprocess.run(argv, stdin=theirs.fileno(), capture_output=True, cwd="/", start_new_session=True)
        if done.returncode:
            raise OSError(done.stderr.decode(errors="replace"))
        fds = socket.recv_fds(ours, 1, 2 + len(ports))[1]
    for fd in fds:
        os.set_inheritable(fd, False)
    return fds


def host_ports() -> set[int]:
    """The ports that programs outside the sandbox listen on."""
    if sys.platform == "linux":
        rows = [row.split() for row in (*kernel_table("tcp"), *kernel_table("tcp6"))]
        return {int(row[1].rpartition(":")[2], 16) for row in rows if row[3] == "0A"}
    import psutil

    table = subprocess.run(["/usr/sbin/netstat", "-an", "-p", "tcp"], capture_output=True, text=True).stdout
    ports = {int(row.split()[3].rpartition(".")[2]) for row in table.splitlines() if "LISTEN" in row}
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            ports -= {one.laddr.port for one in child.net_connections("tcp") if one.status == "LISTEN"}
    return ports
