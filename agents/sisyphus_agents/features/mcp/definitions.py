"""Which MCP servers there are: the project's .mcp.json, then the config's tables, with their variables filled in."""

import contextlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace
from pydantic import ValidationError

from sisyphus_agents.config.claude_settings import read_json, settings_files
from sisyphus_agents.config.files import faults
from sisyphus_agents.config.layers import Config
from sisyphus_agents.config.schema import McpServer
from sisyphus_agents.config.variables import Filler
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.workspace.secrets import Secrets

_TRANSPORTS = ("stdio", "http", "streamable-http", "sse")
_FILLED = ("command", "args", "cwd", "env", "url", "headers")
_SHORTEST_SECRET = 8


class Definition(Data, frozen=True):
    name: str
    table: McpServer
    where: str  # where the user mends it
    sse: bool = False  # the older HTTP transport
    secrets: frozenset[str] = frozenset()  # kept out of messages

    def scrubbed(self, text: str) -> str:
        for secret in sorted(self.secrets, key=len, reverse=True):
            text = text.replace(secret, "[hidden]")
        return text


@dataclass
class Definitions:
    servers: dict[str, Definition] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # about servers that are started all the same


def load(config: Config) -> Definitions:
    """Return the servers of `.mcp.json` and of the config, with variables filled in. A faulty one costs only itself."""
    found = Definitions()
    written = _of_project(config, found.problems)
    for name, table in config.settings.mcp.items():
        tunes_another_entry = table.only_adds and table.model_fields_set & {"read_only", "timeout"}
        if name in written and table.only_adds:
            written[name] = replace(written[name], table=written[name].table.with_additions(table))
        elif not tunes_another_entry:
            where = "your editor's settings" if name in config.editors_servers else f"[mcp.{name}] of config.toml"
            written[name] = Definition(name, table, where, table.url.endswith("/sse"))
    if not written:
        return found
    secrets = Secrets(config)
    variables = {"CLAUDE_PROJECT_DIR": str(config.places.root)} | secrets.environment(True)
    for name, server in written.items():
        if bool(server.table.command) == bool(server.table.url):
            found.problems.append(f"The MCP server {name} needs either a command or a url. Mend it in {server.where}.")
            continue
        found.servers[name] = _filled(server, variables, found.warnings)
        table = found.servers[name].table
        for key, value in (*table.env.items(), *table.headers.items(), ("url", table.url)):
            secrets.sources.learn_setting(key, value)
    return found


def _of_project(config: Config, problems: list[str]) -> dict[str, Definition]:
    """Return the servers in a trusted project's `.mcp.json`, and add its faults to `problems`."""
    path = config.places.root / ".mcp.json"
    try:
        entries = _entries(config) if config.trusted else {}
    except UsageError as error:
        problems.append(f"{error} Its servers are not started.")
        return {}
    servers = {}
    for name, entry in entries.items():
        try:
            servers[name] = _from_json(name, entry, str(path))
        except UsageError as error:
            problems.append(f"{path}: mcpServers.{name}: {error}")
    return servers


def _entries(config: Config) -> dict[str, Any]:
    path = config.places.root / ".mcp.json"
    document = read_json(path)
    entries = document.get("mcpServers") if document else {}
    if not isinstance(entries, dict):
        raise UsageError(f'{path} must name its servers in an object called "mcpServers".')
    off: list[object] = []
    for settings in settings_files(config.places.root, with_project=config.trusted):
        with contextlib.suppress(UsageError):  # the hooks report a broken file
            names = read_json(settings).get("disabledMcpjsonServers")
            off += names if isinstance(names, list) else []
    return {name: entry for name, entry in entries.items() if name not in off}


def _from_json(name: str, entry: object, where: str) -> Definition:
    if not isinstance(entry, dict):
        raise UsageError("must be an object with a command or a url.")
    if entry.get("type", "stdio") not in _TRANSPORTS:
        raise UsageError(f"type: use one of {', '.join(_TRANSPORTS)}.")
    try:
        given = {key: entry[key] for key in _FILLED if entry.get(key) is not None}
        return Definition(name, McpServer.model_validate(given), where, entry.get("type") == "sse")
    except ValidationError as error:
        raise UsageError(f"{'; '.join(faults(error))}.") from None


def _filled(server: Definition, variables: Mapping[str, str], warnings: list[str]) -> Definition:
    """Return a server with each `${NAME}` filled in, and with the values that may be secrets noted."""
    filler = Filler(variables)

    def fill(node: Any) -> Any:
        if isinstance(node, str):
            return filler.fill(node)
        return {key: fill(text) for key, text in node.items()} if isinstance(node, dict) else tuple(map(fill, node))

    table = server.table.model_copy(update={key: fill(getattr(server.table, key)) for key in _FILLED})
    for name in filler.missing:
        why = "holds a provider's key, which no server gets" if name in os.environ else "is not set"
        warnings.append(
            f"The MCP server {server.name} wants ${{{name}}}, which {why}. It stays as written in {server.where}."
        )
    given = {
        *filler.used.values(),
        *table.env.values(),
        *(word for text in table.headers.values() for word in text.split()),
    }
    given.add(table.url.partition("?")[2])
    secrets = frozenset(text for text in given if len(text) >= _SHORTEST_SECRET and not text.startswith("/"))
    return Definition(server.name, table, server.where, server.sse, secrets)
