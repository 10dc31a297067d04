"""Listens on loopback until it is told to stop."""

import asyncio
import contextlib
import os
import secrets
import socket
from collections.abc import Callable, Iterator

import uvicorn

from sisyphus_agents.client.client import Client
from sisyphus_agents.config.options import Options
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_tui.http.guard import Guard
from sisyphus_tui.http.routes import application
from sisyphus_tui.http.sessions import Sessions

_HOST = "127.0.0.1"
_FAREWELL = 2  # seconds for clients to read the last events


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals stay ours: sessions close first, so that their streams tell how the turn ended."""
        yield


async def run(port: int, options_in: Callable[[str | None], Options], stop: asyncio.Event) -> None:
    sessions, token = Sessions(options_in, await Client.start(options_in(None), embedded=True)), secrets.token_hex(32)
    app = Guard(application(sessions), token)
    server = _Server(
        uvicorn.Config(
            app, ws="none", lifespan="off", log_config=None, proxy_headers=False, timeout_graceful_shutdown=_FAREWELL
        )
    )
    with _listen(port) as listener:
        print(f"http://{_HOST}:{listener.getsockname()[1]} Bearer {token}", flush=True)
        serving = asyncio.create_task(server.serve([listener]))
        serving.add_done_callback(lambda _: stop.set())
        try:
            await stop.wait()
            await sessions.close_all()
        finally:
            server.should_exit = True
            await serving


def _listen(port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise UsageError(f"--port {port} is not a port. Give one from 1 to 65535.")
    try:
        listener = socket.create_server((_HOST, port))
    except OSError as error:
        reason = os.strerror(error.errno or 0).lower()
        raise UsageError(f"Cannot listen on port {port}: {reason}. Leave --port out to get a free one.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each small delta would wait for an ACK
    return listener
