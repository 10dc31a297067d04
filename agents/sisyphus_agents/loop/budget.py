"""The session's cost limit, checked before each request of any agent."""

import asyncio

from sisyphus_agents.config.schema import Limits
from sisyphus_agents.loop.agent import Outcome, Stop
from sisyphus_agents.loop.asker import Asker
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.records import MAIN
from sisyphus_agents.store.state import State


class Budget:
    def __init__(self, state: State, asker: Asker, limits: Limits, asked_for: float | None) -> None:
        self._state, self._asker = state, asker
        self._limit = self._amount = asked_for or limits.max_cost
        self._chosen = bool(asked_for) or "max_cost" in limits.model_fields_set
        self._one_question = asyncio.Lock()
        self.declined = False  # until the user's next message

    @property
    def is_spent(self) -> bool:
        return self._state.cost >= self._limit

    def blind_spot(self, model: str, local: bool) -> str | None:
        """The warning for a model with no known price. A local one is taken to be free, unless the user set a limit."""
        if local and not self._chosen:
            return None
        return (
            f"{model} has no known price, so the limit of ${self._amount:.2f} cannot hold for it. "
            f'Set input_price and output_price under [models."{model}"] in config.toml.'
        )

    async def check(self) -> None:
        async with self._one_question:
            if (spent := self._state.cost) < self._limit:
                return
            reached = f"The session has cost ${spent:.2f}, and its limit is ${self._limit:.2f}."
            if not self.declined:
                question = ev.Asked(0, MAIN, "permission", f"{reached} Spend up to ${self._amount:.2f} more?")
                answer = await self._asker.ask(question)
                if answer.granted:
                    self._limit = self._state.cost + self._amount
                    return
            self.declined = True
            raise Stop(Outcome("spent", f"{reached} Raise it with --max-cost or limits.max_cost."))
