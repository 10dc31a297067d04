"""What a session can do. Each module or package here has an `install(hub)` that adds tools, commands and hooks."""

from collections.abc import Callable

from sisyphus_agents.features import (
    attempts,
    background,
    builtin_tools,
    checks,
    conversation,
    delegation,
    examples,
    goal,
    guests,
    hooks,
    lost_jobs,
    lsp,
    markdown_commands,
    mcp,
    output_schema,
    planning,
    ralph,
    recall,
    review,
    schedule,
    scripts,
    specs,
    verdict,
    web,
)
from sisyphus_agents.orchestration.hub import Hub

# Hooks run in the order in which they are installed.
INSTALLERS: tuple[Callable[[Hub], None], ...] = (
    builtin_tools.install,
    background.install,
    lost_jobs.install,
    guests.install,
    delegation.install,
    planning.install,
    goal.install,
    ralph.install,
    recall.install,
    schedule.install,
    specs.install,
    web.install,
    mcp.install,
    scripts.install,
    hooks.install,  # before lsp, so that a language server reads a file as the user's formatter left it
    lsp.install,
    conversation.install,
    attempts.install,
    checks.install,
    examples.install,
    review.install,
    verdict.install,
    output_schema.install,  # after hooks, which may send the agent back first
    markdown_commands.install,  # last, since the user's commands take over names
)
