"""Keeps one session open for as long as it works or somebody looks at it."""

import asyncio
import socket
from contextlib import suppress
from pathlib import Path

from sisyphus_agents.config import debug_log, sockets
from sisyphus_agents.config.options import Options
from sisyphus_agents.config.places import Places
from sisyphus_agents.engine import cards, opening
from sisyphus_agents.engine.session import Session
from sisyphus_agents.host import peers, wire
from sisyphus_agents.host.viewer import Viewer
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import Refusal, UsageError

_CHANGES_CARD = (
    ev.TurnStarted,
    ev.TurnEnded,
    ev.Asked,
    ev.Answered,
    ev.PlanChanged,
    ev.FilesChanged,
    ev.Replied,
    ev.MessageQueued,
)


class Host:
    def __init__(self, *, embedded: bool) -> None:
        """An `embedded` host runs in its first client's process, and ends with that client."""
        self.session: Session | None = None
        self.closed = asyncio.Event()
        self._embedded = embedded
        self._first: Viewer | None = None
        self._viewers: dict[Viewer, asyncio.Task[None] | None] = {}
        self._server: asyncio.Server | None = None
        self._socket: Path | None = None
        self._opening = asyncio.Lock()
        self._watching: asyncio.Task[None] | None = None
        self._closing: asyncio.Task[None] | None = None

    async def run(self, link: socket.socket) -> None:
        """Serves the client that started it, and returns when all is over."""
        first = self._first = Viewer(self, *await asyncio.open_unix_connection(sock=link))
        first.holds, first.may_stall = True, self._embedded
        await self._serve(first)
        await self.closed.wait()
        others = [task for viewer, task in self._viewers.items() if task]
        if others:  # time to send them the last events
            await asyncio.wait(others, timeout=1)
        for viewer in list(self._viewers):
            viewer.hang_up()

    async def open(self, options: Options, may_attach: bool) -> wire.Opened:
        async with self._opening:
            if self.session or self._closing:
                raise Refusal("This host has a session already.")
            if may_attach and (options.resume or options.latest):
                places = Places.find(options.cwd, options.home)
                id = (await asyncio.to_thread(opening.log_path, places, options)).stem
                if sockets.is_listening(sockets.socket_path(places, id)):
                    return wire.Opened(id, elsewhere=True)
            if not self._embedded:
                debug_log.start(options.debug)
            session = self.session = await Session.open(options)
            self._watching = asyncio.create_task(self._watch(session))
            try:
                listener = sockets.listen(path := sockets.socket_path(session.config.places, session.id))
            except OSError as error:
                if not self._embedded:
                    session.warn(f"This session cannot be attached to later: {error}.")
            else:
                self._socket, self._server = path, await asyncio.start_unix_server(self._accept, sock=listener)
            return wire.Opened(session.id, session.opened_at)

    @property
    def is_closing(self) -> bool:
        return self._closing is not None

    def reconsider(self) -> None:
        """Due whenever a viewer comes or goes, or a turn ends."""
        if session := self.session:
            session.set_attended(any(viewer.answers for viewer in self._viewers))
        if self._embedded:
            is_needed = bool(self._first and self._first.holds)
        else:
            is_needed = any(viewer.holds for viewer in self._viewers) or bool(session and session.in_turn)
        if not is_needed:
            self.close()

    def close(self) -> None:
        self._closing = self._closing or asyncio.create_task(self._close())

    def keep_card(self, is_open: bool = True) -> None:
        if session := self.session:
            with suppress(OSError, UsageError):  # there is no log before the first message
                cards.keep(session.config.places, session.log, session.card(is_open), session.log.stat().st_size)

    async def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if objection := peers.objection(writer.get_extra_info("socket")):
            writer.write(wire.hello(objection))
            writer.close()
        else:
            await self._serve(Viewer(self, reader, writer))

    async def _serve(self, viewer: Viewer) -> None:
        self._viewers[viewer] = None if viewer is self._first else asyncio.current_task()
        try:
            await viewer.serve()
        finally:
            viewer.holds = False
            del self._viewers[viewer]
            self.reconsider()

    async def _watch(self, session: Session) -> None:
        async for batch in session.events(session.seq):
            if any(isinstance(event, _CHANGES_CARD) for event in batch):
                self.keep_card()
                self.reconsider()

    async def _close(self) -> None:
        try:
            async with self._opening:
                if self.session:
                    # The socket goes while the log is still ours, or it could be the next host's.
                    await self.session.close(last=self._stop_listening)
                    if self._watching:
                        await asyncio.wait([self._watching])
                    self.keep_card(is_open=False)
        finally:
            self.closed.set()

    def _stop_listening(self) -> None:
        if self._server and self._socket:
            self._server.close()
            with suppress(OSError):  # a stale one is harmless
                self._socket.unlink()
