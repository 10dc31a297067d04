"""What a check does, and where it came from. Neither is ever read from its name."""

from typing import Literal

CheckKind = Literal["lint", "types", "build", "tests", "unknown"]
QUICKEST_FIRST: tuple[CheckKind, ...] = ("lint", "types", "build", "unknown", "tests")

# Found in the project's files; given in the settings, by `--check` or by a plan; or added or changed in the app.
Origin = Literal["found", "configured", "chosen"]
