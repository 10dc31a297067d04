"""`sisyphus stop`, `wait`, `land` and `discard`."""

import argparse
import asyncio
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from sisyphus_agents.client.client import Client
from sisyphus_agents.config.options import Options
from sisyphus_agents.protocol import queries as q
from sisyphus_agents.protocol.commands import Interrupt, Land
from sisyphus_agents.protocol.errors import HostGone, Refusal
from sisyphus_agents.protocol.text import printable
from sisyphus_tui.cli.arguments import options_of
from sisyphus_tui.cli.headless import exit_code
from sisyphus_tui.headless.turn import print_outcome, run_turn

T = TypeVar("T")


def stop(args: argparse.Namespace) -> int:
    async def work() -> None:
        async with _host_of(options_of(args), args.id) as host:
            if not (host and host.in_turn):
                return print("That session is not at work.", file=sys.stderr)
            await host.submit(Interrupt(everything=True))
            return await _rest(host)

    asyncio.run(work())
    return 0


def wait(args: argparse.Namespace) -> int:
    async def work() -> None:
        async with _host_of(options_of(args), args.id) as host:
            if host:
                await _rest(host)

    asyncio.run(work())
    outcome = asyncio.run(_ask(options_of(args), q.LatestOutcome(args.id)))
    print(printable(": ".join(filter(None, [outcome.status, outcome.reason]))), file=sys.stderr)
    print_outcome(outcome, args.json)
    return exit_code(outcome.status, args.require_verified)


def land(args: argparse.Namespace) -> int:
    options = options_of(args, unattended=True, lands=True)
    state = asyncio.run(_ask(options, q.InspectWorktree(args.id)))
    if state.conflicts:
        print(printable(state.conflict_text), file=sys.stderr)
        print(f"Settle that by hand, or have its agent do so: sisyphus exec -r {args.id} /catch-up", file=sys.stderr)
        return 3
    if not state.paths:
        print(f"The worktree {printable(state.name)} holds nothing that is not here already.", file=sys.stderr)
        return 0
    if not options.cwd.resolve().is_relative_to(state.root):  # `--trust` covers only the folder that it was typed in
        options = replace(options, cwd=Path(state.cwd), trust=False)
    return exit_code(asyncio.run(run_turn(options, Land(args.id), args.json)), args.require_verified)


def discard(args: argparse.Namespace) -> int:
    options = options_of(args)
    state = asyncio.run(_ask(options, q.InspectWorktree(args.id, even_if_gone=True)))
    if state.loss_text and not args.force:
        if not sys.stdin.isatty():
            raise Refusal(f"{state.loss_text} Add --force to delete it all the same.")
        with suppress(EOFError):
            args.force = input(f"{printable(state.loss_text)} Delete it? [y/N] ").strip().lower() in ("y", "yes")
        if not args.force:
            return 1
    asyncio.run(_ask(options, q.DiscardWorktree(args.id, args.force)))
    print(f"The worktree {printable(state.name)} is deleted.")
    return 0


async def _ask(options: Options, query: q.FolderQuery[T]) -> T:
    client = await Client.start(options, embedded=True)
    try:
        return await client.ask(query)
    finally:
        await client.close()


@asynccontextmanager
async def _host_of(options: Options, id: str) -> AsyncIterator[Client | None]:
    host = await Client.attached(options, id, answers=False)
    host = host or await Client.attached(options, (await _ask(options, q.FindSession(id))).id, answers=False)
    try:
        yield host
    finally:
        if host:
            await host.close(stop=False)


async def _rest(host: Client) -> None:
    """The log tells how a turn ended whose host has gone."""
    with suppress(HostGone):
        if host.in_turn:
            async for _ in host.events(host.opened_at):
                if not host.in_turn:
                    break
