"""`sisyphus serve` and `sisyphus acp`."""

import argparse
import asyncio
import functools
import os
from collections.abc import Awaitable, Callable
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.config.layers import load
from sisyphus_agents.config.options import Options
from sisyphus_agents.config.places import Places
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.text import headline
from sisyphus_tui.cli.arguments import options_of
from sisyphus_tui.headless.signals import on_stop


def serve(args: argparse.Namespace) -> int:
    from sisyphus_tui.http.server import run

    options = options_of(args)
    load(options)  # a fault in the config is told now, and not at the first request
    return _until_stopped(functools.partial(run, args.port, functools.partial(options_in, options)))


def acp(args: argparse.Namespace) -> int:
    if args.login:
        from sisyphus_tui.cli.app import log_in

        return log_in(args)
    from sisyphus_tui.acp.stdio import run

    return _until_stopped(functools.partial(run, functools.partial(options_in, options_of(args))))


def options_in(given: Options, folder: str | None) -> Options:
    """For a session in a folder that a client names. `--trust` covers only the workspace in which it was typed."""
    cwd = given.cwd / os.path.expanduser(folder or ".")
    if not os.path.isdir(cwd):
        raise UsageError(f"cwd: {headline(str(cwd), 300)} is not a folder.")
    return replace(given, cwd=cwd.resolve(), trust=given.trust and _root(cwd) == _root(given.cwd))


def _root(folder: Path) -> Path:
    return Places.find(folder).root


def _until_stopped(run: Callable[[asyncio.Event], Awaitable[None]]) -> int:
    async def main() -> None:
        stop = asyncio.Event()
        on_stop(stop.set)
        await run(stop)

    asyncio.run(main())
    return 0
