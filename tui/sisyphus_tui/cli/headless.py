"""`sisyphus exec`."""

import argparse
import asyncio
import signal

from sisyphus_agents.protocol.commands import Prompt
from sisyphus_agents.protocol.records import Status
from sisyphus_tui.cli.arguments import options_of
from sisyphus_tui.cli.stdin import full_prompt
from sisyphus_tui.headless.signals import STOP_SIGNALS

EXIT_CODES = {"error": 1, "failed": 3, "improved": 3, "needs-approval": 4, "limit": 4, "interrupted": 130}


def execute(args: argparse.Namespace) -> int:
    prompt = full_prompt(args.prompt)
    if args.detach:
        from sisyphus_agents.client.detached import start_detached

        print(asyncio.run(start_detached(options_of(args), Prompt(prompt))))
        return 0
    # A signal that comes while the engine loads waits for the turn, so that the run still ends with its result.
    signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    from sisyphus_tui.headless.turn import run_turn

    status = asyncio.run(run_turn(options_of(args, unattended=True), Prompt(prompt), as_json=args.json))
    return exit_code(status, args.require_verified)


def exit_code(status: Status, require_verified: bool) -> int:
    return 3 if status == "unverified" and require_verified else EXIT_CODES.get(status, 0)
