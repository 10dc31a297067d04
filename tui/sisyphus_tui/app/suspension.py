"""Stops the program until the shell's `fg`, as Ctrl+Z does outside raw mode."""

import contextlib
import os
import signal
import termios
from typing import Any

from textual.app import App, SuspendNotSupported


def suspend(app: App[Any]) -> None:
    """Textual's own action stops this process alone, so under `uv run` or make the shell would never come back.

    Where no shell could continue it, the system ignores the signal, and the app goes on.
    """
    with contextlib.suppress(SuspendNotSupported), app.suspend():
        handlers = {number: signal.signal(number, signal.SIG_DFL) for number in (signal.SIGTSTP, signal.SIGCONT)}
        try:
            os.killpg(os.getpgrp(), signal.SIGTSTP)
            with contextlib.suppress(termios.error):
                termios.tcdrain(0)  # after `bg`, this stops it again until it has the terminal
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
