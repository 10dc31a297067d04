"""A session that runs one spec. It is apart from `specs`, so that validating one does not load the whole engine."""

from sisyphus_agents.engine.session import Session
from sisyphus_agents.specs.job import Order
from sisyphus_agents.specs.thanatos import Thanatos


class SpecSession(Session):
    async def start(self, order: Order) -> Thanatos:
        """Opens the run's turn. Raises UsageError, before any request."""
        run = await Thanatos.admit(self._hub, order)
        self._hub.turns.perform(f"run {order.spec}", run.run)
        return run
