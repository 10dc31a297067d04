"""Holds the open session: loads the engine behind the first frame, folds its events and passes commands on."""

import asyncio
import importlib
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from sisyphus_agents.config.options import Options
from sisyphus_agents.protocol.branch import moves_conversation
from sisyphus_agents.protocol.commands import Command, Prompt
from sisyphus_agents.protocol.events import Event, Notice
from sisyphus_tui.state import View

if TYPE_CHECKING:
    from sisyphus_agents.engine.session import Session

EVERYTHING = frozenset({"session", "header", "chat", "lanes", "plan", "evidence", "git", "asks", "queue"})


class Connection:
    def __init__(self, changed: Callable[[Iterable[str]], None], refused: Callable[[Command, Exception], None]) -> None:
        self.view = View()
        self.session: Session | None = None
        self.waiting: list[Command] = []  # sent before a session was open
        self._changed, self._refused = changed, refused
        self._opened = asyncio.Event()

    @property
    def early_prompts(self) -> list[Prompt]:
        return [command for command in self.waiting if isinstance(command, Prompt)]

    async def open(self, options: Options) -> None:
        self.view = View()
        self._changed(EVERYTHING)
        await asyncio.to_thread(importlib.import_module, "sisyphus_agents.engine.session")
        from sisyphus_agents.engine.session import Session

        self.session = await Session.open(options)
        self._opened.set()
        waiting, self.waiting = self.waiting, []
        for command in waiting:
            self.send(command)
        self._changed({"header", "queue"})

    async def follow(self, warnings: Iterable[str]) -> None:
        """The app's own warnings come after the history, where they are seen."""
        session, notices = await self.ready(), [Notice(text, "warning") for text in warnings]
        async for batch in session.events():
            if any(map(moves_conversation, batch)):
                last = max(event.seq for event in batch)
                log = [event for event in await session.history() if event.seq <= last]
                git, self.view = self.view.git, View.of(log)
                self.view.git = git
                self._changed(EVERYTHING)
            else:
                self.fold(batch)
            if notices and any(event.seq > session.opened_at for event in batch):
                self.fold(notices)
                notices = []

    async def ready(self) -> "Session":
        while self.session is None:
            await self._opened.wait()
        return self.session

    async def close(self) -> None:
        session, self.session = self.session, None
        self._opened.clear()
        if session:
            await session.close()

    def send(self, command: Command) -> bool:
        """Whether it was taken."""
        if self.session is None:
            self.waiting.append(command)
            self._changed({"queue"})
            return True
        try:
            self.session.submit(command)
        except Exception as error:
            self._refused(command, error)
            return False
        return True

    def fold(self, events: Iterable[Event]) -> None:
        parts: set[str] = set()
        for event in events:
            parts |= self.view.apply(event)
        self._changed(parts)
