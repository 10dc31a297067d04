"""The one way that anything happens: an event is logged, folded into the state, and then shown."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable, Iterable
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.protocol import events as ev
from sisyphus_agents.store import log, trace
from sisyphus_agents.store.state import State

# These must be on disk before they count. Others can wait in memory while the disk is full.
_STEPS = (ev.MessageDelivered, ev.Replied, ev.ToolStarted, ev.ToolFinished, ev.LaneStarted, ev.Compacted)
_SHORTEST_KEY = 12  # local servers take placeholders such as "none", which are ordinary words


class StorageError(Exception):
    """The log cannot be written, so no further step may be taken."""


class Journal:
    def __init__(self, path: Path, keys: Callable[[], Iterable[str]] = tuple) -> None:
        """Locks and reads the log where it exists. A new one is made only once there is a message to keep."""
        self.path, self.state = path, State()
        self.damaged: list[int] = []
        self.left_off: ev.Event | None = None  # the last event from before this opening
        self._keys = keys
        self._seq = 0
        self._unwritten: list[bytes] = []
        self._viewers: dict[asyncio.Event, list[ev.Event]] = {}
        self._waiters: dict[asyncio.Future[None], Callable[[], object]] = {}
        self._git: ev.GitChanged | None = None
        self._closed = False
        self._writer = log.Writer(path) if path.exists() else None
        self._wanted = self._writer is not None
        if self._writer:
            try:
                for event in log.read(path, self.damaged):
                    self.state.apply(event)
                    self._seq, self.left_off = max(self._seq, event.seq), event
            except BaseException:
                self._writer.close()
                raise

    def emit(self, event: ev.Event) -> None:
        if self._closed:
            return
        trace.note(event)
        if isinstance(event, ev.Transient):
            event = replace(event, at=time.time())
            self._git = event if isinstance(event, ev.GitChanged) else self._git
        else:
            line = self._redact(log.encode(replace(event, seq=self._seq + 1, at=event.at or round(time.time(), 3))))
            self._write(line, event)
            # Folding what was written keeps the live state equal to a resumed one.
            event = log.decode(line)
            self._seq += 1
            self.state.apply(event)
            self.wake()
        for arrived, batch in self._viewers.items():
            batch.append(event)
            arrived.set()

    async def until(self, condition: Callable[[], object]) -> None:
        """Waits for the state to meet a condition."""
        while not condition():
            met = asyncio.get_running_loop().create_future()
            self._waiters[met] = condition
            try:
                await met
            finally:
                del self._waiters[met]

    def wake(self) -> None:
        """Tests the awaited conditions again. Only a change that is no event needs to call this."""
        for met, condition in self._waiters.items():
            if not met.done() and condition():
                met.set_result(None)

    async def follow(self, after: int = 0) -> AsyncIterator[list[ev.Event]]:
        """The events after a sequence number, then live ones, until the session closes. A slow reader holds up none."""
        arrived, last = asyncio.Event(), self._seq
        held = [log.decode(line) for line in self._unwritten]
        batch = self._viewers[arrived] = [self._git] if self._git else []
        try:
            written = last - len(held)
            past = await asyncio.to_thread(self._read, after, written) if after < written else []
            if past := past + [event for event in held if event.seq > after]:
                yield past
            del past
            while batch or not self._closed:
                if batch:
                    fresh, batch[:] = batch[:], []
                    yield fresh
                else:
                    arrived.clear()
                    await arrived.wait()
        finally:
            del self._viewers[arrived]

    @property
    def seq(self) -> int:
        return self._seq

    async def sync(self) -> None:
        """Makes the log outlast a power cut too."""
        if self._writer:
            with contextlib.suppress(OSError):  # the next step reports a disk that is full
                await asyncio.to_thread(self._writer.sync)

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        if self._writer:
            with contextlib.suppress(OSError):  # a last try; the user has been told
                self._writer.append(b"".join(self._unwritten))
            self._writer.close()
        for arrived in self._viewers:
            arrived.set()

    def _read(self, after: int, last: int) -> list[ev.Event]:
        return [event for event in log.read(self.path) if after < event.seq <= last]

    def _redact(self, line: bytes) -> bytes:
        for key in self._keys():
            if len(key) >= _SHORTEST_KEY:
                line = line.replace(key.encode(errors="replace"), b"[key hidden]")
        return line

    def _write(self, line: bytes, event: ev.Event) -> None:
        self._wanted |= isinstance(event, (ev.TurnStarted, *_STEPS))
        if self._wanted:
            try:
                self._writer = self._writer or log.Writer(self.path)
                self._writer.append(b"".join([*self._unwritten, line]))
                self._unwritten.clear()
                return
            except OSError as error:
                if isinstance(event, _STEPS):
                    raise StorageError(
                        f"The session log {self.path} cannot be written: {error.strerror}. "
                        "Work has stopped so that nothing goes unrecorded. Free some space, then go on."
                    ) from None
        self._unwritten.append(line)
