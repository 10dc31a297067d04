"""A session's log: one append-only JSONL file with one locked writer."""

import fcntl
import functools
import operator
import os
from collections.abc import Iterator
from pathlib import Path

import msgspec

from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.events import DURABLE, FORMAT_VERSION, Event, SessionStarted
from sisyphus_agents.protocol.text import encodable

_decoder: msgspec.json.Decoder[Event] = msgspec.json.Decoder(functools.reduce(operator.or_, DURABLE))
decode = _decoder.decode


def encode(event: Event) -> bytes:
    try:
        return msgspec.json.encode(event) + b"\n"
    except UnicodeEncodeError:
        return msgspec.json.encode(_mended(msgspec.to_builtins(event))) + b"\n"


def _mended(value: object) -> object:
    if isinstance(value, dict):
        return {_mended(key): _mended(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_mended(inner) for inner in value]
    return encodable(value) if isinstance(value, str) else value


def read(path: Path, damaged: list[int] | None = None) -> Iterator[Event]:
    """The log's events. A torn last line was never shown and is passed over; other bad lines go into `damaged`."""
    try:
        with path.open("rb") as file:
            yield _header(path, file.readline())
            for number, line in enumerate(file, 2):
                if not line.endswith(b"\n"):
                    return
                try:
                    yield decode(line)
                except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                    if damaged is not None:
                        damaged.append(number)
    except OSError as error:
        raise UsageError(f"Session {path.stem} cannot be read: {error.strerror}.") from None


def _header(path: Path, line: bytes) -> SessionStarted:
    try:
        header = msgspec.json.decode(line if line.endswith(b"\n") else b"", type=SessionStarted)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise UsageError(f"Session {path.stem} is damaged and cannot be opened ({path}).") from None
    if header.version > FORMAT_VERSION:
        raise UsageError(f"Session {path.stem} was written by a newer sisyphus-tui. Upgrade to open it.")
    return header


class Writer:
    def __init__(self, path: Path) -> None:
        self._fd = os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)
        try:
            fcntl.flock(self._fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(self._fd)
            raise UsageError(f"Session {path.stem} is open in another process. Close it, or start a new one.") from None
        self._size = self._whole_lines()

    def append(self, lines: bytes) -> None:
        """Raises OSError. What a failed write or a crash left behind is cut away first."""
        if os.fstat(self._fd).st_size != self._size:
            os.ftruncate(self._fd, self._size)
        rest = memoryview(lines)
        while rest:
            rest = rest[os.write(self._fd, rest) :]
        self._size += len(lines)

    def sync(self) -> None:
        os.fsync(self._fd)

    def close(self) -> None:
        os.close(self._fd)

    def _whole_lines(self) -> int:
        end = os.fstat(self._fd).st_size
        while end:
            start = max(0, end - 65536)
            if (newline := os.pread(self._fd, end - start, start).rfind(b"\n")) >= 0:
                return start + newline + 1
            end = start
        return 0
