"""Plain words for the names of tools and agents, which are made for models."""

import re

_TOOLS = {
    "bash": "run",
    "grep": "search",
    "glob": "find files",
    "lsp": "look up",
    "str_replace_editor": "edit",
    "subagent": "start lane",
    "send_message": "message lane",
    "cancel_agent": "cancel lane",
    "list_agents": "list lanes",
    "lane_report": "read report",
    "list_subagent_models": "list models",
    "wait": "wait for lanes",
    "todo_write": "update todos",
    "ask_user_question": "ask you",
    "job_list": "list jobs",
    "job_output": "read job",
    "job_kill": "stop job",
    "web_search": "search the web",
    "web_fetch": "fetch",
    "session_search": "search sessions",
    "session_read": "read session",
    "schedule_create": "schedule",
    "schedule_list": "list schedules",
    "schedule_delete": "delete schedule",
    "more_tools": "look up tool",
    "mcp_tools": "find tools",
    "skill": "load skill",
    "ralph": "work in rounds",
}
_ROLES = {
    "metis": "request analyst",
    "momus": "plan reviewer",
    "oracle": "adviser",
    "librarian": "researcher",
    "sisyphus-junior": "worker",
    "hephaestus": "worker",
    "general": "worker",
    "zeus": "interviewer",
    "hades": "judge",
    "boulder": "section",
    "producer": "writer",
}


def tool_words(name: str) -> str:
    if of_server := re.fullmatch(r"mcp__(.+?)__(.+)", name):
        return f"{of_server[1]}: {of_server[2]}"
    return _TOOLS.get(name) or name.replace("_", " ")


def role_words(agent: str) -> str:
    """Return what an agent does, or nothing where its name says that."""
    return _ROLES.get(agent, "")
