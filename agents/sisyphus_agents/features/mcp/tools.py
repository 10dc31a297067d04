"""A server's tool as one of ours."""

import asyncio
import hashlib
import json
import re
from collections.abc import Container, Sequence
from contextlib import AsyncExitStack
from typing import Any

from pydantic import ConfigDict

from mcp import types
from sisyphus_agents.features.mcp.results import result_of
from sisyphus_agents.features.mcp.server import McpServer
from sisyphus_agents.protocol.messages import ToolSchema
from sisyphus_agents.protocol.text import clip, encodable, printable
from sisyphus_agents.tools.base import Arguments, CallContext, Result, Tool
from sisyphus_agents.tools.effects import Acts, Effect

NAME_LENGTH = 64  # the least that an API takes
_DESCRIPTION_BYTES = 4_000
_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")


class AnyArguments(Arguments):
    """The server judges them."""

    model_config = ConfigDict(extra="allow")


class McpTool(Tool[AnyArguments]):
    arguments = AnyArguments
    listed = False

    def __init__(self, server: McpServer, offered: types.Tool, name: str) -> None:
        self.server, self.name, self._own_name = server, name, offered.name
        self.full_name = full_name(server.name, offered.name)
        self.description = clip(printable(offered.description or offered.title or offered.name), _DESCRIPTION_BYTES)
        given = {key: value for key, value in offered.input_schema.items() if key != "$schema"}
        self._parameters = {"type": "object", "properties": {}} | given
        # The server's own hint does not count: only the user can vouch for a tool.
        reading = server.table.read_only
        self.parallel = self.harmless = (
            reading if isinstance(reading, bool) else bool({offered.name, name} & {*reading})
        )

    @property
    def is_portable(self) -> bool:
        """Whether every API takes its schema. One that an API refuses would fail every request."""
        return not self._parameters.keys() & {"anyOf", "oneOf", "allOf", "not", "enum"} and _plain(self._parameters)

    def schema(self) -> ToolSchema:
        return ToolSchema(self.name, self.description, self._parameters)

    def effects(self, args: AnyArguments, call: CallContext) -> Sequence[Effect]:
        if self.harmless:
            return ()
        return [Acts(self.name, encodable(json.dumps(args.model_extra, indent=2, ensure_ascii=False)))]

    async def run(self, args: AnyArguments, call: CallContext) -> Result:
        given = json.loads(encodable(json.dumps(args.model_extra, ensure_ascii=False)))
        # Files that change during the call are the agent's change, for undo and for the checks.
        async with AsyncExitStack() as stack:
            if not self.harmless:
                await stack.enter_async_context(call.workspace.ledger.command(call.agent))
            done = await self.server.ask(lambda client: client.call_tool(self._own_name, given))
        return await asyncio.to_thread(
            result_of, done.content, call.takes_images, done.structured_content, not done.is_error
        )


def full_name(server: str, tool: str) -> str:
    """As Claude Code writes it, and so as hooks and rules do."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", f"mcp__{server}__{tool}")


def api_name(server: str, tool: str, taken: Container[str]) -> str:
    name = full_name(server, tool)
    if len(name) <= NAME_LENGTH and name not in taken:
        return name
    mark = hashlib.sha256(ascii((server, tool)).encode()).hexdigest()[:8]
    return f"{name[: NAME_LENGTH - len(mark) - 1]}_{mark}"


def _plain(schema: Any) -> bool:
    """Return whether a JSON schema, and each one inside it, uses only what every provider accepts."""
    if not isinstance(schema, dict) or "$ref" in schema:
        return False
    stated = schema.get("type", [])
    kinds = stated if isinstance(stated, list) else [stated]
    if not all(kind in _TYPES for kind in kinds):
        return False
    if "array" in kinds and not _plain(schema.get("items")):
        return False
    for key in ("anyOf", "oneOf", "allOf"):
        choices = schema.get(key, [])
        if not (isinstance(choices, list) and all(map(_plain, choices))):
            return False
    return _has_plain_properties(schema)


def _has_plain_properties(schema: dict[str, Any]) -> bool:
    properties = schema.get("properties", {})
    if not (isinstance(properties, dict) and isinstance(schema.get("required", []), list)):
        return False
    return all(re.fullmatch(r"[\w.-]{1,64}", name, re.ASCII) and _plain(inner) for name, inner in properties.items())
