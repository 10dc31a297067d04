"""Carries ACP's messages over a guest's standard input and output, and notices what else comes out."""

import asyncio
import json
import os
import time
from contextlib import suppress
from typing import IO, Any, Self

Json = dict[str, Any]
LONGEST_LINE = 32_000_000  # bytes, which leaves room for an image
_STRAY_CHARACTERS = 2000
_MOST_STRAY_LINES = 200  # in a row; some programs print a banner or a log line


class Pipes:
    """A transport for the ACP library. The library's own has no bound on a line, and does not tell of garbage."""

    def __init__(
        self, reader: asyncio.StreamReader, reading: asyncio.ReadTransport, writing: asyncio.WriteTransport
    ) -> None:
        self._reader = reader
        self._reading = reading
        self._writing = writing
        self.active_at = time.monotonic()  # when a message last went either way
        self.heard_at = 0.0  # when one last came from the guest
        self.stray_line = ""  # the first that was no message, since the last one that was
        self.is_garbled = False  # so much so that reading has stopped
        self.last_result: object = None  # as it came, with the fields that the library drops

    @classmethod
    async def open(cls) -> tuple[Self, IO[bytes], IO[bytes]]:
        """Return our end, and the standard input and output for the program. The caller closes those two."""
        loop = asyncio.get_running_loop()
        their_input, our_output = _pipe()
        our_input, their_output = _pipe()
        reader = asyncio.StreamReader(limit=LONGEST_LINE)
        reading, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), our_input)
        writing, _ = await loop.connect_write_pipe(asyncio.Protocol, our_output)
        return cls(reader, reading, writing), their_input, their_output

    async def send(self, message: Json) -> None:
        """Queue a message. A program that does not read it is found out by its silence."""
        if self._writing.is_closing():
            raise ConnectionError("The guest has closed its input.")
        self.active_at = time.monotonic()
        self._writing.write(json.dumps(message).encode() + b"\n")

    async def receive(self) -> Json | None:
        """Return the next message, or None when no more can come."""
        await asyncio.sleep(0)  # a guest that floods us must not hold up the session
        stray_lines = 0
        while stray_lines < _MOST_STRAY_LINES:
            try:
                line = await self._reader.readline()
            except ValueError:
                self.stray_line = f"a line of more than {LONGEST_LINE:,} bytes"
                break
            if not line:
                return None
            text = line.decode("utf-8-sig", errors="replace").strip()
            if message := _message_in(text):
                return self._accepted(message)
            self.stray_line = self.stray_line or text[:_STRAY_CHARACTERS]
            stray_lines += 1
        self.is_garbled = True
        return None

    async def close(self) -> None:
        self._reading.close()
        if not self._writing.is_closing():
            self._writing.abort()

    def _accepted(self, message: Json) -> Json:
        self.active_at = self.heard_at = time.monotonic()
        self.stray_line = ""
        self.last_result = message.get("result", self.last_result)
        # Claude's adapter sends a null where the host counts no cached tokens. The cost beside it still holds.
        with suppress(KeyError, TypeError):
            update = message["params"]["update"]
            update["used"] = update["used"] or 0
        return message


def _pipe() -> tuple[IO[bytes], IO[bytes]]:
    reading, writing = os.pipe()
    return os.fdopen(reading, "rb", buffering=0), os.fdopen(writing, "wb", buffering=0)


def _message_in(text: str) -> Json | None:
    try:
        message = json.loads(text)
    except (ValueError, RecursionError):
        return None
    if not isinstance(message, dict) or not isinstance(message.get("error", {}), dict):
        return None
    is_answer = "id" in message and ("result" in message or "error" in message)
    return message if is_answer or isinstance(message.get("method"), str) else None
