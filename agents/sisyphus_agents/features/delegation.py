"""Lanes as tools."""

from sisyphus_agents.orchestration import lane_tools as tools
from sisyphus_agents.orchestration.hub import Hub


def install(hub: Hub) -> None:
    kinds = (
        tools.Subagent,
        tools.Wait,
        tools.SendMessage,
        tools.CancelAgent,
        tools.ListAgents,
        tools.LaneReport,
        tools.ListSubagentModels,
    )
    hub.runtime.add_tools(*(kind(hub) for kind in kinds))
