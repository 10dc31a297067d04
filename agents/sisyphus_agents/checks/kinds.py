"""What a check does, and where it came from. Neither is ever read from its name."""

from typing import Literal

from sisyphus_agents.protocol.data import Data

CheckKind = Literal["lint", "types", "build", "migrations", "tests", "unknown"]
QUICKEST_FIRST: tuple[CheckKind, ...] = ("lint", "types", "build", "migrations", "unknown", "tests")

# Found in the project's files; given in the settings, by `--check` or by a plan; or added or changed in the app.
Origin = Literal["found", "configured", "chosen"]

# Why a run shows nothing, though it may be green. A runner that we know is made to run whole and unchanged instead.
Flaw = Literal["picks-tests", "rewrites-snapshots"]


class MissingTool(Data, frozen=True):
    """A linter or type checker that the project configures, and that is not installed. It measures nothing."""

    name: str
    kind: CheckKind
    folder: str  # from the root; empty for the root itself
