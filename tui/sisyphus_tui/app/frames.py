"""Gathers changes into frames, so that a stream costs a few repaints a second and rest costs none."""

import asyncio
from collections.abc import Callable, Iterable

FRAME_SECONDS = 0.1
TICK_SECONDS = 0.5
STREAMS = {"chat", "lanes", "clock"}  # these alone wait for a whole frame


class Frames:
    def __init__(self, busy: Callable[[], bool]) -> None:
        self.watchers: list[Callable[[set[str]], None]] = []
        self._busy = busy
        self._parts: set[str] = set()
        self._next: asyncio.TimerHandle | None = None
        self._tick: asyncio.TimerHandle | None = None
        self._last = 0.0

    def mark(self, parts: Iterable[str]) -> None:
        self._parts.update(parts)
        loop = asyncio.get_running_loop()
        due = self._last + (FRAME_SECONDS if self._parts <= STREAMS else FRAME_SECONDS / 5)
        if self._next is None or due < self._next.when():
            if self._next:
                self._next.cancel()
            self._next = loop.call_at(due, self.flush)

    def flush(self) -> None:
        loop = asyncio.get_running_loop()
        if self._next:
            self._next.cancel()
        parts, self._parts, self._next, self._last = self._parts, set(), None, loop.time()
        for watcher in list(self.watchers):
            watcher(parts)
        if self._tick is None and self.watchers and self._busy():
            self._tick = loop.call_later(TICK_SECONDS, self._advance_clocks)

    def _advance_clocks(self) -> None:
        self._tick = None
        self.mark({"clock"})
