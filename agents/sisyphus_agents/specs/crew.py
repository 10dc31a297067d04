"""Runs the spec engine's agents: each question goes to a fresh lane, whole or not at all."""

from sisyphus_agents.loop.agent import Agent
from sisyphus_agents.loop.compaction import BYTES_PER_TOKEN, NO_FIT
from sisyphus_agents.orchestration.hub import Hub
from sisyphus_agents.orchestration.lanes import Assignment
from sisyphus_agents.protocol.errors import Refusal

_SHARE = 0.7  # of the window that a brief may fill, which is less than what sets off compaction
_PART_BYTES = 200_000


class TooLarge(Refusal):
    """The brief does not fit the model's window."""


class Crew:
    def __init__(self, hub: Hub) -> None:
        self._lanes, self._runtime = hub.lanes, hub.runtime

    def model(self, name: str) -> str:
        runtime = self._runtime
        return runtime.route(name).model or runtime.catalog.agents[name].model or runtime.top.current_model

    def room(self, name: str) -> int:
        """The bytes of brief that an agent can be given."""
        return int(self._runtime.window(self.model(name)) * BYTES_PER_TOKEN * _SHARE)

    def part_size(self) -> int:
        """A byte for each token of the window, since tables of figures take far more tokens than prose."""
        return min(_PART_BYTES, self._runtime.window(self.model("extractor")))

    async def ask(self, boulder: Agent, name: str, task: str, brief: str) -> str:
        """Gives the id of the lane, which has finished. Raises Refusal where it did not."""
        runtime, model = self._runtime, self.model(name)
        too_large = TooLarge(f"too much for the window of {model}, which {name} runs on")
        if len(brief.encode(errors="replace")) > self.room(name):
            raise too_large
        id = self._lanes.start(boulder, Assignment(runtime.catalog.agents[name], task, brief, model=model))
        await self._lanes.wait(boulder, id, cancel_with_waiter=True)
        if (lane := runtime.state.lanes[id]).state != "finished":
            raise too_large if NO_FIT in lane.reason else Refusal(f"{id} {lane.state}: {lane.reason}")
        return id
