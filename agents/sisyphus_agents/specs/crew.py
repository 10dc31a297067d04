"""Runs the spec engine's agents: each question goes to a fresh lane, whole or not at all."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from sisyphus_agents.loop.agent import Agent
from sisyphus_agents.loop.compaction import BYTES_PER_TOKEN, NO_FIT
from sisyphus_agents.orchestration.consult import NoAnswer, Question, consult
from sisyphus_agents.orchestration.forms import Form
from sisyphus_agents.orchestration.hub import Hub
from sisyphus_agents.orchestration.lanes import Assignment
from sisyphus_agents.protocol.errors import Refusal

T = TypeVar("T")
_SHARE = 0.7  # of the window that a brief may fill, which is less than what sets off compaction
_PART_BYTES = 200_000


class TooLarge(Refusal):
    """The brief does not fit the model's window."""


@dataclass(frozen=True)
class Answer(Generic[T]):
    value: T
    lane: str
    is_cut_off: bool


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

    async def ask(
        self,
        boulder: Agent,
        name: str,
        task: str,
        brief: str,
        form: Form[T],
        check: Callable[[T], Awaitable[None]] | None = None,
    ) -> Answer[T]:
        """Raise NoAnswer where the lane finished without an answer, and another Refusal where it did not finish."""
        model = self.model(name)
        too_large = TooLarge(f"too much for the window of {model}, which {name} runs on")
        if len(brief.encode(errors="replace")) > self.room(name):
            raise too_large
        job = Assignment(self._runtime.catalog.agents[name], task, brief, model=model)
        consultation = consult(self._runtime, self._lanes, Question(job, form, check), boulder)
        lane = consultation.lane
        try:
            value = await consultation.answer()
        except NoAnswer:
            if lane.state == "finished":
                raise
            if NO_FIT in lane.reason:
                raise too_large from None
            raise Refusal(f"{consultation.id} {lane.state}: {lane.reason}") from None
        # A lane that answered has a reason only where its reply was cut off.
        return Answer(value, consultation.id, is_cut_off=bool(lane.reason))
