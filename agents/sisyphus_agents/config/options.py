"""What the command line, or another front end, sets for one session."""

from pathlib import Path
from typing import Any

from msgspec import field

from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.records import Effort, Mode


class Options(Data, frozen=True):
    cwd: Path = field(default_factory=Path.cwd)
    home: Path | None = None  # in place of SISYPHUS_HOME
    preset: str | None = None
    model: str | None = None
    permissions: Mode | None = None
    effort: Effort | None = None  # the top agent's
    folders: tuple[str, ...] = ()  # to work in besides the workspace
    output_schema: dict[str, Any] | None = None  # a JSON Schema that the answer must fit
    max_cost: float | None = None
    resume: str | None = None  # a session's id, the start of one, or its name
    latest: bool = False
    trust: bool = False
    allow: tuple[str, ...] = ()
    # An editor's servers, as tables of the config. The user's own outrank them.
    mcp: dict[str, dict[str, Any]] = field(default_factory=dict)
    unattended: bool = False  # nobody is there to answer, so nothing waits
    approve_plan: bool = False
    checks: tuple[str, ...] = ()  # commands, as if configured
    allow_failing: bool = False  # tests that failed before the change are waived
    require_verified: bool = False  # the checks run even where a turn changed nothing
    worktree: str | None = None  # the name of a git worktree and branch to work in
    attempts: int | None = None  # how many agents try the first prompt
    detached: bool = False  # whoever opens it leaves at once
    lands: bool = False  # it is opened to land a worktree, which needs no model
    debug: Path | None = None
    watch: bool = False  # follow outside changes, for the git and evidence panels
