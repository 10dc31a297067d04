"""Tool calls and lanes, both of which an editor shows as tool calls."""

from pathlib import Path
from typing import Any

import msgspec

from acp import schema
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.messages import calls_of
from sisyphus_agents.protocol.records import MAIN, LaneState
from sisyphus_agents.protocol.text import fenced, headline
from sisyphus_tui.acp.content import changes, markdown
from sisyphus_tui.state.view import View

_TOOLS: dict[schema.ToolKind, tuple[str, ...]] = {
    "read": ("read", "read_image", "skill", "session_read", "job_output"),
    "edit": ("write", "edit", "str_replace_editor"),
    "search": ("glob", "grep", "lsp", "session_search", "web_search"),
    "execute": ("bash", "terminal", "run_code", "workflow", "job_kill"),
    "think": ("declare_intent", "todo_write", "start_plan", "submit_plan", "submit_review", "complete_step"),
    "fetch": ("web_fetch",),
}
_KINDS = {name: kind for kind, names in _TOOLS.items() for name in names}
_LANE_STATUS: dict[LaneState, schema.ToolCallStatus] = {
    "queued": "pending",
    "running": "in_progress",
    "waiting": "in_progress",
    "finished": "completed",
}


class Calls:
    def __init__(self, view: View, cwd: Path) -> None:
        self._view, self._cwd = view, cwd
        self._arguments: dict[tuple[str, str], str] = {}
        # Models reuse call ids, and the protocol needs them unique, so a call goes by the number of its first event.
        self._running: dict[tuple[str, str], str] = {}

    def id_of(self, agent: str, call_id: str) -> str | None:
        return self._running.get((agent, call_id))

    def folder_of(self, agent: str) -> Path | None:
        """None in a worktree, whose files are not those that the editor has open."""
        while lane := self._view.lanes.get(agent):
            if lane.started.isolated:
                return None
            agent = lane.started.parent
        return self._cwd

    def expect(self, reply: ev.Replied) -> None:
        self._arguments |= {(reply.agent, call.id): call.arguments for call in calls_of(reply.parts)}

    def start(self, event: ev.ToolStarted) -> schema.ToolCallStart:
        id = self._running[event.agent, event.call_id] = f"call-{event.seq}"
        given = _object(self._arguments.pop((event.agent, event.call_id), ""))
        locations = []
        if isinstance(path := given.get("path"), str) and (folder := self.folder_of(event.agent)):
            line = given.get("line") or given.get("offset")
            line = line if isinstance(line, int) and 0 < line < 2**32 else None
            locations.append(schema.ToolCallLocation(path=str(folder / path), line=line))
        return schema.ToolCallStart(
            tool_call_id=id,
            title=signed(event.agent, f"{event.name} {event.summary}".strip()),
            name=event.name,
            kind="read" if given.get("command") == "view" and "path" in given else _KINDS.get(event.name, "other"),
            status="in_progress",
            locations=locations,
            raw_input=given or None,
        )

    def finish(self, event: ev.ToolFinished) -> list[schema.ToolCallProgress]:
        if not (id := self._running.pop((event.agent, event.call_id), None)):
            return []  # cut off before it began
        content = changes(event.diff, self.folder_of(event.agent)) if event.diff else []
        content.append(markdown(fenced(event.text)))
        content += [
            schema.ContentToolCallContent(content=schema.ImageContentBlock(data=one.data, mime_type=one.media_type))
            for one in event.images
        ]
        return [schema.ToolCallProgress(tool_call_id=id, status="completed" if event.ok else "failed", content=content)]


def lane_start(event: ev.LaneStarted) -> schema.ToolCallStart:
    return schema.ToolCallStart(
        tool_call_id=f"lane-{event.id}",
        title=f"Lane {event.id}: {headline(event.task)}",
        kind="think",
        status="pending",
        content=[markdown(event.task)],
    )


def lane_progress(event: ev.LaneChanged) -> schema.ToolCallProgress:
    state = ": ".join(filter(None, [event.state.capitalize(), event.reason]))
    return schema.ToolCallProgress(
        tool_call_id=f"lane-{event.id}",
        status=_LANE_STATUS.get(event.state, "failed"),
        content=[markdown(f"{state}\n\n{event.report}".strip())],
    )


def signed(agent: str, title: str) -> str:
    return title if agent == MAIN else f"{agent}: {title}"


def _object(arguments: str) -> dict[str, Any]:
    try:
        given = msgspec.json.decode(arguments)
    except (msgspec.DecodeError, RecursionError):
        return {}  # the call's own result tells of it
    return given if isinstance(given, dict) else {}
