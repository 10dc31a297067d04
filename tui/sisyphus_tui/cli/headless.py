"""`sisyphus exec`."""

import argparse
import asyncio
import signal
import sys

from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.limits import PROMPT_BYTES
from sisyphus_tui.cli.arguments import options_of
from sisyphus_tui.headless.signals import STOP_SIGNALS

EXIT_CODES = {"error": 1, "failed": 3, "improved": 3, "needs-approval": 4, "limit": 4, "interrupted": 130}


def execute(args: argparse.Namespace) -> int:
    prompt = _read_stdin() if args.prompt == "-" else args.prompt
    # A signal that comes while the engine loads waits for the turn, so that the run still ends with its result.
    signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    from sisyphus_tui.headless.turn import run_turn

    status = asyncio.run(run_turn(options_of(args, unattended=True), prompt, as_json=args.json))
    return 3 if status == "unverified" and args.require_verified else EXIT_CODES.get(status, 0)


def _read_stdin() -> str:
    if len(content := sys.stdin.buffer.read(PROMPT_BYTES + 1)) > PROMPT_BYTES:
        raise UsageError(f"The prompt is over the limit of {PROMPT_BYTES:,} bytes. Put it in a file, and name that.")
    if b"\0" in content:
        raise UsageError("Standard input is not UTF-8 text. Convert it, or put it in a file and name that.")
    return content.decode("utf-8-sig", errors="replace")
