"""What every part of the screen works with: the view, the session, the settings and ways to reach the user."""

import logging
import time
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, TypeVar

from textual.app import App
from textual.binding import Binding
from textual.notifications import SeverityLevel
from textual.screen import Screen

from sisyphus_agents.config.options import Options
from sisyphus_agents.config.sources import DEFAULT_PRESET, Sources
from sisyphus_agents.protocol.commands import Command, Prompt, RunShell
from sisyphus_agents.protocol.errors import HostFault, Refusal, UsageError
from sisyphus_agents.protocol.queries import FolderQuery, Query
from sisyphus_agents.protocol.records import MAIN
from sisyphus_agents.protocol.text import clip
from sisyphus_tui.app.connection import Connection, Then
from sisyphus_tui.app.drawing.spans import safe
from sisyphus_tui.app.frames import Frames
from sisyphus_tui.app.themes import load_themes
from sisyphus_tui.state import View

Chosen = TypeVar("Chosen")


class AppContext:
    def __init__(self, app: App[Any], options: Options, config: Sources, demo: bool) -> None:
        self.app, self.options, self.config, self.demo = app, options, config, demo
        self.themes = load_themes(config.places.config / "themes")
        self.frames = Frames(lambda: self.busy() or bool(self.view.running_jobs))
        self.connection = Connection(self._changed, self._refused)
        self.clock: Callable[[], float] = time.time
        self.grouped_keys: Callable[[], dict[str, dict[str, Binding]]] = (
            dict  # set by the app, which knows every widget
        )
        self.has_only_board = False  # no session has been asked for, so closing the board quits
        self.fault = ""  # why no session opened, to be said again once the screen is gone
        self.returned: list[str] = []  # refused messages, on their way back to the prompt
        self.refused_commit = ""  # its message, for the next try
        self.streamed: Callable[[], None] | None = None  # the chat keeps its own, quicker frames

    @property
    def view(self) -> View:
        return self.connection.view

    def preset(self, options: Options) -> str:
        """That of a new session."""
        return options.preset or self.config.get("preset", default=DEFAULT_PRESET)

    def send(self, command: Command, then: Then = None, otherwise: Then = None) -> None:
        self.connection.send(command, then, otherwise)

    async def perform(self, command: Command) -> None:
        """For one whose outcome the caller waits for. Raises Refusal or UsageError."""
        await (await self.connection.ready()).submit(command)

    async def query(self, query: Query[Chosen]) -> Chosen:
        """Raises Refusal or UsageError."""
        needs_session = not isinstance(query, FolderQuery)
        client = await (self.connection.ready() if needs_session else self.connection.host(self.options))
        return await client.ask(query, self.options)

    def tell(self, text: str, severity: SeverityLevel = "information") -> None:
        seconds = 3 + len(text) / 25 if severity == "information" else 5 + len(text) / 15
        self.app.notify(safe(clip(text, 800)), severity=severity, timeout=min(seconds, 20), markup=False)

    def report(self, error: Exception) -> None:
        """As a toast, since not even a bug in one command may end the turn beside it."""
        if isinstance(error, UsageError | Refusal):
            self.tell(str(error), "warning")
        else:
            logging.getLogger(__name__).error("a command failed", exc_info=error)
            kind = "" if isinstance(error, HostFault) else f"{type(error).__name__}: "
            self.tell(f"That did not work. {kind}{error}", "error")

    def start(self, work: Callable[[], Awaitable[object]], group: str = "commands") -> None:
        """Runs beside the screen. A fault that is meant for the user becomes a toast."""

        async def guarded() -> None:
            try:
                await work()
            except Exception as error:
                if group != "commands" and not isinstance(error, UsageError | Refusal):
                    raise
                self.report(error)

        self.app.run_worker(guarded(), group=group, exclusive=group != "commands")

    async def choose(self, dialog: Screen[Chosen | None]) -> Chosen | None:
        """For work that was `start`ed."""
        return await self.app.push_screen_wait(dialog)

    async def ask(self, dialog: Screen[Chosen | None], then: Callable[[Chosen], object]) -> None:
        """For a key's action: it returns once the dialog is there to take the next key."""

        def closed(result: Chosen | None) -> None:
            if result is not None:
                then(result)

        await self.app.push_screen(dialog, closed)

    def busy(self) -> bool:
        lanes = self.view.lanes.values()
        return self.view.activity.kind in ("working", "retrying") or any(lane.state == "running" for lane in lanes)

    def is_live(self) -> bool:
        """Whether anything runs, if only in the background."""
        return self.view.running or self.busy() or bool(self.view.running_jobs)

    def _changed(self, parts: Iterable[str]) -> None:
        parts = set(parts)
        if "chat" in parts and self.streamed:
            self.streamed()
        if parts:
            self.frames.mark(parts)

    def _refused(self, command: Command, error: Exception) -> None:
        self.report(error)
        self.give_back(command)

    def give_back(self, command: Command) -> None:
        """Puts what the user typed back into the prompt."""
        if isinstance(command, Prompt):
            self.returned.append(command.text if command.agent == MAIN else f"@{command.agent} {command.text}")
        elif isinstance(command, RunShell):
            self.returned.append(f"!{command.command}")
        self.frames.mark({"queue"})
