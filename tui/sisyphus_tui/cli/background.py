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
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol import queries as q
from sisyphus_agents.protocol.board import TurnOutcome, WorktreeState
from sisyphus_agents.protocol.commands import Interrupt, Land
from sisyphus_agents.protocol.errors import HostGone, Refusal
from sisyphus_agents.protocol.records import Status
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
    options = options_of(args, unattended=True)
    state = asyncio.run(_ask(options, q.InspectWorktree(args.id)))
    id = asyncio.run(_ask(options, q.FindSession(args.id))).id
    if not options.cwd.resolve().is_relative_to(state.root):  # `--trust` covers only the folder that it was typed in
        options = replace(options, cwd=Path(state.cwd), trust=False)
    if state.paths and not state.conflicts:
        status = asyncio.run(run_turn(replace(options, lands=True), Land(id), args.json, task=id))
    else:
        status = _tell_why_nothing_lands(state, id, args.json)
    code = exit_code(status, args.require_verified)
    # With nothing to land, --commit still commits an earlier landing, as after a hook has refused it.
    may_commit = args.commit if args.commit is not None else bool(state.paths)
    if code == 0 and may_commit:
        from sisyphus_tui.cli.committing import offer_to_commit_landing

        offer_to_commit_landing(options, id, is_agreed=bool(args.commit))
    elif args.commit and state.paths and not state.conflicts:
        advice = f"To commit what was landed all the same: sisyphus land {id} --commit"
        print(f"Nothing was committed, since the status is {status}. {advice}", file=sys.stderr)
    return code


def _tell_why_nothing_lands(state: WorktreeState, id: str, as_json: bool) -> Status:
    status: Status = "failed" if state.conflicts else "answered"
    reason = state.conflict_text if state.conflicts else state.nothing_text
    print(printable("\n".join([*state.warnings, reason])), file=sys.stderr)
    if state.conflicts:
        print(f"Settle that by hand, or have its agent do so: sisyphus exec -r {id} /catch-up", file=sys.stderr)
    print_outcome(TurnOutcome(id, status, reason=reason), as_json)
    return status


def discard(args: argparse.Namespace) -> int:
    options = options_of(args)
    # --force does not look first, so it works on a full disk.
    if not args.force and (loss := asyncio.run(_ask(options, q.InspectWorktree(args.id, even_if_gone=True))).loss_text):
        if not sys.stdin.isatty():
            raise Refusal(f"{loss} Add --force to delete it all the same.")
        with suppress(EOFError):
            args.force = input(f"{printable(loss)} Delete it? [y/N] ").strip().lower() in ("y", "yes")
        if not args.force:
            return 1
    print(printable(asyncio.run(_ask(options, q.DiscardWorktree(args.id, args.force)))))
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
            await _say_if_waiting(host)
            async for batch in host.events(host.opened_at):
                if any(isinstance(event, ev.Asked | ev.PlanChanged) for event in batch):
                    await _say_if_waiting(host)
                if not host.in_turn:
                    break


async def _say_if_waiting(host: Client) -> None:
    if (card := await host.ask(q.FindSession(host.id))).state == "waiting":
        print(printable(f"It waits for you, in `sisyphus attach {host.id}`: {card.reason}"), file=sys.stderr)
