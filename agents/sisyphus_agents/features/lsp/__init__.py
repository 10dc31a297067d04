"""Language servers: the `lsp` tool, and new errors after an edit and at the end of a turn."""

from sisyphus_agents.features.lsp.feedback import Feedback
from sisyphus_agents.features.lsp.pool import LspPool
from sisyphus_agents.features.lsp.tool import Lsp
from sisyphus_agents.loop.agent import Agent
from sisyphus_agents.orchestration.hub import Hub


def install(hub: Hub) -> None:
    runtime = hub.runtime
    pool = LspPool(runtime.config)
    feedback = Feedback(runtime, pool)

    async def leave_worktree(agent: Agent) -> None:
        if agent.workspace.root != runtime.workspace.root:
            await pool.leave(agent.workspace)

    runtime.add_tools(Lsp(pool))
    runtime.hooks.after_tool.append(feedback.after_tool)
    runtime.hooks.before_rest.append(leave_worktree)
    runtime.hooks.closing.append(pool.close)
    hub.evidence.proving.inspectors.append(feedback.inspect)
