"""Requests and their responses, over one socket."""

import asyncio
import itertools
import socket
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any, Self, TypeVar

from sisyphus_agents import __version__
from sisyphus_agents.config.options import Options
from sisyphus_agents.host import wire
from sisyphus_agents.protocol.errors import HostFault, HostGone, Refusal, SetupNeeded, UsageError

T = TypeVar("T")
_FAULTS = {"refusal": Refusal, "setup": SetupNeeded, "usage": UsageError, "internal": HostFault}
_GONE = "The session's process has ended."
Inbox = asyncio.Queue[tuple[wire.Response, bytes] | None]


class Link:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.latest = wire.Response(0)
        self._reader, self._writer = reader, writer
        self._ids = itertools.count(1)
        self._inboxes: dict[int, Inbox] = {}
        self._reading = asyncio.create_task(self._read())

    @classmethod
    async def over(cls, link: socket.socket, patience: float | None = None) -> Self:
        """Raises UsageError."""
        reader, writer = await asyncio.open_unix_connection(sock=link)
        try:
            try:
                async with asyncio.timeout(patience):
                    hello = wire.decode((await wire.read_frame(reader))[0], wire.Hello)
            except TimeoutError:
                raise UsageError("The session's process does not answer. It may have been suspended.") from None
            except (EOFError, OSError, ValueError):
                raise HostGone(_GONE) from None
            if hello.version != __version__:
                raise UsageError(
                    f"This session is running under sisyphus-tui {hello.version}, and this is {__version__}. "
                    f"It goes on unharmed. Open it once it has finished, or end it with `kill {hello.pid}`."
                )
            if hello.refusal:
                raise UsageError(hello.refusal)
        except BaseException:
            writer.close()
            raise
        return cls(reader, writer)

    @property
    def is_open(self) -> bool:
        return not self._reading.done()

    def call(self, message: object, kind: type[T], options: Options | None = None) -> asyncio.Task[T]:
        """It is sent before this returns, so calls keep their order."""
        answers = self.stream(message, kind, options)

        async def only() -> T:
            return [answer async for answer in answers][-1]

        return asyncio.create_task(only())

    def stream(self, message: object, kind: type[T], options: Options | None = None) -> AsyncIterator[T]:
        id, inbox = next(self._ids), Inbox()
        self._inboxes[id] = inbox
        if self.is_open:
            self._writer.write(wire.frame(wire.Request(id, options), message))
        else:
            inbox.put_nowait(None)
        return self._answers(id, inbox, kind)

    async def close(self) -> None:
        self._writer.close()
        self._reading.cancel()
        await asyncio.wait([self._reading])

    async def _answers(self, id: int, inbox: Inbox, kind: type[T]) -> AsyncIterator[T]:
        is_over = False
        try:
            while not is_over:
                if not (item := await inbox.get()):
                    raise HostGone(_GONE)
                response, body = item
                is_over = not response.more
                if response.fault:
                    raise _FAULTS[response.fault](wire.decode(body, str))
                yield _decoded(body, kind)
        finally:
            del self._inboxes[id]
            if not is_over and self.is_open:
                self._writer.write(wire.frame(wire.Request(0), wire.Cancel(id)))

    async def _read(self) -> None:
        try:
            with suppress(EOFError, OSError, ValueError):
                while True:
                    head, body = await wire.read_frame(self._reader)
                    self.latest = response = wire.decode(head, wire.Response)
                    if inbox := self._inboxes.get(response.id):
                        inbox.put_nowait((response, body))
        finally:
            self._writer.close()
            for inbox in self._inboxes.values():
                inbox.put_nowait(None)


def _decoded(body: bytes, kind: type[T]) -> Any:
    try:
        return None if body == b"null" else wire.decode(body, kind)
    except ValueError as error:
        raise UsageError(f"The session's process is of another build, and goes on unharmed: {error}.") from None
