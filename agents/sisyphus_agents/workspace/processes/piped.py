"""Starts a program that we read from through asyncio's pipes."""

import asyncio
import os
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE


async def start_piped(
    argv: Sequence[str], cwd: Path, env: Mapping[str, str] | None = None, stdin: int = PIPE
) -> asyncio.subprocess.Process:
    """In a session of its own, which is sent SIGTERM if this is cancelled.

    Left to itself, asyncio would kill the program alone, and then wait for as long as its children hold the pipes.
    """
    starting = asyncio.create_task(
        asyncio.create_subprocess_exec(
            *argv, cwd=cwd, env=env, stdin=stdin, stdout=PIPE, stderr=PIPE, start_new_session=True
        )
    )
    try:
        return await asyncio.shield(starting)
    except asyncio.CancelledError:
        with suppress(OSError, ValueError):  # it did not start, or has ended
            os.killpg((await asyncio.shield(starting)).pid, signal.SIGTERM)
        raise
