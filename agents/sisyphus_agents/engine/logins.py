"""Logs in to and out of a remote MCP server, by its name."""

from collections.abc import Awaitable, Callable

from sisyphus_agents.config.layers import Config
from sisyphus_agents.features.mcp import definitions, logins
from sisyphus_agents.protocol.errors import UsageError


async def log_in(config: Config, name: str, show: Callable[[str], Awaitable[None]]) -> None:
    await logins.log_in(config.places, _remote(config, name), show)


async def log_out(config: Config, name: str) -> bool:
    return await logins.log_out(config.places, _remote(config, name))


def _remote(config: Config, name: str) -> definitions.Definition:
    remote = {one.name: one for one in definitions.load(config).servers.values() if one.table.url}
    if name not in remote:
        known = f"Use one of {', '.join(remote)}." if remote else "Add it to config.toml with its url."
        trust = " For one in this folder's own files, pass --trust." if config.ignored else ""
        raise UsageError(f"No remote MCP server is called {name!r}. {known}{trust}")
    return remote[name]
