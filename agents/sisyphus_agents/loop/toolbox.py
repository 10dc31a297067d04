"""The tools that one agent can call: the session's that its file allows, and any that it alone was handed."""

from dataclasses import dataclass, field
from typing import Any

from sisyphus_agents.loop.agent import Agent
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.tools.base import Tool


@dataclass(eq=False)
class LaneAgent(Agent):
    """An agent in a lane. The code that started it may hand it tools of its own."""

    own_tools: dict[str, Tool[Any]] = field(default_factory=dict)


def tools_at_hand(runtime: Runtime, agent: Agent) -> dict[str, Tool[Any]]:
    """Return the tools that the agent sees and may call, by name."""
    shared = runtime.tools_of(agent.spec, as_lane=agent.is_lane)
    return shared | agent.own_tools if isinstance(agent, LaneAgent) else shared
