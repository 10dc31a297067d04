"""Ships, lands and signs from the app. Each hands the terminal to a command, so that git can ask for a passphrase."""

import asyncio
import json
import os
import signal
import sys
import tempfile
import termios
from contextlib import suppress
from typing import IO

from textual.app import SuspendNotSupported

from sisyphus_agents.protocol.commands import Commit
from sisyphus_agents.protocol.errors import Refusal, UsageError
from sisyphus_agents.protocol.text import clip, printable
from sisyphus_tui.app.app_context import AppContext
from sisyphus_tui.app.dialogs.picker import confirmation

_PYTHON = (sys.executable, "-P", "-m")
_NOT_GREEN = 3  # the exit code
# Clears the screen, runs its arguments, and keeps what they printed in view.
_IN_VIEW = (
    r"trap : INT; printf '\033[H\033[2J'; "
    r""""$@"; code=$?; printf '\nPress Enter to go back. '; read -r _; exit $code"""
)


async def ship(ctx: AppContext, session: str) -> None:
    """Run `sisyphus ship`, and offer a draft if the commit is not proved. For work that was `start`ed."""
    if await _sisyphus(ctx, "ship", session) != _NOT_GREEN:
        return
    why = "The commit is neither verified nor passing, so nothing was shipped. A draft says what is open."
    if await ctx.choose(confirmation("Ship it as a draft?", why, "Ship a draft")) == "yes":
        await _sisyphus(ctx, "ship", session, "--draft")


async def land(ctx: AppContext, session: str) -> None:
    """Run `sisyphus land`, which offers to commit."""
    await _sisyphus(ctx, "land", session)


async def commit_signed(ctx: AppContext, root: str, command: Commit) -> None:
    """Raises Refusal, with what git and its hooks said."""
    with tempfile.NamedTemporaryFile("w") as file, tempfile.TemporaryFile() as said:
        json.dump({"message": command.message, "paths": command.paths}, file)
        file.flush()
        if await _hand_over(ctx, *_PYTHON, "sisyphus_tui.cli.signed_commit", root, file.name, errors=said) != 0:
            said.seek(0)
            why = printable(said.read().decode(errors="replace")).strip()
            raise Refusal(clip(why, 4_000) or "The commit was interrupted.")


async def _sisyphus(ctx: AppContext, *words: str) -> int:
    if ctx.demo:
        raise UsageError("The tour ships and lands nothing.")
    options = ctx.options
    flags = {"--trust": options.trust, "--allow-failing": options.allow_failing}
    given = [flag for flag, is_set in flags.items() if is_set]
    given += [f"--permissions={options.permissions}"] if options.permissions else []
    given += [f"--allow={prefix}" for prefix in options.allow]
    given += [f"--check={command}" for command in options.checks]
    return await _hand_over(ctx, "/bin/sh", "-c", _IN_VIEW, "sh", *_PYTHON, "sisyphus_tui", *words, *given)


async def _hand_over(ctx: AppContext, *command: str, errors: IO[bytes] | None = None) -> int:
    """Return the command's exit code. Agents work on meanwhile, and Ctrl+C stops the command alone."""
    home = {"SISYPHUS_HOME": str(ctx.options.home)} if ctx.options.home else {}
    try:
        with ctx.app.batch_update(), ctx.app.suspend():
            folder = ctx.options.cwd
            process = await asyncio.create_subprocess_exec(*command, cwd=folder, env=os.environ | home, stderr=errors)
            return await _wait_through_interrupts(process)
    except (OSError, SuspendNotSupported) as error:
        raise UsageError(f"The terminal cannot be handed over: {error}") from None


async def _wait_through_interrupts(process: asyncio.subprocess.Process) -> int:
    """The signal is ignored only once the command has started, which would otherwise ignore it too."""
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        return await process.wait()
    finally:
        signal.signal(signal.SIGINT, handler)
        with suppress(termios.error):  # keys that the command never read must not act in the app
            termios.tcflush(0, termios.TCIFLUSH)
