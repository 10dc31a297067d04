"""One agent at work: the top one or a lane. What must outlast a restart is in its thread instead."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from sisyphus_agents.catalog.agents import AgentSpec
from sisyphus_agents.config.guests import is_guest
from sisyphus_agents.config.schema import Route
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.messages import ToolSchema
from sisyphus_agents.protocol.records import MAIN
from sisyphus_agents.tools.workspace import Workspace


class Prefix(Data, frozen=True):
    """What opens each request. It is built once, so that the provider's cache holds."""

    system: str
    tools: tuple[ToolSchema, ...]


@dataclass
class CommandRun:
    command: str
    could_write: bool
    failed: bool = False


@dataclass(eq=False)
class Agent:
    id: str
    spec: AgentSpec
    model: str
    route: Route
    workspace: Workspace
    cwd: Path
    parent: "Agent | None" = None
    category: str = ""
    prefix: Prefix | None = None
    seen: dict[Path, str] = field(default_factory=dict)
    instructed: set[Path] = field(default_factory=set)  # the AGENTS.md files that it has been shown
    # Of its current run, or for the top agent its turn:
    steps: int = 0
    stand_in: str = ""  # the fallback model that took over
    halted: bool = False  # the user said stop, so it takes no further step
    claims: set[Path] = field(default_factory=set)
    commands: list[CommandRun] = field(default_factory=list)
    partial: list[str] = field(default_factory=list)  # the reply that is streaming

    @property
    def is_lane(self) -> bool:
        return self.id != MAIN

    @property
    def depth(self) -> int:
        return self.parent.depth + 1 if self.parent else 0

    @property
    def current_model(self) -> str:
        return self.stand_in or self.model

    @property
    def is_guest(self) -> bool:
        """Say whether another program does this agent's work, with tools of its own in place of ours."""
        return is_guest(self.current_model)

    def start_afresh(self) -> None:
        self.steps, self.stand_in, self.halted = 0, "", False
        self.commands.clear()


class Outcome(Data, frozen=True):
    # After "spent" (the budget) and "quota" (the provider's), the work can go on later.
    kind: Literal["done", "error", "limit", "spent", "quota", "interrupted"]
    reason: str = ""
    report: str = ""  # of a call that ended the run


class Stop(Exception):
    """Ends an agent's run from anywhere within a step."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome.reason)
        self.outcome = outcome
