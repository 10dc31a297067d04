"""Holds the session's client: reaches a host behind the first frame, folds its events and passes commands on."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Iterable
from typing import TYPE_CHECKING

from sisyphus_agents.config.options import Options
from sisyphus_agents.protocol.branch import moves_conversation
from sisyphus_agents.protocol.commands import Command, Prompt
from sisyphus_agents.protocol.events import Event, Notice
from sisyphus_agents.protocol.queries import History, Listing
from sisyphus_agents.protocol.records import Choice
from sisyphus_agents.protocol.slash import BUILT_IN
from sisyphus_tui.state import View

if TYPE_CHECKING:
    from sisyphus_agents.client.client import Client

EVERYTHING = frozenset({"session", "header", "chat", "lanes", "plan", "evidence", "git", "asks", "queue"})
Then = Callable[[], object] | None


class Connection:
    def __init__(self, changed: Callable[[Iterable[str]], None], refused: Callable[[Command, Exception], None]) -> None:
        self.view = View()
        self.session: Client | None = None
        self.waiting: list[Command] = []  # sent before a session was open
        self.slashes: list[Choice] = []  # the engine's commands
        self.users_commands: set[str] = set()
        self.embedded = True  # hosts run in this process, so no turn outlives it
        self.started: socket.socket | None = None  # a host that was started before the app
        self.has_spoken = False  # this viewer, and not only another, has sent the session a message
        self._changed, self._refused = changed, refused
        self._opened = asyncio.Event()
        self._spare: Client | None = None  # a host with no session yet
        self._starting = asyncio.Lock()
        self._sending: set[asyncio.Task[None]] = set()

    @property
    def early_prompts(self) -> list[Prompt]:
        return [command for command in self.waiting if isinstance(command, Prompt)]

    def built_in(self, name: str) -> str:
        """The name under which a built-in command is reached."""
        return BUILT_IN + name if name in self.users_commands else name

    async def host(self, options: Options) -> "Client":
        """For what needs no session."""
        from sisyphus_agents.client.client import Client

        async with self._starting:
            if self.session and self.session.is_connected:
                return self.session
            if not (self._spare and self._spare.is_connected):
                started, self.started = self.started, None
                self._spare = await Client.start(options, embedded=self.embedded, started=started)
            return self._spare

    async def open(self, options: Options) -> None:
        from sisyphus_agents.client.client import Client

        self.view = View()
        self._changed(EVERYTHING)
        if session := options.resume and await Client.attached(options, options.resume):
            await self._drop_spare()
            self._spare = session
            await session.apply_options()
        else:
            await (session := await self.host(options)).open(options)
        self.slashes, own = await asyncio.gather(session.ask(Listing("slashes")), session.ask(Listing("commands")))
        self.users_commands = {choice.name for choice in own}
        self.session, self._spare, self.has_spoken = session, None, False
        self._opened.set()
        waiting, self.waiting = self.waiting, []
        for command in waiting:
            self.send(command)
        self._changed({"header", "queue"})

    async def follow(self, warnings: Iterable[str]) -> None:
        """The app's own warnings come after the history, where they are seen. Raises HostGone."""
        session = await self.ready()
        notices = [Notice(text, "warning") for text in (*warnings, session.unapplied) if text]
        async for batch in session.events():
            last = max(event.seq for event in batch)
            if any(map(moves_conversation, batch)):
                log = [event for event in await session.ask(History()) if event.seq <= last]
                old, self.view = self.view, View.of(log)
                self.view.git, self.view.known_checks, self.view.jobs = old.git, old.known_checks, old.jobs
                self._changed(EVERYTHING)
            else:
                self.fold(batch)
            if notices and last >= session.opened_at:
                self.fold(notices)
                notices = []

    async def ready(self) -> "Client":
        while self.session is None:
            await self._opened.wait()
        return self.session

    async def close(self, *, stop: bool = True) -> None:
        """Unless it is told to `stop`, a turn goes on in its host."""
        session, self.session = self.session, None
        self._opened.clear()
        if session:
            await session.close(stop=stop)

    async def end(self, *, stop: bool = True) -> None:
        await self.close(stop=stop)
        await self._drop_spare()

    def send(self, command: Command, then: Then = None, otherwise: Then = None) -> None:
        """`then` is called once it is taken, and `otherwise` once it is refused."""

        async def hear(reply: Awaitable[object]) -> None:
            try:
                await reply
            except Exception as error:
                self._refused(command, error)
                next_step = otherwise
            else:
                next_step = then
            if next_step:
                next_step()

        if self.session is None:
            self.waiting.append(command)
            self._changed({"queue"})
            if then:
                then()
            return
        self.has_spoken |= isinstance(command, Prompt)
        self._sending.add(task := asyncio.create_task(hear(self.session.submit(command))))
        task.add_done_callback(self._sending.discard)

    def fold(self, events: Iterable[Event]) -> None:
        parts: set[str] = set()
        for event in events:
            parts |= self.view.apply(event)
        self._changed(parts)

    async def _drop_spare(self) -> None:
        spare, self._spare = self._spare, None
        if spare:
            await spare.close(stop=False)
        if self.started:
            self.started.close()
            self.started = None
