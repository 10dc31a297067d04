"""The one way that anything happens: an event is logged, folded into the state, and then shown."""

import asyncio
import bisect
import itertools
import threading
import time
from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.branch import current_branch, moves_conversation
from sisyphus_agents.protocol.masking import Mask
from sisyphus_agents.protocol.records import LIVE
from sisyphus_agents.store import log, trace
from sisyphus_agents.store.state import State

# These must be on disk before they count. Others can wait in memory while the disk is full.
_STEPS = (ev.MessageDelivered, ev.Replied, ev.ToolStarted, ev.ToolFinished, ev.LaneStarted, ev.Compacted)
_FRAME_SECONDS = 1 / 12  # for a reply that streams; its end is sent at once


class StorageError(Exception):
    """The log cannot be written, so no further step may be taken."""


@dataclass(eq=False)
class _Follower:
    batch: list[ev.Event]
    arrived: asyncio.Event = field(default_factory=asyncio.Event)
    loop: asyncio.AbstractEventLoop = field(default_factory=asyncio.get_running_loop)
    thread: int = field(default_factory=threading.get_ident)
    taken_at: float = 0.0
    timer: asyncio.TimerHandle | None = None

    def take(self) -> list[ev.Event]:
        if self.timer:
            self.timer.cancel()
        fresh, self.batch, self.timer = self.batch, [], None
        if fresh:
            self.taken_at = self.loop.time()
        return fresh

    def wake_in_a_frame(self) -> None:
        """Waking costs more than a few words of a reply do, above all in another process."""
        self.timer = self.timer or self.loop.call_at(self.taken_at + _FRAME_SECONDS, self.arrived.set)

    def wake(self) -> None:
        if threading.get_ident() == self.thread:
            self.arrived.set()
        elif not self.loop.is_closed():
            self.loop.call_soon_threadsafe(self.arrived.set)


class Journal:
    """File records may come from any thread; every other event comes from the event loop."""

    def __init__(self, path: Path, mask: Mask | None = None, *, visitor: bool = False, stored: bool = True) -> None:
        """Reads the log where it exists. A new one is made once there is a message to keep, if it is to be `stored`."""
        self.path = path
        self.state = State()
        self.seq = 0
        self.left_off: ev.Event | None = None  # the last event from before this opening
        self._mask = mask or Mask()
        self._visitor = visitor
        self._is_stored = stored
        self._lock = threading.RLock()
        self._reader = log.LogReader(path)
        self._ends = [(0, 0)]  # sequence numbers, each with where its line ends in the file
        self._unwritten: list[bytes] = []
        self._shown: dict[type[ev.Event], ev.Event] = {}
        self._streams: dict[str, list[ev.Event]] = {}  # by agent, the reply in progress, for a follower who comes late
        self._outputs: dict[tuple[str, str], ev.CallOutput] = {}  # of the calls that run, for the same
        self._followers: set[_Follower] = set()
        self._waiters: dict[asyncio.Future[None], Callable[[], object]] = {}
        self._closed = False
        self._wanted = path.exists()
        self._writer = log.LogWriter(path) if self._wanted and not visitor else None
        try:
            self._load()
        except BaseException:
            self.close()
            raise

    @property
    def damaged(self) -> int:
        """How many lines could not be read."""
        return self._reader.damaged

    def own(self) -> None:
        """A visitor becomes the owner. Raises UsageError if the session is open elsewhere."""
        self._writer = self._writer or log.LogWriter(self.path)

    def keep(self) -> None:
        """Have the log made with the next event, though no message has come."""
        self._wanted = True

    def emit(self, event: ev.Event) -> None:
        if self._closed:
            return
        if isinstance(event, ev.Transient):
            self.show(event)
            return
        try:
            self._log([event], or_later=not isinstance(event, _STEPS))
        except OSError as error:
            raise StorageError(
                f"The session log {self.path} cannot be written: {error.strerror}. "
                "Work has stopped so that nothing goes unrecorded. Free some space, then go on."
            ) from None
        if not isinstance(event, ev.FileRecord):
            self.wake()

    def commit(self, *records: ev.FileRecord) -> None:
        """These and all earlier events are on disk when it returns. Raises OSError, and then none of them counts."""
        if self._closed:
            raise OSError("the session is closed")
        self._log(records, or_later=False)
        if writer := self._writer:
            writer.sync()

    def show(self, event: ev.Event) -> None:
        """Shows an event without logging it. For a value that changes often, whose last state `settle` logs."""
        trace.note(event)
        event = replace(event, at=time.time())
        if isinstance(event, ev.CheckProgress):
            event = replace(event, output=self._mask.hide(event.output))
        with self._lock:
            if isinstance(event, ev.GitChanged | ev.ChecksKnown | ev.JobsChanged) or not isinstance(
                event, ev.Transient
            ):
                event = event if isinstance(event, ev.Transient) else log.decode(log.encode_masked(event, self._mask))
                self._shown[type(event)] = event
                self.state.apply(event)
            self._publish(event)

    def settle(self, *kinds: type[ev.Event]) -> None:
        for kind in kinds:
            if event := self._shown.get(kind):
                self.emit(replace(event, at=0.0))

    def catch_up(self) -> None:
        """Takes in what other processes have added."""
        with self._lock, suppress(FileNotFoundError):
            if 0 < self._reader.offset < self.path.stat().st_size:
                for event in self._read_on():
                    self._fold(event)

    def refold(self) -> None:
        """Builds the conversation again, after a rewind or its redo."""
        with self._lock:
            self._shown = {kind: event for kind, event in self._shown.items() if isinstance(event, ev.Transient)}
            self.state.restart_conversation(current_branch(self.read()))

    def read(self, after: int = 0, limit: int | None = None) -> list[ev.Event]:
        """The logged events after a sequence number. Blocks."""
        return self._reading(after, limit)()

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

    async def follow(self, after: int = 0) -> AsyncGenerator[list[ev.Event], None]:
        """The events after a sequence number, then live ones, until the session closes. A slow reader holds up none."""
        with self._lock:
            read_past = self._reading(after) if after < self.seq else None
            live = itertools.chain(*self._streams.values(), self._outputs.values())
            follower = _Follower([*self._shown.values(), *live])
            self._followers.add(follower)
        try:
            if read_past and (past := await asyncio.to_thread(read_past)):
                yield past
                del past
            while follower.batch or not self._closed:
                follower.arrived.clear()
                with self._lock:
                    fresh = follower.take()
                if fresh:
                    yield fresh
                else:
                    await follower.arrived.wait()
        finally:
            with self._lock:
                self._followers.remove(follower)

    async def sync(self) -> None:
        """Makes the log outlast a power cut too."""
        if self._writer:
            with suppress(OSError):  # the next step reports a disk that is full
                await asyncio.to_thread(self._writer.sync)

    def close(self) -> None:
        with self._lock:
            if self._closed:
                return
            self._closed = True
            if self._writer:
                if self._unwritten:
                    self._log((), or_later=True)  # a last try; the user has been told
                self._writer.close()
            for follower in self._followers:
                follower.wake()

    def _load(self) -> None:
        was_rewound = False
        for event in self._read_on() if self._wanted else ():
            self._fold(event)
            was_rewound |= moves_conversation(event)
            if not isinstance(event, ev.FileRecord | ev.Named):
                self.left_off = event
        if was_rewound:
            self.refold()

    def _read_on(self) -> Iterator[ev.Event]:
        for event in self._reader.read():
            if event.seq > self._ends[-1][0]:
                self._ends.append((event.seq, self._reader.offset))
            yield event

    def _reading(self, after: int, limit: int | None = None) -> Callable[[], list[ev.Event]]:
        """A function that gives the events as of now, whenever it is called."""
        with self._lock:
            held = [log.decode(line) for line in self._unwritten]
            written = self._ends[-1][0]
            start = self._ends[max(0, bisect.bisect_right(self._ends, after, key=lambda end: end[0]) - 1)][1]

        def read() -> list[ev.Event]:
            stored = log.LogReader(self.path, start).read() if after < written else ()
            events = itertools.chain((event for event in stored if event.seq <= written), held)
            return list(itertools.islice((event for event in events if event.seq > after), limit))

        return read

    def _log(self, events: Sequence[ev.Event], *, or_later: bool) -> None:
        with self._lock:
            self._wanted |= any(isinstance(event, (ev.TurnStarted, ev.TurnCheckpoint, *_STEPS)) for event in events)
            lines = None
            try:
                lines = self._write(events) if self._wanted and self._is_stored else None
            except OSError:
                if not or_later:
                    raise
            if lines is None:
                lines = self._encode(events)
                self._unwritten += lines
            for line in lines:
                # Folding what was written keeps the live state equal to a resumed one.
                event = log.decode(line)
                trace.note(event)
                self._fold(event)

    def _write(self, events: Sequence[ev.Event]) -> list[bytes]:
        if not (self._writer or self._visitor):
            self.own()
        with nullcontext(self._writer) if self._writer else closing(log.LogWriter(self.path, visitor=True)) as writer:
            with writer.locked():
                if writer.size > self._reader.offset:
                    self.catch_up()
                lines = self._encode(events)
                data = b"".join([*self._unwritten, *lines])
                writer.append(data, self._reader.offset)
            self._unwritten.clear()
            self._reader.offset += len(data)
            self._ends.append((self.seq + len(lines), self._reader.offset))
            if writer is not self._writer:
                writer.sync()
        return lines

    def _encode(self, events: Sequence[ev.Event]) -> list[bytes]:
        now = round(time.time(), 3)
        numbered = (replace(event, seq=seq, at=event.at or now) for seq, event in enumerate(events, self.seq + 1))
        return [log.encode_masked(event, self._mask) for event in numbered]

    def _fold(self, event: ev.Event) -> None:
        self.seq = max(self.seq, event.seq)
        self._shown.pop(type(event), None)
        self.state.apply(event)
        self._publish(event)

    def _publish(self, event: ev.Event) -> None:
        match event:
            case ev.Delta():
                self._streams.get(event.agent, []).append(event)
            case ev.CallOutput():
                self._outputs[event.agent, event.call_id] = event
            case ev.ToolFinished():
                self._outputs.pop((event.agent, event.call_id), None)
            case ev.Requesting():
                self._streams[event.agent] = [event]
            case ev.Replied() | ev.Retrying():
                self._streams.pop(event.agent, None)
            case ev.LaneChanged() if event.state not in LIVE:
                self._streams.pop(event.id, None)
            case ev.TurnEnded():
                self._streams.clear()
        for follower in self._followers:
            follower.batch.append(event)
            if isinstance(event, ev.Delta):
                follower.wake_in_a_frame()
            else:
                follower.wake()
