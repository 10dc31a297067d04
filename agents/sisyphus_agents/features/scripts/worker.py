"""Keeps the interpreter's worker process off our terminal, and from outliving us."""

import contextlib
import hashlib
import os
import shlex
import subprocess
from collections.abc import Iterator
from pathlib import Path

from sisyphus_agents.workspace.processes.crash_cleanup import CrashCleanup


def quiet_launcher(folder: Path) -> Path:
    """A program that becomes the worker, which would otherwise print its crash message over the screen.

    It runs outside the sandbox, so `folder` must be one that agents cannot write to.
    """
    from pydantic_monty._binary import find_monty_binary  # private, so pyproject.toml pins the minor version

    text = os.fsencode(f'#!/bin/sh\nexec {shlex.quote(find_monty_binary())} "$@" 2>/dev/null\n')
    path = folder / f"script-worker-{hashlib.sha256(text).hexdigest()[:12]}"
    if not os.access(path, os.X_OK):
        # A shell writes it. If we did, a child forked meanwhile would hold it open, and it could not be run.
        folder.mkdir(parents=True, exist_ok=True)
        command = ["/bin/sh", "-c", 'umask 77 && cat >"$0.$$" && chmod +x "$0.$$" && mv -f "$0.$$" "$0"', str(path)]
        subprocess.run(command, input=text, capture_output=True, check=True)
    return path


@contextlib.contextmanager
def dies_with_us(worker: int | None) -> Iterator[None]:
    """A worker that is computing would not notice that we were killed."""
    cleanup = CrashCleanup('kill -9 "$0"', str(worker))
    try:
        yield
    finally:
        cleanup.dismiss()
