"""Moves an isolated lane into a private worktree, and brings its change back."""

import asyncio

from sisyphus_agents.changes.lane_copies import Leftovers
from sisyphus_agents.changes.worktrees import Worktree
from sisyphus_agents.loop.agent import Agent
from sisyphus_agents.loop.runtime import Runtime, to_the_end
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.tools.workspace import Workspace

_MOST_NAMED = 20


async def enter_worktree(runtime: Runtime, agent: Agent, *, is_attempt: bool = False) -> Worktree:
    shared = agent.workspace
    worktree = await Worktree.cut(
        runtime.config.places, shared.ledger, worktree_name(runtime.journal.path.stem, agent.id), is_attempt=is_attempt
    )
    agent.workspace = Workspace(worktree.root, shared.shell.at(worktree.root), shared.secrets, worktree.ledger)
    agent.cwd = worktree.root / agent.cwd.relative_to(shared.root)
    where = f"You work in a private copy of the project, at {worktree.root}; use paths relative to your working folder."
    merged = "" if is_attempt else " Your change is merged when you finish, except for files that git ignores."
    try:
        agent.cwd.mkdir(parents=True, exist_ok=True)
        runtime.tell(agent.id, "context", where + merged)
    except BaseException:
        await to_the_end(worktree.put_down())
        raise
    return worktree


async def merge_worktree(runtime: Runtime, agent: Agent, worktree: Worktree) -> tuple[str, str]:
    """What to tell the parent, and why the change stayed behind, if it did."""
    kept = f"Nothing was merged, and the user's files are as they were. The change is kept in {worktree.root}."
    if lock := runtime.rights.lock(agent):
        return f"{kept} Writing is locked ({lock.label}); continue the lane to merge once it is not.", "not merged"
    merge = await worktree.merge(agent.id)
    if merge.conflicts:
        advice = f"Merge conflict in {', '.join(merge.conflicts)}. {kept} Read it there and apply what is needed."
        return advice, "merge conflict"
    news = ["Its change was merged into the workspace."] if merge.paths else []
    if merge.leftovers:
        left = leftovers_text(Leftovers(merge.leftovers, merge.leftovers_in))
        news.append(f"Not merged: {left}.")
        runtime.emit(ev.Notice(f"{agent.id} also made {left}."))
    return " ".join(news), ""


def leftovers_text(leftovers: Leftovers) -> str:
    names = ", ".join(leftovers.names[:_MOST_NAMED])
    if len(leftovers.names) > _MOST_NAMED:
        names += f" and {len(leftovers.names) - _MOST_NAMED:,} more"
    return f"{names}, which git ignores. They are kept for 30 days in {leftovers.folder}"


async def unmerged_lanes(runtime: Runtime) -> tuple[str, ...]:
    """Return the ended, isolated lanes whose work has reached the workspace neither by a merge nor by hand."""
    files = runtime.state.files
    latest_editing_turn = max((turn.number for turn in list(files.turns.values()) if turn.edits), default=0)
    unmerged = []
    for id, lane in list(runtime.state.lanes.items()):
        is_given_up = lane.state == "cancelled" or lane.turn < latest_editing_turn
        if not lane.started.isolated or lane.live or is_given_up:
            continue
        worktree = worktree_of(runtime, id)
        edited_since = {
            logged.edit.path for logged in files.edits if logged.at >= lane.ended_at and not logged.taken_back
        }
        if worktree.is_kept and not edited_since.issuperset(await asyncio.to_thread(worktree.edited_paths)):
            unmerged.append(id)
    return tuple(unmerged)


def worktree_of(runtime: Runtime, lane: str) -> Worktree:
    return Worktree(runtime.config.places, runtime.workspace.ledger, worktree_name(runtime.journal.path.stem, lane))


def worktree_name(session: str, lane: str) -> str:
    return f"{session}-{lane}"
