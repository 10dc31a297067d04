"""Moves an isolated lane into a private worktree, and brings its change back."""

from sisyphus_agents.changes.worktrees import Worktree
from sisyphus_agents.loop.agent import Agent
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.tools.workspace import Workspace


async def enter_worktree(runtime: Runtime, agent: Agent) -> Worktree:
    shared = agent.workspace
    worktree = await Worktree.cut(runtime.config.places, shared.ledger, f"{runtime.journal.path.stem}-{agent.id}")
    agent.workspace = Workspace(worktree.root, shared.shell.at(worktree.root), shared.secrets, worktree.ledger)
    agent.cwd = worktree.root / agent.cwd.relative_to(shared.root)
    agent.cwd.mkdir(parents=True, exist_ok=True)
    runtime.tell(
        agent.id,
        "context",
        f"You work in a private copy of the project, at {worktree.root}; use paths relative to your working folder. "
        "Ignored files, such as installed dependencies, are not in it. Your change is merged when you finish.",
    )
    return worktree


async def merge_worktree(runtime: Runtime, agent: Agent, worktree: Worktree) -> tuple[str, str]:
    """What to tell the parent, and why the change stayed behind, if it did."""
    kept = f"Nothing was merged, and the user's files are as they were. The change is kept in {worktree.root}."
    if lock := runtime.rights.lock(agent):
        return f"{kept} Writing is locked ({lock.label}); continue the lane to merge once it is not.", "not merged"
    merge = await worktree.merge(agent.id)
    if merge.conflicts:
        news = f"Merge conflict in {', '.join(merge.conflicts)}. {kept} Read it there and apply what is needed."
        return news, "merge conflict"
    return ("Its change was merged into the workspace." if merge.paths else ""), ""
