"""What a parent is told of a lane: its true state, its report, and the program's own record."""

import asyncio
from pathlib import Path

from sisyphus_agents.config.paths import seen_from
from sisyphus_agents.loop.agent import Agent
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.protocol.limits import REPORT_BYTES, RESULT_BYTES
from sisyphus_agents.protocol.text import clip, headline
from sisyphus_agents.store.state import Lane
from sisyphus_agents.workspace.files.textfile import digest

_LISTED = 30
_DIFF_BYTES = 6000


def lane_notice(runtime: Runtime, agent: Agent, remark: str, reader: str, *, continued: bool) -> str:
    """Return what a lane's parent is told at its end: its report, and the files and commands that were recorded."""
    lane = runtime.state.lanes[agent.id]
    lines = [ending(runtime, lane, runtime.agents[reader])]
    if lane.started.writes:
        crew = [member for member in runtime.agents.values() if _is_within(member, agent)]
        ledgers = {agent.workspace.ledger, runtime.workspace.ledger}
        files = sorted({path for member in crew for ledger in ledgers for path in ledger.touched(member.id)})
        commands = [f"`{headline(run.command, 120)}`{' (failed)' if run.failed else ''}" for run in agent.commands]
        record = f"Files changed: {_some(files)}. Commands run: {_some(commands)}."
        lines.append(f"Recorded by the program{' since it was continued' if continued else ''}. {record}")
    if lane.state != "finished" and "by the user" in lane.reason:
        lines.append("Leave it stopped unless the user asks otherwise.")
    return "\n\n".join(filter(None, [*lines, remark]))


async def aftermath(runtime: Runtime, agent: Agent) -> list[str]:
    """What its parent would otherwise spend a request on: its diff, and whether what it read still stands."""
    workspace, notes = agent.parent.workspace if agent.parent else runtime.workspace, []
    paths = [one for one in workspace.ledger.touched(agent.id) if not workspace.secrets.is_secret(workspace.root / one)]
    if 0 < len(paths) <= _LISTED and (diff := "".join([await workspace.ledger.diff(path) for path in paths])):
        room = min(_DIFF_BYTES, runtime.window(runtime.top.current_model) // 8)
        notes.append(f"This turn's diff of those files:\n{clip(diff, room, 'Read the files for the rest.')}")
    if agent.workspace is workspace and (stale := await asyncio.to_thread(_changed_since, dict(agent.seen))):
        names = _some([seen_from(workspace.root, path) for path in stale])
        notes.append(f"Changed since it last read them, so its report may be out of date there: {names}.")
    return notes


def _changed_since(seen: dict[Path, str]) -> list[Path]:
    def now(path: Path) -> str:
        try:
            return digest(path.read_bytes())
        except OSError:
            return ""

    return [path for path, known in seen.items() if now(path) != known]


def ending(runtime: Runtime, lane: Lane, reader: Agent) -> str:
    """The part of a notice that the log alone can tell."""
    lines = [_first_words(lane)]
    if report := _fitted(runtime, lane, reader):
        lines.append(f"{'Its report' if lane.state == 'finished' else 'What it had so far'}:\n{report}")
    elif lane.state == "finished":
        lines.append("It gave no report.")
    return "\n\n".join(lines)


def after_ending(notice: str, lane: Lane) -> str | None:
    """Return what a notice says after how this lane last ended, or None if it tells of something else."""
    opening = _first_words(lane)
    return notice.removeprefix(opening) if notice.startswith(opening) else None


def _first_words(lane: Lane) -> str:
    return f"{lane.started.id} {lane.state}{f': {lane.reason}' if lane.reason else '.'}"


def _fitted(runtime: Runtime, lane: Lane, reader: Agent) -> str:
    # Several reports may arrive together, so each takes a small share of the reader's window.
    share = min(REPORT_BYTES, runtime.window(reader.current_model) // 6)
    if reader.spec.allows("lane_report"):
        return clip(lane.report, share, f'`lane_report` with id "{lane.started.id}" reads all of it.')
    return clip(lane.report, RESULT_BYTES if reader.spec.foreground_lanes else share, "Ask a lane for a smaller part.")


def _is_within(agent: Agent | None, lane: Agent) -> bool:
    return agent is not None and (agent is lane or _is_within(agent.parent, lane))


def _some(items: list[str]) -> str:
    more = f" and {len(items) - _LISTED} more" if len(items) > _LISTED else ""
    return (", ".join(items[:_LISTED]) or "none") + more
