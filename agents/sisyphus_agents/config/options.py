"""What the command line, or another front end, sets for one session."""

from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import field

from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.records import Mode

if TYPE_CHECKING:  # pydantic is slow to import, and every command loads this
    from sisyphus_agents.config.schema import McpServer


class Options(Data, frozen=True):
    cwd: Path = field(default_factory=Path.cwd)
    home: Path | None = None  # in place of SISYPHUS_HOME
    preset: str | None = None
    model: str | None = None
    permissions: Mode | None = None
    max_cost: float | None = None
    resume: str | None = None  # a session's id, or the start of one
    latest: bool = False
    trust: bool = False
    allow: tuple[str, ...] = ()
    mcp: "dict[str, McpServer]" = field(default_factory=dict)  # an editor's servers; the user's own tables outrank them
    unattended: bool = False  # nobody is there to answer, so nothing waits
    approve_plan: bool = False
    checks: tuple[str, ...] = ()  # commands, as if configured
    allow_failing: bool = False  # tests that failed before the change are waived
    require_verified: bool = False  # the checks run even where a turn changed nothing
    watch: bool = False  # follow outside changes, for the git and evidence panels
