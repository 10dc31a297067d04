"""The other agents to which `sisyphus hook` adds the proof, and where each keeps its hooks."""

import os
import re
from pathlib import Path

from sisyphus_agents.protocol.data import Data

_OUR_COMMAND = re.compile(r"\bsisyphus(?:[-_]tui)?['\"]? hook run\b")


class OtherAgent(Data, frozen=True):
    name: str  # on the command line
    title: str
    folder: str  # of its settings, in the user's home or in a project
    home_variable: str  # moves the user's folder elsewhere
    file: str
    last_step: str  # what the user has to do before a new hook runs

    def hooks_file(self, project: Path | None = None) -> Path:
        """Return the file with the hooks of a project, or else with the user's own."""
        if project:
            return project / self.folder / self.file
        home = os.environ.get(self.home_variable) or f"~/{self.folder}"
        return Path(os.path.abspath(os.path.expanduser(home)), self.file)


CLAUDE = OtherAgent(
    name="claude",
    title="Claude Code",
    folder=".claude",
    home_variable="CLAUDE_CONFIG_DIR",
    file="settings.json",
    last_step="Each change is proved when Claude Code stops. Start it again if it is open.",
)
CODEX = OtherAgent(
    name="codex",
    title="Codex",
    folder=".codex",
    home_variable="CODEX_HOME",
    file="hooks.json",
    last_step="Each change is proved when Codex stops, once you have trusted the hook: start Codex, and type /hooks.",
)
OTHER_AGENTS = {agent.name: agent for agent in (CLAUDE, CODEX)}
# What these programs keep in a project for themselves, such as the user's approvals. It is no part of a change.
BOOKKEEPING = (".claude/settings.local.json", ".claude/worktrees")


def is_our_hook(handler: object) -> bool:
    """Say whether an entry of a `hooks` list is one that `sisyphus hook install` wrote."""
    return isinstance(handler, dict) and bool(_OUR_COMMAND.search(str(handler.get("command"))))
