"""A session as its host sees it: commands and queries go in, events come out."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Awaitable, Callable
from typing import Self, cast

from sisyphus_agents.config.layers import Config
from sisyphus_agents.config.options import Options
from sisyphus_agents.engine import answers, cards, opening
from sisyphus_agents.engine.controls import Controls
from sisyphus_agents.engine.monitor import Monitor
from sisyphus_agents.loop.prefix import prepare_schemas
from sisyphus_agents.orchestration.hub import Hub
from sisyphus_agents.protocol.board import Card
from sisyphus_agents.protocol.commands import Command
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.events import Event
from sisyphus_agents.protocol.queries import Query, T
from sisyphus_agents.protocol.records import Choice
from sisyphus_agents.store.journal import StorageError

_GRACE = 5  # seconds for cancelled work to clean up


class Session:
    def __init__(self, hub: Hub) -> None:
        self._hub, self._runtime = hub, hub.runtime
        self._monitor = Monitor(hub)
        self._controls = Controls(hub, self._monitor)
        self._closing: asyncio.Task[None] | None = None
        self.log = hub.runtime.journal.path
        self.id = self.log.stem
        self.opened_at = hub.runtime.journal.seq  # the last event from before this opening
        self.config: Config = hub.runtime.config

    @classmethod
    async def open(cls, options: Options) -> Self:
        """Raises UsageError."""
        session = cls(await asyncio.to_thread(opening.assemble, options))
        runtime = session._runtime
        try:
            if not options.lands:
                await runtime.models.check(runtime.top.model)
                # The SDK, the prices and the tools' schemas load while the user types.
                runtime.spawn(runtime.models.prepare(runtime.top.model))
                runtime.spawn(prepare_schemas(runtime, runtime.top))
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

    def submit(self, command: Command) -> Awaitable[None] | None:
        """Returns at once; what follows comes as events. Raises Refusal, with a message for the user.

        A ReviewCommand gives its outcome to wait for.
        """
        return self._controls.handle(command)

    def events(self, after: int = 0) -> AsyncGenerator[list[Event], None]:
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

    async def answer(self, query: Query[T]) -> T:
        """Raises Refusal or UsageError."""
        return cast(T, await answers.answer(self._hub, query))

    def listing(self, kind: str) -> list[Choice]:
        return answers.listing(self._hub, kind)

    def card(self, is_open: bool = True) -> Card:
        return cards.card_of(self.log, self._runtime.state, is_open)

    def set_attended(self, attended: bool) -> None:
        """Whether someone is watching who can answer. With nobody, a script's session denies, and any other waits."""
        self._runtime.asker.set_attended(attended)

    def warn(self, text: str) -> None:
        self._runtime.warn_once(text)

    async def close(self, last: Callable[[], object] = lambda: None) -> None:
        """`last` is called just before the log is let go."""
        self._closing = self._closing or asyncio.create_task(self._close(last))
        await asyncio.shield(self._closing)

    async def _close(self, last: Callable[[], object]) -> None:
        runtime = self._runtime
        try:
            self._hub.turns.interrupt(everything=True)
            with contextlib.suppress(TimeoutError):  # what is left is closed as interrupted on resume
                async with asyncio.timeout(_GRACE):
                    await self.rest()
            for task in runtime.tasks:
                task.cancel()
            if runtime.tasks:
                await asyncio.wait(runtime.tasks, timeout=_GRACE)
            # Features go first, since one may need the shell to close.
            for closers in (runtime.hooks.closing, [runtime.workspace.shell.close, runtime.models.close]):
                await asyncio.gather(*(close() for close in closers), return_exceptions=True)
            await runtime.workspace.ledger.end()
            await asyncio.to_thread(opening.leave_unused_worktree, self.config.places, runtime.options, self.log)
        finally:
            last()
            runtime.journal.close()
