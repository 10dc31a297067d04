"""The one queue of what waits for the user: an Asked event, answered by a command."""

import asyncio
from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.commands import Answer
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.store.journal import Journal

Moot = Callable[[], Awaitable[bool]]


class Asker:
    def __init__(self, journal: Journal, unattended: bool) -> None:
        self._journal, self._for_a_script = journal, unattended
        self.is_attended = not unattended
        self._waiting: dict[int, tuple[asyncio.Future[ev.Answered], Moot | None]] = {}

    @property
    def nobody_answers(self) -> bool:
        return self._for_a_script and not self.is_attended

    def set_attended(self, attended: bool) -> None:
        self.is_attended = attended
        for id in list(self._waiting) if self.nobody_answers else ():
            self._settle(ev.Answered(id, "absent"))
        self._journal.wake()

    async def ask(self, asked: ev.Asked, moot: Moot | None = None) -> ev.Answered:
        """Gives the question its id. `moot` tells whether a later decision of the user has made it needless."""
        id = self._journal.state.last_id + 1
        answered: asyncio.Future[ev.Answered] = asyncio.get_running_loop().create_future()
        self._waiting[id] = answered, moot
        self._journal.emit(replace(asked, id=id))
        if self.nobody_answers:
            self._settle(ev.Answered(id, "absent"))
        self._show_lane(asked.agent)
        try:
            return await answered
        finally:
            self._settle(ev.Answered(id, "void"))
            self._show_lane(asked.agent)

    def answer(self, command: Answer) -> None:
        if command.id not in self._waiting:
            raise Refusal("That is no longer waiting for an answer.")
        self._settle(ev.Answered(command.id, command.choice, command.text))

    async def reconsider(self) -> None:
        for id, (_, moot) in list(self._waiting.items()):
            if moot and await moot():
                self._settle(ev.Answered(id, "void"))

    def _settle(self, answer: ev.Answered) -> None:
        if waiting := self._waiting.pop(answer.id, None):
            self._journal.emit(answer)
            if not waiting[0].done():
                waiting[0].set_result(answer)

    def _show_lane(self, agent: str) -> None:
        state = self._journal.state
        if (lane := state.lanes.get(agent)) and lane.live:
            waits = any(asked.agent == agent for asked in state.asks.values())
            if waits != (lane.state == "waiting"):
                self._journal.emit(ev.LaneChanged(agent, "waiting" if waits else "running"))
