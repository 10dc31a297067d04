"""Reads what a Claude Code agent may do.

Such an agent has every tool unless its file says otherwise. So a limit that cannot be read for certain is a fault.
"""

import re

from sisyphus_agents.catalog.claude import our_tool
from sisyphus_agents.catalog.documents import Document
from sisyphus_agents.catalog.front_matter import plain_key
from sisyphus_agents.protocol.data import Data

EVERY_TOOL = "*"
_GRANTING_KEYS = ("tools", "allowed-tools")  # the second is the spelling of skills and commands
_LIMITING_KEYS = (*_GRANTING_KEYS, "disallowedTools", "permissionMode")
_PERMISSION_MODES = ("default", "acceptedits", "auto", "dontask", "bypasspermissions", "delegate", "ignore", "plan")
_SCOPE = r"\((?:[^()]|\([^()]*\))+\)"
_ITEM = re.compile(rf"(?:{_SCOPE}|[^,;])+")
_TOOL = re.compile(rf"([\w*.-]+) *({_SCOPE})?")
# A label and the rest of its line, or the first item of a list below it.
_LABELLED = re.compile(r"""(?<![\w-])([\w-]++)["'*]*+[ \t]*[:=\uff1a](?=[ \t]*(?:\n\s*-)?([^\n]{0,300}))""")
_UNLABELLED = re.compile(r"(?im)^[^\w\n]*([\w -]{0,12}tool\w*+)\W*+([^\n]{0,300})")


class ListedTool(Data, frozen=True):
    name: str  # Claude Code's
    scope: str = ""  # such as `git diff:*`; empty for the whole tool


class Rights(Data, frozen=True):
    allowed: list[ListedTool] | None  # None: all that a worker has
    denied: list[ListedTool]
    is_read_only: bool


def read_rights(document: Document) -> Rights:
    """Raises UsageError."""
    granting = [key for key in _GRANTING_KEYS if document.has(key)]
    if len(granting) > 1:
        raise document.fault(granting[1], "tools and allowed-tools say the same thing. Keep one of them.")
    _require_no_stray_limit(document, lists_tools=bool(granting))
    allowed = _listed(document, granting[0]) if granting else None
    if granting and document.value(granting[0]) is None:
        raise document.fault(granting[0], f'{granting[0]} is empty. List them, or write [] for none or "*" for all.')
    mode = document.text("permissionMode").lower()
    if mode and mode not in _PERMISSION_MODES:
        raise document.fault("permissionMode", f"permissionMode: there is no mode {mode!r}. A read-only one is plan.")
    if allowed == [ListedTool(EVERY_TOOL)]:
        allowed = None
    return Rights(allowed, _listed(document, "disallowedTools"), mode == "plan")


def _listed(document: Document, key: str) -> list[ListedTool]:
    """Read `Read, Bash(git diff:*), mcp__files`. Prose such as `Read but not Bash` must not grant what it names."""
    tools = []
    for item in _ITEM.findall(document.text(key)):
        found = [ListedTool(name, scope[1:-1]) for name, scope in _TOOL.findall(item)]
        known = [tool for tool in found if our_tool(tool.name)]
        is_clean = not _TOOL.sub("", item).strip() and (len(found) == 1 or found == known)
        if known and not is_clean:
            problem = (
                f"{item.strip()[:60]!r} is not a tool. Write names between commas, such as Read, Bash(git diff:*)."
            )
            raise document.fault(key, f"{key}: {problem}")
        tools += found
    return tools


def _require_no_stray_limit(document: Document, *, lists_tools: bool) -> None:
    """Refuse a limit that is misspelt, lies inside another entry, or follows a closing line that came too early."""
    read = {plain_key(key) for key in _LIMITING_KEYS if document.has(key)}
    head = re.sub(r"(?m)^[ \t]*#.*", "", document.head)
    for found in (*_LABELLED.finditer(head), *_UNLABELLED.finditer(head)):
        label, value = plain_key(found[1]), found[2]
        if label in read or label in ("name", "description", "skills"):
            continue
        could_take_tools_away = not lists_tools or label.startswith(("dis", "den"))  # as in "disallowed" and "denied"
        is_plan_mode = label == "permissionmode" and value.strip(" '\"") == "plan"
        if is_plan_mode or (could_take_tools_away and _is_tool_list(value)):
            line = head.count("\n", 0, found.start()) + 1
            problem = "looks like a limit, but is not read as one. Start a line with tools:, disallowedTools:"
            raise document.fault_at(line, f"{found[1].strip()} {problem} or permissionMode:.")
    document.require_above_body([key for key in _LIMITING_KEYS if not document.has(key)])


def _is_tool_list(text: str) -> bool:
    """Claude Code's names are capitalised, which tells `Read, Grep` from `user: read`."""
    items = [item.strip(" \t[]'\"") for item in _ITEM.findall(text.partition(" #")[0])]
    tools = [_TOOL.fullmatch(item) for item in items if item]
    names = [tool[1] for tool in tools if tool]
    is_named = any(our_tool(name) and (len(names) > 1 or not name.islower()) for name in names)
    return is_named and len(names) == len(tools)
