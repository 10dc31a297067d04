"""Holds a program's output in flat memory: its start, its end, and a bounded file of what lies between."""

from collections.abc import Callable
from pathlib import Path

from sisyphus_agents.protocol import limits
from sisyphus_agents.protocol.text import printable

SPILL_BYTES = 8_000_000
_ROOM = limits.RESULT_BYTES - 2_000  # the rest is for what a tool says around it
_HEAD = _ROOM // 3
_TAIL = _ROOM - _HEAD
RECENT_BYTES = 100_000


def readable(data: bytes | bytearray) -> str:
    """Without control codes, and with only the last state of a line that was redrawn, such as a progress bar."""
    text = data.decode(errors="replace")
    if "\r" not in text:
        return printable(text)
    states = ([printable(state) for state in line.split("\r")] for line in text.split("\n"))
    return "\n".join(next(filter(None, reversed(line)), "") for line in states)


class Output:
    """Keeps bytes and cleans them late, so a flood costs little and a code split over chunks is whole again."""

    def __init__(self, new_file: Callable[[], Path]) -> None:
        self.watchers: set[Callable[[], None]] = set()  # called when more has come
        self._new_file = new_file
        self._recent = bytearray()
        self._reset()

    def _reset(self) -> None:
        self._size = 0
        self._head = b""
        self._tail = bytearray()
        self._unsaved = bytearray()
        self._saved = 0
        self._file: Path | None = None
        self._disk_failed = False

    def show(self, data: bytes) -> None:
        """Takes what is for the user alone."""
        self._recent += data[-RECENT_BYTES:]
        del self._recent[:-RECENT_BYTES]
        for watcher in self.watchers:
            watcher()

    def recent(self, size: int = RECENT_BYTES) -> str:
        """The end, in about that many bytes, whether or not it was taken."""
        text = readable(self._recent[-size:])
        return text.partition("\n")[2] or text if len(self._recent) >= size else text

    def copy_of_recent(self) -> "Output":
        copy = Output(self._new_file)
        copy.show(bytes(self._recent))
        return copy

    def forget_recent(self) -> None:
        self._recent.clear()

    def feed(self, data: bytes) -> None:
        self.show(data)
        self._size += len(data)
        self._head += data[: _HEAD - len(self._head)]
        self._tail += data[-_ROOM:]
        del self._tail[:-_ROOM]
        if self._saved < SPILL_BYTES and not self._disk_failed:
            self._unsaved += data
            if len(self._unsaved) > _ROOM:
                # Up to a line's end, or else short of a code that may be incomplete.
                self._save(self._unsaved.rfind(b"\n") + 1 or max(self._unsaved.rfind(b"\x1b", -256), 0) or None)

    def peek(self, size: int) -> str:
        """The end of what is unread."""
        return readable(self._tail)[-size:]

    def take(self) -> tuple[str, str]:
        """What came since the last take, and the file that holds more of it if it was cut."""
        text = readable(self._tail)
        end = text.encode()
        if self._size > _ROOM or len(end) > _ROOM:
            self._save(None)
            start = readable(self._head).encode()[:_HEAD].decode(errors="ignore")
            text = f"{start}\n[{self._cut_note()}]\n{end[-_TAIL:].decode(errors='ignore')}"
        file = str(self._file or "")
        self._reset()
        return text, file

    def _cut_note(self) -> str:
        note = f"The middle of {self._size:,} bytes is cut."
        if self._disk_failed:
            return f"{note} It could not be saved: narrow the command to see it."
        held = "All of it is" if self._saved >= self._size else f"The first {self._saved:,} are"
        return f"{note} {held} in {self._file}: read or grep that."

    def _save(self, end: int | None) -> None:
        part = self._unsaved[:end][: SPILL_BYTES - self._saved]
        del self._unsaved[:end]
        try:
            self._file = self._file or self._new_file()
            with self._file.open("a", encoding="utf-8") as file:
                file.write(readable(part))
            self._saved += len(part)
        except OSError:
            self._disk_failed = True
