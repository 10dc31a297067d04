"""The line to one server, over stdio or HTTP, and what it says about a failure. Importing it loads the MCP SDK."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Iterator
from typing import Any, TextIO

import anyio
import httpx2
from mcp.client.sse import sse_client
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage

from sisyphus_agents.config.layers import Config
from sisyphus_agents.features.mcp.definitions import Definition
from sisyphus_agents.features.mcp.logins import saved_login
from sisyphus_agents.providers.transport import http_client
from sisyphus_agents.workspace.confinement import Confinement
from sisyphus_agents.workspace.shell import Shell

_KEPT_BYTES = 4_000
_CONNECT_SECONDS = 30
TransportStreams = tuple[Any, Any]  # incoming and outgoing; the SDK has no public name for their types


class Channel:
    def __init__(self, definition: Definition, shell: Shell, config: Config) -> None:
        self._definition, self._table, self._shell = definition, definition.table, shell
        self._config = config
        self.ended = asyncio.Event()
        self.spawning = asyncio.Lock()  # a cancel meanwhile would wait for the server's children to end by themselves
        self.stderr = b""  # its end
        self.expired = False  # the server has forgotten this session, so another is opened once it has ended
        self.status = 0  # of the latest HTTP reply to a message

    @contextlib.asynccontextmanager
    async def open(self) -> AsyncIterator[TransportStreams]:
        """Relays what comes in, because the SDK's client tells nobody when a server hangs up."""
        transport = self._stdio() if self._table.command else self._http()
        async with transport as (incoming, outgoing), anyio.create_task_group() as group:
            send, receive = anyio.create_memory_object_stream[SessionMessage | Exception]()

            async def relay() -> None:
                with send, contextlib.suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                    async for message in incoming:
                        await send.send(message)
                self.ended.set()

            group.start_soon(relay)
            with receive:
                yield receive, outgoing
            group.cancel_scope.cancel()

    @contextlib.asynccontextmanager
    async def _stdio(self) -> AsyncIterator[TransportStreams]:
        table = self._table
        root = self._config.places.root
        cwd = root / os.path.expanduser(table.cwd)
        if not os.path.isdir(cwd):
            raise NotADirectoryError(f"its cwd, {table.cwd or root}, is not a folder")
        command = [os.path.expanduser(table.command), *table.args]
        argv, env = await self._shell.argv(command, Confinement(sandboxed=False, writes=True), cwd)
        env |= {"CLAUDE_PROJECT_DIR": str(root)} | table.env
        server = StdioServerParameters(command=argv[0], args=argv[1:], env=env, cwd=cwd)
        with self._errlog() as errlog:
            async with contextlib.AsyncExitStack() as stack:
                async with self.spawning:
                    streams = await stack.enter_async_context(stdio_client(server, errlog))
                yield streams

    @contextlib.contextmanager
    def _errlog(self) -> Iterator[TextIO]:
        loop, (ours, theirs) = asyncio.get_running_loop(), os.pipe()

        def read() -> None:
            with contextlib.suppress(BlockingIOError):
                self.stderr = (self.stderr + os.read(ours, 1 << 16))[-_KEPT_BYTES:]

        os.set_blocking(ours, False)
        loop.add_reader(ours, read)
        with open(theirs, "w") as errlog:
            try:
                yield errlog
            finally:
                read()
                loop.remove_reader(ours)
                os.close(ours)

    @contextlib.asynccontextmanager
    async def _http(self) -> AsyncIterator[TransportStreams]:
        async def note(response: httpx2.Response) -> None:
            # A login's token changes as it is renewed.
            self._config.mask.add(response.request.headers.get("authorization", "").rpartition(" ")[2], "token")
            if response.request.method == "POST" or self._definition.sse:
                self.status = response.status_code

        # Each call has its own timeout, and a stream may rightly be silent for hours. Loading certificates blocks.
        client = await asyncio.to_thread(
            http_client,
            auth=await saved_login(self._config.places, self._definition),
            headers=self._table.headers,
            timeout=httpx2.Timeout(_CONNECT_SECONDS, read=None),
            event_hooks={"response": [note]},
        )
        if self._definition.sse:
            async with sse_client(self._table.url, httpx_client_factory=lambda *_, **__: client) as streams:
                yield streams
        else:
            async with client, streamable_http_client(self._table.url, http_client=client) as streams:
                yield streams
