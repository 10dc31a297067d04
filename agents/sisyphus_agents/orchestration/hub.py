"""The parts of a running session, as a feature sees them."""

from collections.abc import Callable, Sequence

from sisyphus_agents.loop.agent import Agent
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.orchestration.evidence import EvidenceGate
from sisyphus_agents.orchestration.lanes import Lanes
from sisyphus_agents.orchestration.plans import Plans
from sisyphus_agents.orchestration.rounds import Rounds
from sisyphus_agents.orchestration.steps import Steps
from sisyphus_agents.orchestration.turns import Turns
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.records import Choice
from sisyphus_agents.tools.base import A, CallContext, Tool
from sisyphus_agents.tools.effects import Effect


class SlashCommand(Data, frozen=True):
    """A `/name argument` that the engine runs, so that every front end has it."""

    description: str
    run: Callable[[str], None]  # may raise Refusal


class Hub:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.lanes = Lanes(runtime)
        self.rounds = Rounds(runtime)
        self.evidence = EvidenceGate(runtime, self.lanes)
        self.rounds.sources.append(self.evidence.nudge)
        self.plans = Plans(runtime, self.lanes)
        self.steps = Steps(runtime, self.plans, self.evidence, self.rounds)
        self.turns = Turns(runtime, self.lanes, self.plans, self.evidence, self.rounds)
        self.slashes: dict[str, SlashCommand] = {}
        self.listings: dict[str, Callable[[], list[Choice]]] = {}


class HubTool(Tool[A]):
    """A tool that acts on the session. Unless it says otherwise, it has no effect on the workspace."""

    def __init__(self, hub: Hub) -> None:
        self.hub, self.runtime = hub, hub.runtime

    def effects(self, args: A, call: CallContext) -> Sequence[Effect]:
        return ()

    def caller(self, call: CallContext) -> Agent:
        return self.runtime.agents[call.agent]
