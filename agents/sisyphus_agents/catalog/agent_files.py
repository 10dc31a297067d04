"""Turns agent files, ours and Claude Code's, into agents."""

import difflib
import re
from collections.abc import Collection, Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Any

from pydantic import ValidationError

from sisyphus_agents.catalog.agents import CATEGORY_AGENT, AgentSpec, least_access
from sisyphus_agents.catalog.claude import our_tool
from sisyphus_agents.catalog.claude_rights import EVERY_TOOL, ListedTool, read_rights
from sisyphus_agents.catalog.documents import Document
from sisyphus_agents.config.files import faults
from sisyphus_agents.protocol.records import MAIN

_NOT_KEYS = {"name", "prompt", "shipped", "base"}
_KEYS = (AgentSpec.model_fields.keys() - _NOT_KEYS) | {"extends", "add_tools", "remove_tools"}
_TOOL_LISTS = ("tools", "add_tools", "remove_tools")
_AGENTS_FIRST_LINES = re.compile(
    r"(?m)^[ \t]*(?:name|description|tools)[ \t]*:.*\n[ \t]*(?:name|description|tools)[ \t]*:"
)
_FIRST_CHARACTERS = 2_000
# One tool of Claude Code's does the work of several of ours.
_COMPANIONS = {"read": ("read_image",), "bash": ("job_output", "job_kill"), "subagent": ("lane_report",)}


def agent_name(document: Document) -> str:
    written = document.text("name") if document.fence == "---" else ""
    return "-".join((written or document.path.stem).lower().split())


def is_note(document: Document) -> bool:
    """Say whether a file among agents is plain text, and no agent whose front matter could not be found."""
    return not (document.fence or _AGENTS_FIRST_LINES.search(document.body[:_FIRST_CHARACTERS].partition("```")[0]))


def references(document: Document) -> list[str]:
    """The agents that must be loaded before this one."""
    table = _table(document)
    borrowed = [tool[1:] for key in _TOOL_LISTS for tool in table.get(key, ()) if tool.startswith("@")]
    return [table["extends"], *borrowed] if "extends" in table else borrowed


def own_agent(document: Document, agents: Mapping[str, AgentSpec], shipped: Mapping[str, AgentSpec]) -> AgentSpec:
    """Return the agent that a file in our format defines. `shipped` is empty while the shipped ones are read."""
    table = _table(document)
    fields = _inherited(document, table, agents)
    listed = {key: _tools(document, key, table.get(key, ()), agents, shipped_tools(shipped)) for key in _TOOL_LISTS}
    if "tools" in table:
        start = listed["tools"]
    elif "extends" in table:
        start = fields["tools"]
    elif table.get("access") == "write":
        start = list(_worker_tools(shipped))
    else:
        start = ["read", "glob", "grep"]
    tools = _without([*start, *listed["add_tools"]], listed["remove_tools"])
    fields.setdefault("access", least_access(tools))
    fields |= {key: value for key, value in table.items() if key in AgentSpec.model_fields}
    if "on_demand" not in table:
        fields["on_demand"] = _on_demand(table, fields.get("on_demand", ()), agents)
    return _validated(document, fields | {"tools": tools, "shipped": not shipped})


def _inherited(document: Document, table: dict[str, Any], agents: Mapping[str, AgentSpec]) -> dict[str, Any]:
    """Return the fields of the agent that a file extends. One with its own description presents itself anew."""
    if "extends" not in table:
        return {}
    base = _named(document, "extends", table["extends"], agents)
    fields = dict(base) | {"base": base}
    if "description" in table:
        fields |= {"title": "", "translations": {}, "triggers": (), "listed": True}
    return fields


def _on_demand(table: dict[str, Any], inherited: Iterable[str], agents: Mapping[str, AgentSpec]) -> tuple[str, ...]:
    """Return the tools that its base, or an `@agent` among its tools, keeps on demand, but for those that it names."""
    on_demand = list(inherited)
    for name in table.get("tools", ()):
        if name.startswith("@"):
            on_demand += agents[name[1:]].on_demand
    named = (*table.get("tools", ()), *table.get("add_tools", ()))
    return tuple(name for name in on_demand if name not in named)


def claude_agent(document: Document, agents: Mapping[str, AgentSpec]) -> AgentSpec:
    rights = read_rights(document)
    allowed = (
        _worker_tools(agents) if rights.allowed is None else [*_our_tools(rights.allowed), *_scopes(rights.allowed)]
    )
    denies_all = ListedTool(EVERY_TOOL) in rights.denied
    tools = () if denies_all else _without(allowed, _our_tools(rights.denied))
    fields = {
        "description": document.text("description"),
        "tools": tools,
        "access": "read-only" if rights.is_read_only else least_access(tools),
        "effort": document.text("effort") or None,
    }
    if not fields["description"]:
        raise document.fault("description", "description: missing")
    if document.has("hooks"):  # without them it might do what they were to forbid
        raise document.fault("hooks", "hooks: an agent's own hooks are not run. Move them to .claude/settings.json.")
    return _validated(document, fields)


def unknown(what: str, name: str, known: Collection[str]) -> str:
    near = difflib.get_close_matches(name.lower(), known, 1)
    return f"no {what} is called {name!r}; " + (f"did you mean {near[0]}?" if near else f"use {', '.join(known)}.")


def _table(document: Document) -> dict[str, Any]:
    """Return an agent file's TOML front matter. Raises UsageError for an unknown key or a value of the wrong shape."""
    if document.fence != "+++":
        ours = 'a +++ line, description = "…", and a +++ line'
        raise document.fault("", f"an agent starts with front matter: {ours}. Claude Code's lies between --- lines.")
    table = document.toml()
    document.require_above_body(key for key in (*_TOOL_LISTS, "access") if key not in table)
    if table.pop("name", None) not in (None, document.path.stem, agent_name(document)):
        raise document.fault("name", "name: an agent is named by its file. Rename the file, and drop this line.")
    for key, value in table.items():
        if key not in _KEYS:
            raise document.fault(key, unknown("key", key, sorted(_KEYS)))
        if key in _TOOL_LISTS and not (isinstance(value, list) and all(isinstance(name, str) for name in value)):
            raise document.fault(key, f'{key}: must be a list of names, such as ["read", "grep"].')
        if key == "extends" and not isinstance(value, str):
            raise document.fault(key, "extends: must be the name of one agent.")
    return table


def _named(document: Document, key: str, name: str, agents: Mapping[str, AgentSpec]) -> AgentSpec:
    if name not in agents:
        raise document.fault(key, f"{key}: {unknown('working agent', name, agents)}")
    return agents[name]


def _tools(
    document: Document, key: str, names: Iterable[str], agents: Mapping[str, AgentSpec], known: Collection[str]
) -> list[str]:
    """`@NAME` stands for that agent's tools."""
    tools: list[str] = []
    for name in names:
        if name.startswith("@"):
            tools += _named(document, key, name[1:], agents).tools
        elif not known or name.startswith("mcp__") or any(fnmatchcase(one, name) for one in known):
            tools.append(name)
        else:
            raise document.fault(key, f"{key}: {unknown('tool', name, sorted(known))}")
    return tools


def shipped_tools(agents: Mapping[str, AgentSpec]) -> set[str]:
    """The tools that exist are those that some shipped agent names."""
    return {tool for agent in agents.values() for tool in agent.tools}


def _worker_tools(agents: Mapping[str, AgentSpec]) -> tuple[str, ...]:
    return agents[CATEGORY_AGENT].tools


def _without(tools: Iterable[str], removed: Collection[str]) -> tuple[str, ...]:
    """A pattern that covers a removed tool goes too, since an allow-list cannot hold an exception."""
    kept = (tool for tool in tools if not any(fnmatchcase(tool, one) or fnmatchcase(one, tool) for one in removed))
    return tuple(dict.fromkeys(kept))


def _our_tools(listed: Iterable[ListedTool]) -> list[str]:
    """A tool that we lack is left out."""
    tools: list[str] = []
    for entry in listed:
        if tool := our_tool(entry.name):
            whole_server = tool.startswith("mcp__") and tool.count("__") == 1
            tools += [f"{tool}__*" if whole_server else tool, *_COMPANIONS.get(tool, ())]
    return tools


def _scopes(listed: Iterable[ListedTool]) -> list[str]:
    """Entries such as `bash(git diff:*)`. They name no tool; they narrow one, unless it is also granted whole."""
    entries = [(our_tool(entry.name), entry.scope) for entry in listed]
    whole = {tool for tool, scope in entries if scope in ("", "*")}
    return [f"{tool}({scope})" for tool, scope in entries if tool and tool not in whole]


def _validated(document: Document, fields: dict[str, Any]) -> AgentSpec:
    name = agent_name(document)
    if name == MAIN or not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise document.fault("name", f"a name is up to 64 letters, digits, dots and dashes, and not {MAIN!r}.")
    try:
        return AgentSpec.model_validate(fields | {"name": name, "prompt": document.body})
    except ValidationError as error:
        raise document.fault(str(error.errors()[0]["loc"][0]), "; ".join(faults(error))) from None
