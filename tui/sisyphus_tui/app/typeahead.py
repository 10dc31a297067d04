"""Keeps the keys that are typed while the app loads. The terminal's own line editing would eat or change some."""

import contextlib
import os
import termios
import tty
from collections.abc import Iterator
from typing import Any

_MARK_PASTES, _UNMARK_PASTES = b"\x1b[?2004h", b"\x1b[?2004l"  # so that a pasted line break is not taken for Enter
_usual_modes: list[Any] | None = None


@contextlib.contextmanager
def kept() -> Iterator[None]:
    global _usual_modes
    with contextlib.suppress(termios.error, OSError):
        if os.isatty(1) and os.tcgetpgrp(0) == os.getpgrp():  # in the background, the terminal is another's
            _usual_modes, modes = termios.tcgetattr(0), termios.tcgetattr(0)
            modes[tty.LFLAG] &= ~(termios.ECHO | termios.ICANON | termios.IEXTEN)
            modes[tty.IFLAG] &= ~(termios.ICRNL | termios.IXON)
            modes[tty.CC][termios.VMIN] = 1
            termios.tcsetattr(0, termios.TCSANOW, modes)
            os.write(1, _MARK_PASTES)
    try:
        yield
    finally:
        if usual := take_over():  # the app never started
            with contextlib.suppress(termios.error, OSError):
                termios.tcsetattr(0, termios.TCSANOW, usual)
                os.write(1, _UNMARK_PASTES)


def take_over() -> list[Any] | None:
    """Gives the terminal's usual modes, once. Restoring them is then the caller's job."""
    global _usual_modes
    usual, _usual_modes = _usual_modes, None
    return usual
