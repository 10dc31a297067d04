"""The signals that stop a run."""

import asyncio
import signal
from collections.abc import Callable

# Under nohup, a hang-up is meant to change nothing.
_HANG_UP = () if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else (signal.SIGHUP,)
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, *_HANG_UP)


def on_stop(callback: Callable[[], object]) -> None:
    for number in STOP_SIGNALS:
        asyncio.get_running_loop().add_signal_handler(number, callback)
