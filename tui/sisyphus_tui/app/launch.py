"""Runs the app in the terminal, and leaves or closes its session however it ends."""

import asyncio
import contextlib
import os
import select
import signal
import socket
import threading

from sisyphus_agents.config.options import Options
from sisyphus_agents.config.sources import Sources
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_tui.app.application import Ending, SisyphusApp, Start


def run(
    options: Options,
    config: Sources,
    prompt: str | None,
    demo: bool = False,
    start: Start = "",
    host: socket.socket | None = None,
) -> Ending:
    """Gives "demo" when the user chose the tour."""
    app = SisyphusApp(options, config, prompt, demo, start)
    app.ctx.connection.embedded, app.ctx.connection.started = demo, host
    ending = asyncio.run(_run_app(app))
    if app.ctx.view.running and not (demo or _stops(app)):
        print(f"The turn goes on. To see it again: sisyphus attach {app.ctx.view.session_id}")
    elif app.ctx.view.turn and not demo:
        print(f"To go on with this session: sisyphus --resume {app.ctx.view.session_id}")
    if app.ctx.fault:
        raise UsageError(app.ctx.fault)
    if app.return_code:
        raise SystemExit(app.return_code)
    return ending or "quit"


def _stops(app: SisyphusApp) -> bool:
    return app.return_value == "stop" or (app.return_value == "quit" and app.ctx.connection.has_spoken)


async def _run_app(app: SisyphusApp) -> Ending | None:
    def stop(number: signal.Signals) -> None:
        if number == signal.SIGHUP:  # the terminal is gone, and writing to it would fail
            nowhere = os.open(os.devnull, os.O_WRONLY)
            os.dup2(nowhere, 1)
            os.dup2(nowhere, 2)
        app.exit("leave" if number == signal.SIGHUP else "quit", return_code=128 + number)

    def await_hang_up() -> None:
        """Only the session's leader gets SIGHUP, and a wrapper such as make does not pass it on."""
        terminal = select.poll()
        terminal.register(0, select.POLLHUP)
        if any(events & select.POLLHUP for _, events in terminal.poll()) and app.is_running:
            with contextlib.suppress(RuntimeError):  # the app has ended meanwhile
                loop.call_soon_threadsafe(stop, signal.SIGHUP)

    loop = asyncio.get_running_loop()
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        loop.add_signal_handler(number, stop, number)
    threading.Thread(target=await_hang_up, daemon=True).start()
    try:
        return await app.run_async()
    finally:
        await app.ctx.connection.end(stop=_stops(app))
