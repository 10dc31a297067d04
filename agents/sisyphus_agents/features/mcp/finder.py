"""The one small tool that stands for every MCP tool whose schema is not sent with each request."""

import asyncio
import json
import re
from typing import Any

from pydantic import Field

from sisyphus_agents.features.mcp.results import result_of
from sisyphus_agents.features.mcp.server import McpServer
from sisyphus_agents.features.mcp.tools import McpTool, full_name
from sisyphus_agents.loop import gate
from sisyphus_agents.orchestration.hub import Hub, HubTool
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.messages import ToolCall, ToolSchema
from sisyphus_agents.protocol.text import clip, headline, printable
from sisyphus_agents.tools.base import Arguments, CallContext, Result

_MATCHES = 20


class FinderArguments(Arguments):
    search: str = Field(default="", description="Words to look for")
    tool: str = Field(default="", description="Alone: shows its arguments")
    arguments: dict[str, Any] | str | None = Field(
        default=None, description="With `tool`: calls it. A JSON object, even {}"
    )
    server: str = Field(default="", description="Alone: lists its tools and resources")
    resource: str = Field(default="", description="With `server`: a URI to read")


class Finder(HubTool[FinderArguments]):
    name = "mcp_tools"
    arguments = FinderArguments
    harmless = True  # what it calls comes through the gate in its turn

    def __init__(self, hub: Hub, servers: list[McpServer]) -> None:
        super().__init__(hub)
        self._servers = servers
        names = headline(", ".join(server.name for server in servers), 400)
        self.description = f"Find, describe and call further tools of the user's MCP servers: {names}."

    def schema(self) -> ToolSchema:
        schema = super().schema()
        field = schema.parameters["properties"]["arguments"]
        # As text, because some hosts refuse or empty an object that names no properties.
        schema.parameters["properties"]["arguments"] = {"type": "string", "description": field["description"]}
        return schema

    async def run(self, args: FinderArguments, call: CallContext) -> Result:
        """Describe or call one tool, search the tools, or browse the servers, as the given arguments ask."""
        agent = self.caller(call)
        allowed = self.runtime.tools_of(agent.spec, as_lane=agent.is_lane)
        tools = {name: tool for name, tool in allowed.items() if isinstance(tool, McpTool)}
        if args.tool:
            tool = _named(tools, args.tool)
            if args.arguments is None:
                return Result(f"{tool.name}: {tool.description}\nArguments: {json.dumps(tool.schema().parameters)}")
            given = args.arguments if isinstance(args.arguments, str) else json.dumps(args.arguments)
            return await gate.invoke(self.runtime, agent, ToolCall(f"{call.id}.1", tool.name, given), within=call.id)
        if args.search:
            searched = [tool for tool in tools.values() if args.server in ("", tool.server.name)]
            return Result(_search(searched, args.search))
        return await self._browse(args, call, list(tools.values()))

    async def _browse(self, args: FinderArguments, call: CallContext, tools: list[McpTool]) -> Result:
        """List the servers, list what one offers, or read one of its resources."""
        # Resources are open to an agent that has all of a server's tools.
        spec = self.caller(call).spec
        servers = {server.name: server for server in self._servers if spec.allows(full_name(server.name, ""))}
        if not (args.server or args.resource):
            return Result(_overview(list(servers.values()), tools))
        if not (server := servers.get(args.server)):
            raise Refusal(f"Give a `server` that is open to you ({', '.join(servers) or 'none'}), or use `search`.")
        if args.resource:
            read = await server.ask(lambda client: client.read_resource(args.resource))
            return await asyncio.to_thread(result_of, read.contents, call.takes_images)
        return Result(await _offer_of(server, tools))


async def _offer_of(server: McpServer, tools: list[McpTool]) -> str:
    """Describe a server, with its tools among these and its resources."""
    lines = [f"{server.name}: {server.status}", clip(server.instructions, 4_000)]
    lines += [_line(tool) for tool in tools if tool.server is server]
    for resource in await server.resources():
        lines.append(f"Resource {resource.uri}: {headline(resource.description or resource.name)}")
    return printable("\n".join(filter(None, lines)))


def _named(tools: dict[str, McpTool], name: str) -> McpTool:
    ending = [tool for tool in tools.values() if tool.full_name == name or tool.full_name.endswith(f"__{name}")]
    if name not in tools and len(ending) != 1:
        raise Refusal(f"Give the whole name of one of your MCP tools. {_search(list(tools.values()), name)}")
    return tools.get(name) or ending[0]


def _search(tools: list[McpTool], query: str) -> str:
    words = set(re.findall(r"[^\W_]+", query.lower()))

    def score(tool: McpTool) -> int:
        return sum(3 * (word in tool.full_name[3:].lower()) + (word in tool.description.lower()) for word in words)

    if not (found := sorted(filter(score, tools), key=score, reverse=True)):
        return "No tool matches. Try other words, or give no arguments to see what there is."
    more = [f"[{len(found) - _MATCHES} more match less well.]"] if len(found) > _MATCHES else []
    return "\n".join(["Give one as `tool` to see its arguments:", *map(_line, found[:_MATCHES]), *more])


def _overview(servers: list[McpServer], tools: list[McpTool]) -> str:
    lines = [f"{server.name}: {server.status}" for server in servers]
    return "\n".join([*lines, f"Your tools: {clip(', '.join(tool.name for tool in tools), 8_000) or 'none'}"])


def _line(tool: McpTool) -> str:
    return f"{tool.name}: {headline(tool.description, 140)}"
