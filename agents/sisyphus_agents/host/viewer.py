"""One client's connection to a host."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from typing import Any, Protocol

from sisyphus_agents.config.options import Options
from sisyphus_agents.engine import folder_answers
from sisyphus_agents.engine.session import Session
from sisyphus_agents.host import wire
from sisyphus_agents.loop.runtime import explain
from sisyphus_agents.protocol.commands import Command, Interrupt
from sisyphus_agents.protocol.errors import Refusal, SetupNeeded, UsageError
from sisyphus_agents.protocol.queries import FolderQuery, Query

STALLED_SECONDS = 60.0  # without reading, after which a viewer is dropped; it can come back


class Hosting(Protocol):
    session: Session | None
    closed: asyncio.Event

    @property
    def is_closing(self) -> bool: ...

    async def open(self, options: Options, may_attach: bool) -> wire.Opened: ...

    def reconsider(self) -> None: ...

    def keep_card(self) -> None: ...


class Viewer:
    def __init__(self, host: Hosting, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._host, self._reader, self._writer = host, reader, writer
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._streams: set[int] = set()
        self.holds = False  # the host stays for it
        self.answers = False
        self.may_stall = False  # it shares our process, so dropping it would end the session

    async def serve(self) -> None:
        self._writer.write(wire.hello())
        try:
            with suppress(EOFError, OSError, ValueError):  # it has gone, or speaks another language
                while True:
                    head, body = await wire.read_frame(self._reader)
                    self._take(wire.decode(head, wire.Request), wire.decode_message(body))
        finally:
            self.answers = False
            for task in list(self._tasks.values()):
                task.cancel()
            self._writer.close()

    def hang_up(self) -> None:
        self._writer.transport.abort()

    def _take(self, request: wire.Request, message: wire.Control | Command | Query[Any]) -> None:
        """Commands are carried out at once, so that they keep their order."""
        if isinstance(message, wire.Cancel):
            if task := self._tasks.get(message.request):
                task.cancel()
        elif isinstance(message, Command):
            try:
                outcome = self._session().submit(message)
            except Exception as error:
                return self._fail(request.id, error)
            if outcome:
                return self._reply_later(request.id, lambda: outcome)
            self._host.keep_card()
            self._send(request.id, None)
        else:
            self._reply_later(request.id, lambda: self._work(request, message))
        return None

    def _reply_later(self, id: int, work: Callable[[], Awaitable[object]]) -> None:
        task = self._tasks[id] = asyncio.create_task(self._reply(id, work))
        task.add_done_callback(lambda _: self._tasks.pop(id))

    async def _reply(self, id: int, work: Callable[[], Awaitable[object]]) -> None:
        try:
            self._send(id, await work())
        except Exception as error:
            self._fail(id, error)

    async def _work(self, request: wire.Request, message: wire.Control | Query[Any]) -> object:
        host, options = self._host, request.options or Options()
        match message:
            case wire.Open():
                opened = await host.open(options, message.may_attach)
                self.answers = not (options.unattended or options.detached)
                host.reconsider()
                return opened
            case wire.Attach():
                if host.is_closing:
                    await host.closed.wait()
                    return None
                self.holds, self.answers = True, message.answers
                host.reconsider()
                return wire.Opened(self._session().id, self._session().seq)
            case wire.Follow():
                await self._follow(request.id, message.after)
                return None
            case wire.Ping():
                return None
            case wire.Leave():
                await self._leave(message.stop)
                return None
            case FolderQuery():
                return await folder_answers.answer(options, message)
            case Query():
                return await self._session().answer(message)
        raise Refusal(f"{type(message).__name__} is not known here.")

    async def _follow(self, id: int, after: int) -> None:
        self._streams.add(id)
        async with aclosing(self._session().events(after)) as batches:
            async for batch in batches:
                self._send(id, batch, more=True)
                try:
                    async with asyncio.timeout(None if self.may_stall else STALLED_SECONDS):
                        await self._writer.drain()
                except OSError:
                    return self.hang_up()
        return None

    async def _leave(self, stop: bool) -> None:
        host = self._host
        if stop and host.session and host.session.in_turn:
            host.session.submit(Interrupt(everything=True))
            with suppress(TimeoutError):  # it goes on stopping without us
                async with asyncio.timeout(10):
                    await host.session.rest()
        self.holds = self.answers = False
        host.reconsider()
        if host.is_closing:  # so that the client gets the last events, and can open the session again at once
            await host.closed.wait()
            if streams := [self._tasks[id] for id in self._streams if id in self._tasks]:
                await asyncio.wait(streams, timeout=1)

    def _session(self) -> Session:
        if not self._host.session:
            raise Refusal("No session is open.")
        return self._host.session

    def _fail(self, id: int, error: Exception) -> None:
        if isinstance(error, Refusal | UsageError):
            fault = "refusal" if isinstance(error, Refusal) else "setup" if isinstance(error, SetupNeeded) else "usage"
            return self._send(id, str(error), fault=fault)
        return self._send(id, explain(error), fault="internal")

    def _send(self, id: int, body: object, **more: Any) -> None:
        if session := self._host.session:
            more |= {"seq": session.seq, "in_turn": session.in_turn, "cost": session.cost}
        if not self._writer.is_closing():
            self._writer.write(wire.frame(wire.Response(id, **more), body))
