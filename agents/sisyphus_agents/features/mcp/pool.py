"""A session's servers: starts them, and decides once which of their tools every request carries."""

import asyncio

import msgspec

from sisyphus_agents.features.mcp.definitions import Definition
from sisyphus_agents.features.mcp.finder import Finder
from sisyphus_agents.features.mcp.server import McpServer
from sisyphus_agents.features.mcp.tools import McpTool, api_name
from sisyphus_agents.loop.agent import Agent
from sisyphus_agents.orchestration.hub import Hub
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.text import printable

LISTED_BYTES = 8_000


class McpPool:
    def __init__(self, hub: Hub, definitions: list[Definition]) -> None:
        self._hub, self._runtime = hub, hub.runtime
        workspace = hub.runtime.workspace
        self.servers = [McpServer(one, workspace.shell, hub.runtime.config) for one in definitions]
        self._tools: dict[McpServer, dict[str, McpTool]] = {server: {} for server in self.servers}  # by their own names
        self._reported: set[McpServer] = set()
        for server in self.servers:
            server.on_change = self._changed

    async def settled(self) -> None:
        for server in self.servers:
            await server.settled.wait()

    def fix_list(self) -> None:
        """List the tools of each server, as far as they fit in a request, and add the finder for the rest.

        What comes or changes later is reached through the finder too, so that no agent's tool list moves.
        """
        room = LISTED_BYTES
        for server in self.servers:
            if not server.settled.is_set():
                self._report(server, "is slow to start, so work goes on without it. Its tools join once it answers.")
            tools = [tool for tool in self._tools[server].values() if tool.is_portable and not server.failure]
            size = sum(len(msgspec.json.encode(tool.schema())) for tool in tools)
            if size <= room:
                room -= size
                for tool in tools:
                    tool.listed = True
                    del self._runtime.tools[tool.name]  # into the config's order, whichever server came first
                self._runtime.add_tools(*tools)
        if usable := [server for server in self.servers if server.tools or not server.failure]:
            self._runtime.add_tools(Finder(self._hub, usable))

    def equip(self, agent: Agent) -> None:
        """An agent that names single servers or tools needs the finder to see those that are not listed."""
        tools = self._runtime.tools_of(agent.spec, as_lane=agent.is_lane)
        hidden = any(isinstance(tool, McpTool) and not tool.listed for tool in tools.values())
        if hidden and Finder.name not in tools:
            agent.spec = agent.spec.model_copy(update={"tools": (*agent.spec.tools, Finder.name)})

    async def close(self) -> None:
        await asyncio.gather(*(server.close() for server in self.servers))

    def _changed(self, server: McpServer) -> None:
        if server.failure:
            self._report(server, server.failure)
            return
        known, everything = self._tools[server], self._runtime.tools
        for name in [name for name, tool in known.items() if not tool.listed]:
            del everything[known.pop(name).name]
        for offered in server.tools:
            if offered.name not in known:
                known[offered.name] = McpTool(server, offered, api_name(server.name, offered.name, everything))
                self._runtime.add_tools(known[offered.name])

    def _report(self, server: McpServer, news: str) -> None:
        if server not in self._reported:
            self._reported.add(server)
            self._runtime.emit(ev.Notice(printable(f"The MCP server {server.name} {news}"), "warning"))
