"""A session's log: one append-only JSONL file."""

import fcntl
import functools
import operator
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TypeVar

import msgspec

from sisyphus_agents.protocol.data import Data, snake_case
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.events import DURABLE, FORMAT_VERSION, Event, FileRecord, SessionStarted
from sisyphus_agents.protocol.masking import Mask
from sisyphus_agents.protocol.text import encodable

Record = TypeVar("Record", bound=FileRecord)
_decoder: msgspec.json.Decoder[Event] = msgspec.json.Decoder(functools.reduce(operator.or_, DURABLE))
decode = _decoder.decode
# Fields that the program acts on. A secret that happens to be part of one must not damage it.
_NOT_TEXT = {
    *("type", "kind", "state", "status", "stage", "source", "effect", "verdict", "how", "choice", "permissions"),
    *("id", "call_id", "agent", "parent", "within", "by", "preset", "model", "default_model"),
    *("cwd", "path", "tree", "reviewed_tree", "seen", "data", "media_type"),
}


class FutureFormat(UsageError):
    pass


class _Format(Data, frozen=True):
    version: int


def encode(event: Event) -> bytes:
    try:
        return msgspec.json.encode(event) + b"\n"
    except UnicodeEncodeError:
        fields = msgspec.to_builtins(event)
        if not isinstance(event, FileRecord):
            return msgspec.json.encode(_map_strings(fields, encodable)) + b"\n"
        return msgspec.json.encode(_map_strings(fields | {"escaped": True}, _escape)) + b"\n"


def encode_masked(event: Event, mask: Mask) -> bytes:
    line = encode(event)
    if not mask.occurs_in(line):
        return line

    def hidden(value: object) -> object:
        if isinstance(value, dict):
            return {key: inner if key in _NOT_TEXT else hidden(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [hidden(inner) for inner in value]
        return mask.hide(value) if isinstance(value, str) else value

    fields = msgspec.json.decode(line)
    if isinstance(event, FileRecord):  # undo needs its paths as they are
        return msgspec.json.encode(fields | {key: hidden(fields[key]) for key in ("title",) if key in fields}) + b"\n"
    return msgspec.json.encode(hidden(fields)) + b"\n"


def with_real_paths(record: Record) -> Record:
    """Undoes the escaping of paths that are not UTF-8."""
    if not record.escaped:
        return record
    return msgspec.convert(_map_strings(msgspec.to_builtins(record), _unescape), type(record))


def _escape(text: str) -> str:
    return text if text == encodable(text) else "\0" + os.fsencode(text).hex()


def _unescape(text: str) -> str:
    return os.fsdecode(bytes.fromhex(text[1:])) if re.fullmatch("\0([0-9a-f]{2})+", text) else text


def _map_strings(value: object, change: Callable[[str], str]) -> object:
    if isinstance(value, dict):
        return {change(key): _map_strings(inner, change) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_map_strings(inner, change) for inner in value]
    return change(value) if isinstance(value, str) else value


def read(path: Path) -> Iterator[Event]:
    return LogReader(path).read()


class LogReader:
    """Each read goes on from where the last one ended."""

    def __init__(self, path: Path, offset: int = 0, *, only: Sequence[type[Event]] = ()) -> None:
        self.path = path
        self.offset = offset
        self.damaged = 0  # lines
        names = [snake_case(kind.__name__).encode() for kind in only]
        self._starts = tuple(b'{"type":%s"%s"' % (gap, name) for name in names for gap in (b"", b" ")) or (b"",)

    def read(self) -> Iterator[Event]:
        """A torn last line was never shown, and is passed over."""
        try:
            with self.path.open("rb") as file:
                file.seek(self.offset)
                if not self.offset:
                    header = _header(self.path, file.readline())
                    self.offset = file.tell()
                    yield header
                for line in file:
                    if not line.endswith(b"\n"):
                        return
                    self.offset += len(line)
                    try:
                        if line.startswith(self._starts):
                            yield decode(line)
                    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                        self.damaged += 1
        except OSError as error:
            raise UsageError(f"Session {self.path.stem} cannot be read: {error.strerror}.") from None


def _header(path: Path, line: bytes) -> SessionStarted:
    try:
        # The version is read alone first, since a later format may have another header.
        if (
            version := msgspec.json.decode(line if line.endswith(b"\n") else b"", type=_Format).version
        ) > FORMAT_VERSION:
            raise FutureFormat(
                f"Session {path.stem} was written by a newer sisyphus-tui, in format {version}. Upgrade to open it."
            )
        return msgspec.json.decode(line, type=SessionStarted)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise UsageError(f"Session {path.stem} is damaged and cannot be opened ({path}).") from None


class LogWriter:
    """One process owns a log and runs its session. A visitor, such as `sisyphus undo`, adds file records beside it."""

    def __init__(self, path: Path, *, visitor: bool = False) -> None:
        self._path = path
        self._visitor = visitor
        self._fd = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            with path.open("rb") as file:
                first_line = file.readline()
            version = _header(path, first_line).version if first_line else FORMAT_VERSION
            if visitor and version > 1:  # the owner of a format 1 log would cut a visitor's lines away
                return
            self._own()
            if version < FORMAT_VERSION and (digit := re.search(rb'"version": ?(\d)', first_line)):
                with self._keeping_time():
                    os.pwrite(self._fd, b"%d" % FORMAT_VERSION, digit.start(1))
        except BaseException:
            os.close(self._fd)
            raise

    @property
    def size(self) -> int:
        return os.fstat(self._fd).st_size

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Nobody else appends meanwhile. The lock is on the folder, since the one on the file marks its owner."""
        folder = os.open(self._path.parent, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            yield
        finally:
            os.close(folder)

    def append(self, lines: bytes, end: int) -> None:
        """Writes all or nothing after the last whole line, which ends at `end`. Raises OSError."""
        with self._keeping_time() if self._visitor else nullcontext():
            if self.size != end:
                os.ftruncate(self._fd, end)
            try:
                written = 0
                while written < len(lines):
                    written += os.pwrite(self._fd, memoryview(lines)[written:], end + written)
            except OSError:
                os.ftruncate(self._fd, end)
                raise

    def sync(self) -> None:
        os.fsync(self._fd)

    def close(self) -> None:
        os.close(self._fd)

    @contextmanager
    def _keeping_time(self) -> Iterator[None]:
        """Sessions are listed, and continued, by when their owner last logged something."""
        before = os.fstat(self._fd)
        try:
            yield
        finally:
            os.utime(self._fd, ns=(before.st_atime_ns, before.st_mtime_ns))

    def _own(self) -> None:
        try:
            fcntl.flock(self._fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(
                f"Session {self._path.stem} is open in another process. Close it, or start a new one."
            ) from None
