"""One of our tool calls as Claude Code would have made it, so that a guard written for that program sees it."""

import os
from typing import Any

from sisyphus_agents.catalog.claude import their_arguments, their_tool
from sisyphus_agents.loop.runtime import Invocation
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.tools.effects import Runs
from sisyphus_agents.tools.str_replace_editor import EditorArguments

_ALSO_CALLED = {"Task": ("Agent",), "BashOutput": ("TaskOutput",), "KillShell": ("TaskStop", "KillBash")}


class TheirCall(Data, frozen=True):
    name: str
    input: dict[str, Any]

    @property
    def names(self) -> tuple[str, ...]:
        return self.name, *_ALSO_CALLED.get(self.name, ())


def their_call(invocation: Invocation) -> TheirCall:
    args, agent = invocation.args, invocation.agent
    # An MCP tool's name may have been shortened for the APIs.
    tool: str = getattr(invocation.tool, "full_name", invocation.tool.name)
    given = args.model_dump(mode="json", exclude_unset=True)
    if isinstance(args, EditorArguments):
        tool, given = _editor_call(args)
    elif tool == "terminal" and any(isinstance(effect, Runs) for effect in invocation.effects):
        tool = "bash"
    elif tool == "read_image":
        tool = "read"
    elif tool == "subagent":
        given = {"agent": given.get("category", ""), "description": given["task"]} | given
    if tool in ("read", "write", "edit", "lsp", "glob", "grep") and given.get("path"):
        # With links resolved, since that is the file that the call reaches.
        given["path"] = os.path.realpath(agent.cwd / os.path.expanduser(given["path"]))
    if tool == "bash" and "timeout" in given:
        given["timeout"] = round(min(given["timeout"], 1e9) * 1000)
    return TheirCall(their_tool(tool), their_arguments(tool, given))


def _editor_call(args: EditorArguments) -> tuple[str, dict[str, Any]]:
    if args.command == "view":
        return "read", {"path": args.path}
    if args.command == "create":
        return "write", {"path": args.path, "content": args.file_text}
    new = args.insert_text if args.command == "insert" and args.insert_text is not None else args.new_str
    return "edit", {"path": args.path, "old": args.old_str or "", "new": new or ""}
