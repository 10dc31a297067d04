"""The one small tool that stands for an agent's rare ones, whose schemas are not sent with each request."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace
from pydantic import Field

from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.messages import ToolCall
from sisyphus_agents.protocol.text import headline
from sisyphus_agents.tools.base import Arguments, CallContext, Result, Tool
from sisyphus_agents.tools.effects import Effect

NAME = "more_tools"


class Wish(Arguments):
    tool: str
    # As text, because some hosts refuse or empty an object that names no properties.
    arguments: str = Field(default="", description="A JSON object, even {}")


class MoreTools(Tool[Wish]):
    name = NAME
    arguments = Wish
    parallel = harmless = True

    def __init__(self, tools: Mapping[str, Tool[Any]], rare: Sequence[str]) -> None:
        self._tools, self._rare = tools, rare
        entries = "; ".join(_entry(tools[name]) for name in rare)
        self.description = f"Calls one of your rarer tools, or with no `arguments` describes it in full: {entries}."

    def effects(self, args: Wish, call: CallContext) -> Sequence[Effect]:
        return ()

    async def run(self, args: Wish, call: CallContext) -> Result:
        if not (tool := self._tools.get(args.tool)):
            raise Refusal(f"You have no tool called `{headline(args.tool)}`. Give one of: {', '.join(self._rare)}.")
        schema = tool.schema()
        return Result(f"{schema.description}\nArguments: {json.dumps(schema.parameters)}")


def unwrapped(call: ToolCall) -> ToolCall:
    """The call that it stands for, so that rules, hooks and the screen all see the real tool."""
    try:
        given = json.loads(call.arguments, strict=False) if call.name == NAME else None
    except (ValueError, RecursionError):
        return call
    if not (isinstance(given, dict) and isinstance(name := given.get("tool"), str)):
        return call
    if (inner := given.get("arguments")) in (None, ""):
        return call
    return replace(call, name=name, arguments=inner if isinstance(inner, str) else json.dumps(inner))


def _entry(tool: Tool[Any]) -> str:
    names = (name + "?" * (not field.is_required()) for name, field in tool.arguments.model_fields.items())
    return f"{tool.name}({', '.join(names)}){f' {tool.gist}' if tool.gist else ''}"
