"""Offers the servers of background jobs on the host's loopback, so that the user's browser reaches them."""

import asyncio
import os
import socket
import sys
import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from pathlib import Path

from sisyphus_agents.workspace.processes.process import Launch, Process
from sisyphus_agents.workspace.sandbox.network import Listener, Network, host_ports
from sisyphus_agents.workspace.sandbox.relay import Relays

_LOOK_SECONDS = 0.25  # the kernel announces no new listener
_FIRST_UNPRIVILEGED = 1024
_MOST_PORTS = 64
# A socket belongs to the network in which it was made, so this makes them there and hands them out.
_MAKE_SOCKETS = """\
import socket
line = socket.socket(fileno=0)
while family := line.recv(1):
    with socket.socket(family[0]) as made:
        socket.send_fds(line, [b"."], [made.fileno()])
"""

# Is given a server's port, and why the user cannot reach it; nothing where they can. It may be told more than once.
OnServer = Callable[[int, str], None]


class Forwarding:
    def __init__(self, network: Network, kept_free: Collection[int]) -> None:
        """A server on one of the ports that are `kept_free` would be sent what is meant for another."""
        self.on_server: OnServer = lambda port, obstacle: None
        self._network, self._kept_free = network, kept_free
        self._lasting: set[Process] = set()
        self._listeners: dict[int, Listener] = {}  # by port
        self._servers: dict[int, list[asyncio.Server]] = {}
        self._relays = Relays()
        self._task: asyncio.Task[None] | None = None
        self._maker: tuple[Process, socket.socket] | None = None
        self._asking = threading.Lock()

    @property
    def is_needed(self) -> bool:
        """Whether sandboxed commands have a network of their own."""
        return bool(self._network.namespaces)

    @property
    def ports(self) -> list[int]:
        return list(self._servers)

    def ports_under(self, supervisor: int) -> set[int]:
        """Those of its descendants that are offered. Blocks."""
        offered = [one for one in self._listeners.values() if one.port in self._servers]
        own = _sockets_under([supervisor]) if offered else set()
        return {one.port for one in offered if one.inode in own}

    def follow(self, process: Process) -> None:
        """For as long as it, or anything that it started, runs."""
        if self.is_needed:
            self._lasting.add(process)
            if not self._task or self._task.done():
                self._task = asyncio.create_task(self._watch())

    async def let_in(self, port: int) -> None:
        """Let sandboxed commands reach a port of the host's from now on. Raises OSError."""
        if self.is_needed and port not in self._network.relayed_ports:
            await self._network.relay(port, await asyncio.to_thread(self._new_socket, self._line(), socket.AF_INET))

    async def close(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])
        self._withdraw(self.ports)
        self._relays.close()
        if self._maker:
            await self._maker[0].kill()
            self._maker[1].close()

    async def _watch(self) -> None:
        while self._lasting:
            await asyncio.sleep(_LOOK_SECONDS)
            self._lasting = {process for process in self._lasting if not process.gone.is_set()}
            self._listeners = await asyncio.to_thread(self._find, [process.pid for process in self._lasting])
            self._withdraw(self._servers.keys() - self._listeners.keys())
            for port in sorted(self._listeners.keys() - self._servers.keys())[:_MOST_PORTS]:
                self.on_server(port, await self._offer(port))

    def _find(self, supervisors: list[int]) -> dict[int, Listener]:
        """Those of a passing command, such as a test's, stay private."""
        relayed = self._network.relayed_ports
        listeners = [one for one in self._network.listeners() if one.port not in relayed]
        known = {one.inode for one in self._listeners.values()}
        if any(one.inode not in known for one in listeners):
            known |= _sockets_under(supervisors)
        return {one.port: one for one in listeners if one.inode in known}

    async def _offer(self, port: int) -> str:
        """Return why it cannot be offered; nothing where it now is."""
        if port < _FIRST_UNPRIVILEGED:
            return f"no port below {_FIRST_UNPRIVILEGED} is forwarded"
        if port in self._kept_free:
            return "the settings name that port for another server"
        if len(self._servers) >= _MOST_PORTS:
            return f"{_MOST_PORTS} ports are forwarded already"
        serve = partial(self._relays.join, partial(self._connect, port))
        with suppress(OSError):  # someone else has it
            if port not in await asyncio.to_thread(host_ports):
                self._servers[port] = [await asyncio.start_server(serve, "127.0.0.1", port)]
                self._servers[port].append(await asyncio.start_server(serve, "::1", port))
        return "" if port in self._servers else "another program has that port"

    def _withdraw(self, ports: Collection[int]) -> None:
        for port in ports:
            for server in self._servers.pop(port):
                server.close()

    async def _connect(self, port: int) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        if not (listener := self._listeners.get(port)):
            raise ConnectionRefusedError
        inside = await asyncio.to_thread(self._new_socket, self._line(), listener.family)
        try:
            inside.setblocking(False)
            await asyncio.get_running_loop().sock_connect(inside, (listener.address, port))
        except BaseException:
            inside.close()
            raise
        return await asyncio.open_connection(sock=inside)

    def _line(self) -> socket.socket:
        if not self._maker or self._maker[0].gone.is_set():
            launch = Launch([sys.executable, "-I", "-S", "-c", _MAKE_SOCKETS], {}, Path("/"), self._network.namespaces)
            ours, theirs = socket.socketpair()
            with theirs, theirs.makefile("rb") as stdin:
                self._maker = Process(launch, lambda output: None, stdin), ours
        return self._maker[1]

    def _new_socket(self, line: socket.socket, family: int) -> socket.socket:
        with self._asking:
            line.send(bytes([family]))
            fds = socket.recv_fds(line, 1, 1)[1]
        if not fds:
            raise ConnectionRefusedError
        os.set_inheritable(fds[0], False)
        return socket.socket(fileno=fds[0])


def _sockets_under(supervisors: list[int]) -> set[str]:
    """Their inodes."""
    import psutil

    found = set()
    for supervisor in supervisors:
        with suppress(psutil.Error):
            for child in psutil.Process(supervisor).children(recursive=True):
                with suppress(OSError):  # it has just ended
                    for entry in list(os.scandir(f"/proc/{child.pid}/fd")):
                        with suppress(OSError):
                            found.add(os.readlink(entry))
    return {name[len("socket:[") : -1] for name in found if name.startswith("socket:[")}
