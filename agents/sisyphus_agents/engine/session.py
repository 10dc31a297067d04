"""A session as a front end sees it: commands go in, events come out."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import Self

from sisyphus_agents.changes import undo
from sisyphus_agents.config.layers import Config
from sisyphus_agents.config.options import Options
from sisyphus_agents.engine import opening
from sisyphus_agents.engine.controls import Controls
from sisyphus_agents.engine.monitor import Monitor
from sisyphus_agents.orchestration.hub import Hub
from sisyphus_agents.protocol.commands import Command, Rewind, Undo
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.events import Event
from sisyphus_agents.protocol.records import Choice, Restoration
from sisyphus_agents.store.journal import StorageError
from sisyphus_agents.workspace import git_status

_GRACE = 5  # seconds for cancelled work to clean up


class Session:
    def __init__(self, hub: Hub) -> None:
        self._hub, self._runtime = hub, hub.runtime
        self._monitor = Monitor(hub)
        self._controls = Controls(hub, self._monitor)
        self._closing: asyncio.Task[None] | None = None
        self.id = hub.runtime.journal.path.stem
        self.opened_at = hub.runtime.journal.seq  # the last event from before this opening
        self.config: Config = hub.runtime.config

    @classmethod
    async def open(cls, options: Options) -> Self:
        """Raises UsageError."""
        session = cls(await asyncio.to_thread(opening.assemble, options))
        runtime = session._runtime
        try:
            await runtime.models.check(runtime.top.model)
            # The SDK loads while the user types.
            runtime.spawn(runtime.models.prepare(runtime.top.model))
            opening.begin(session._hub, await runtime.workspace.shell.sandbox())
        except BaseException as error:
            await session.close()
            if isinstance(error, StorageError):
                raise UsageError(str(error)) from None
            raise
        session._monitor.start()
        for work in runtime.hooks.background:
            runtime.spawn(work())
        return session

    def submit(self, command: Command) -> None:
        """Returns at once; what follows comes as events. Raises Refusal, with a message for the user."""
        self._controls.handle(command)

    def events(self, after: int = 0) -> AsyncIterator[list[Event]]:
        """The log after a sequence number and then live events, in batches, until the session closes."""
        return self._runtime.journal.follow(after)

    @property
    def seq(self) -> int:
        return self._runtime.journal.seq

    @property
    def cost(self) -> float | None:
        """USD so far, lanes included; None where a price is unknown."""
        return None if self._runtime.state.unpriced else round(self._runtime.state.cost, 6)

    @property
    def in_turn(self) -> bool:
        return self._runtime.state.in_turn

    async def rest(self) -> None:
        """Returns when no turn is running."""
        await self._runtime.journal.until(lambda: not self.in_turn)

    def commands(self) -> list[Choice]:
        return [Choice(name, slash.description) for name, slash in self._hub.slashes.items()]

    def presets(self) -> list[Choice]:
        return self._runtime.catalog.presets()

    def agents(self) -> list[Choice]:
        """Each agent, with the model that it is pinned to."""
        specs = self._runtime.catalog.agents.values()
        return [Choice(spec.name, self._runtime.route(spec.name).model or spec.model or "") for spec in specs]

    def models(self) -> list[Choice]:
        """Those that the config names come first, then each provider's suggestions."""
        settings = self.config.settings
        routes = [*self._runtime.routes.values(), *settings.categories.values()]
        named = [self._runtime.top.model, settings.model, *settings.models, *settings.delegation.models]
        named += [model for route in routes for model in (route.model, *route.fallback)]
        named += [f"{name}/{model}" for name, provider in settings.providers.items() for model in provider.models]
        titles = {name: provider.title for name, provider in settings.providers.items()}
        return [Choice(model, titles.get(model.partition("/")[0], "")) for model in dict.fromkeys(named) if model]

    def listing(self, kind: str) -> list[Choice]:
        return self._hub.listings.get(kind, list)()

    async def diff(self, path: str = "", turn: bool = False) -> str:
        """Of what agents changed in the turn, or else against HEAD."""
        if turn:
            return await self._runtime.workspace.ledger.diff(path)
        return await git_status.diff(self.config.places, path)

    async def files(self) -> list[str]:
        return await git_status.files(self.config.places)

    async def history(self, after: int = 0, limit: int | None = None) -> list[Event]:
        """Logged events, with no wait for new ones."""
        return await asyncio.to_thread(self._runtime.journal.read, after, limit)

    async def preview(self, request: Undo | Rewind) -> Restoration:
        """What submitting it would do. Raises UsageError."""
        return await asyncio.to_thread(undo.restore, self.config.places, request, self._runtime.journal, apply=False)

    async def close(self) -> None:
        self._closing = self._closing or asyncio.create_task(self._close())
        await asyncio.shield(self._closing)

    async def _close(self) -> None:
        runtime = self._runtime
        try:
            self._hub.turns.interrupt(everything=True)
            with contextlib.suppress(TimeoutError):  # what is left is closed as interrupted on resume
                await asyncio.wait_for(self.rest(), _GRACE)
            for task in runtime.tasks:
                task.cancel()
            if runtime.tasks:
                await asyncio.wait(runtime.tasks, timeout=_GRACE)
            # Features go first, since one may need the shell to close.
            for closers in (runtime.hooks.closing, [runtime.workspace.shell.close, runtime.models.close]):
                await asyncio.gather(*(close() for close in closers), return_exceptions=True)
            await runtime.workspace.ledger.end()
        finally:
            runtime.journal.close()
