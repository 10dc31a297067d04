"""Whether a person reads what a command prints, or an agent may."""

import os
import sys

# Coding agents set these for the commands and hooks that they run, some of which get a terminal.
_AGENT_VARIABLES = (
    "SISYPHUS_AGENT",
    "AGENT",
    "AI_AGENT",
    "CLAUDECODE",
    "CLAUDE_PROJECT_DIR",
    "CODEX_SANDBOX",
    "CODEX_THREAD_ID",
    "CURSOR_AGENT",
    "GEMINI_CLI",
    "OPENCODE",
)
# `CI` itself is not among them, since agents set it to keep programs from asking questions.
_CI_SERVICE_VARIABLES = ("GITHUB_ACTIONS", "GITLAB_CI", "BUILDKITE", "CIRCLECI", "JENKINS_URL", "TF_BUILD")


def is_read_by_a_person() -> bool:
    """It takes a sign of a person, which is a terminal or a CI service's log, and no sign of an agent.

    The lack of a sign of an agent would not do, since a hook of an agent that is not listed here has only pipes.
    """
    if any(os.environ.get(name) for name in _AGENT_VARIABLES):
        return False
    is_in_ci = any(os.environ.get(name) for name in _CI_SERVICE_VARIABLES)
    return is_in_ci or sys.stdout.isatty() or sys.stderr.isatty()
