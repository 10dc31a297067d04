"""Tools from MCP servers, which connect once the session is open."""

import asyncio
import contextlib
import importlib
from typing import TYPE_CHECKING

from sisyphus_agents.features.mcp import definitions
from sisyphus_agents.loop.agent import Agent
from sisyphus_agents.orchestration.hub import Hub
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.records import Choice
from sisyphus_agents.protocol.text import encodable, printable

if TYPE_CHECKING:
    from sisyphus_agents.features.mcp.pool import McpPool

WAIT_SECONDS = 10.0


def install(hub: Hub) -> None:
    found = definitions.load(hub.runtime.config)
    if found.servers or found.problems:
        feature, hooks = _Mcp(hub, found), hub.runtime.hooks
        hooks.background.append(feature.start)
        hub.listings["mcp"] = feature.listing
        if found.servers:
            hooks.before_step.append(feature.before_step)


class _Mcp:
    def __init__(self, hub: Hub, found: definitions.Definitions) -> None:
        self._hub, self._runtime, self._servers = hub, hub.runtime, list(found.servers.values())
        self._problems = [printable(encodable(problem)) for problem in found.problems + found.warnings]
        self._pool: McpPool | None = None
        self._starting: asyncio.Task[McpPool] | None = None
        self._waiting: asyncio.Task[McpPool] | None = None

    async def start(self) -> None:
        for problem in self._problems:
            self._runtime.emit(ev.Notice(problem, "warning"))
        if self._servers:
            self._started()

    async def before_step(self, agent: Agent) -> None:
        if agent.spec.allows("mcp__any__tool") or any(name.startswith("mcp") for name in agent.spec.tools):
            self._waiting = self._waiting or self._runtime.spawn(self._wait())
            (await asyncio.shield(self._waiting)).equip(agent)

    def listing(self) -> list[Choice]:
        states = {server.name: server.status for server in self._pool.servers} if self._pool else {}
        rows = [Choice(printable(one.name), states.get(one.name, "starting")) for one in self._servers]
        return rows + [Choice("problem", problem) for problem in self._problems]

    def _started(self) -> "asyncio.Task[McpPool]":
        self._starting = self._starting or self._runtime.spawn(self._connect())
        return self._starting

    async def _connect(self) -> "McpPool":
        await asyncio.to_thread(importlib.import_module, f"{__name__}.pool")
        from sisyphus_agents.features.mcp.pool import McpPool

        self._pool = McpPool(self._hub, self._servers)
        self._runtime.hooks.closing.append(self._pool.close)
        return self._pool

    async def _wait(self) -> "McpPool":
        deadline = asyncio.get_running_loop().time() + WAIT_SECONDS
        pool = await self._started()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout_at(deadline):
                await pool.settled()
        pool.fix_list()
        return pool
