"""Keeps Python's garbage collector out of a launch, which makes many lasting objects and next to no garbage."""

import gc
import threading

_LAUNCH_SECONDS = 2.0


def pause_collection() -> None:
    gc.disable()
    timer = threading.Timer(_LAUNCH_SECONDS, _resume)
    timer.daemon = True
    timer.start()


def _resume() -> None:
    gc.freeze()  # what was loaded is never walked again
    gc.set_threshold(100_000)  # a stream makes many short-lived objects
    gc.enable()
