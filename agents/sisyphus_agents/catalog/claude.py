"""Maps Claude Code's tool and argument names to ours, one to one, and back."""

from collections.abc import Mapping
from typing import Any

TOOLS = {
    "Read": "read",
    "Write": "write",
    "Edit": "edit",
    "Glob": "glob",
    "Grep": "grep",
    "Bash": "bash",
    "BashOutput": "job_output",
    "KillShell": "job_kill",
    "LSP": "lsp",
    "WebSearch": "web_search",
    "WebFetch": "web_fetch",
    "Task": "subagent",
    "SendMessage": "send_message",
    "Skill": "skill",
    "TodoWrite": "todo_write",
    "AskUserQuestion": "ask_user_question",
    "EnterPlanMode": "start_plan",
    "ExitPlanMode": "submit_plan",
    "CronCreate": "schedule_create",
    "CronList": "schedule_list",
    "CronDelete": "schedule_delete",
}
# Other names that its users write for the same jobs.
SYNONYMS = {
    "Agent": "subagent",
    "MultiEdit": "edit",
    "LS": "glob",
    "NotebookRead": "read",
    "TaskOutput": "job_output",
    "TaskStop": "job_kill",
    "KillBash": "job_kill",
}
# By our tool: their argument, then ours. Any other has the same name on both sides.
ARGUMENTS = {
    "read": {"file_path": "path"},
    "write": {"file_path": "path"},
    "edit": {"file_path": "path", "old_string": "old", "new_string": "new"},
    "grep": {"glob": "include"},
    "bash": {"run_in_background": "background", "dangerouslyDisableSandbox": "unsandboxed"},
    "lsp": {"filePath": "path", "character": "column"},
    "subagent": {"subagent_type": "agent", "prompt": "task", "run_in_background": "background"},
    "skill": {"skill": "name"},
}
_OURS = {theirs.lower(): ours for theirs, ours in (TOOLS | SYNONYMS).items()}
_THEIRS = {ours: theirs for theirs, ours in TOOLS.items()}


def our_tool(name: str) -> str | None:
    """None for a tool that has no counterpart here. MCP tools are named alike."""
    return name if name.startswith("mcp__") else _OURS.get(name.lower())


def their_tool(name: str) -> str:
    """A tool that only we have keeps its name."""
    return _THEIRS.get(name, name)


def our_arguments(tool: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """`tool` is our name for it. Only names change, so a timeout keeps its unit."""
    names = ARGUMENTS.get(tool, {})
    return {names.get(name, name): value for name, value in arguments.items()}


def their_arguments(tool: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    names = {ours: theirs for theirs, ours in ARGUMENTS.get(tool, {}).items()}
    return {names.get(name, name): value for name, value in arguments.items()}
