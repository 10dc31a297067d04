"""Keeps the turn's changes, the git state and the evidence's freshness up to date."""

import asyncio
import time

from sisyphus_agents.orchestration.hub import Hub
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.proof import GREEN
from sisyphus_agents.protocol.records import GitStatus, Status
from sisyphus_agents.workspace import git_status, watch

_PAUSE = 0.1  # seconds between looks, while files keep changing


class Monitor:
    def __init__(self, hub: Hub) -> None:
        self._hub, self._runtime = hub, hub.runtime
        self._moved = asyncio.Event()
        self._git: GitStatus | None = None

    def start(self) -> None:
        runtime = self._runtime
        runtime.workspace.ledger.on_change = self.poke
        self._hub.turns.at_end.append(self._turn_ends)
        runtime.spawn(self._follow())
        if runtime.options.watch:
            runtime.spawn(self._watch())
            self.poke()

    def poke(self) -> None:
        self._moved.set()

    async def _watch(self) -> None:
        async for _ in watch.changes(self._runtime.config.places):
            self.poke()

    async def _follow(self) -> None:
        runtime = self._runtime
        while await self._moved.wait():
            self._moved.clear()
            began = time.monotonic()
            await asyncio.wait([runtime.spawn(self._look())])  # spawned, so that one failure does not end the watch
            await asyncio.sleep(_PAUSE + 4 * (time.monotonic() - began))  # so looking takes a fifth of the time at most

    async def _look(self) -> None:
        runtime = self._runtime
        if runtime.state.in_turn:
            await self._publish_changes()
        if runtime.options.watch:
            if (status := await git_status.status(runtime.config.places)) != self._git:
                self._git = status
                runtime.emit(ev.GitChanged(status))
            await self._hub.evidence.refresh()

    async def _turn_ends(self, status: Status) -> None:
        await self._publish_changes()
        if status not in GREEN:
            await self._hub.evidence.refresh()

    async def _publish_changes(self) -> None:
        if (changes := await self._runtime.workspace.ledger.changes()) != self._runtime.state.changes:
            self._runtime.journal.show(ev.FilesChanged(changes))
