"""What the permission rules are told about an agent, and what they answer."""

from pathlib import Path
from typing import Literal

from sisyphus_agents.config.paths import seen_from
from sisyphus_agents.loop.approvals import Grant
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.records import Mode
from sisyphus_agents.protocol.text import encodable
from sisyphus_agents.tools.workspace import Workspace
from sisyphus_agents.workspace.confinement import Confinement


class PermissionContext(Data, frozen=True):
    mode: Mode
    locked: str | None  # why this agent may not write now, in full sentences for the model; it holds in `full` too
    cwd: Path
    workspace: Workspace
    in_lane: bool

    @property
    def lock(self) -> str | None:
        if self.locked is None and self.mode == "read-only":
            return "Permissions are read-only. Tell the user what you would change."
        return self.locked

    def show(self, path: Path) -> str:
        return encodable(seen_from(self.workspace.root, path))


class Allow(Data, frozen=True):
    confinement: Confinement | None = None  # for a command


class Ask(Data, frozen=True):
    title: str
    detail: str = ""
    syntax: Literal["", "diff", "bash"] = ""
    remember: str = ""  # what an approval for the session or project covers; empty where it can only be given once
    confinement: Confinement | None = None  # for a command, once approved
    grants: tuple[Grant, ...] = ()
