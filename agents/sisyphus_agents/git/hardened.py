"""GitPython, made to start git as `run.py` does. Importing this imports GitPython, which is slow and needs git."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from git import Git
from sisyphus_agents.git.repository import reading_only
from sisyphus_agents.git.run import NO_PROGRAMS
from sisyphus_agents.git.variables import environment


class HardenedGit(Git):
    """Only GitPython's commands are used. Its `Repo` reads git's files itself, which fails on the newer formats."""

    def __init__(self, root: Path) -> None:
        super().__init__("/")  # it would expand a `$` in the root, and run elsewhere if the root were gone
        self._root = root

    def execute(self, command: Sequence[str], **options: Any) -> Any:  # type: ignore[override]
        variables = environment(reading_only(self._root))
        # GitPython passes on all of our variables and has no way to drop one, so `env` drops them.
        dropped = [word for name in os.environ.keys() - variables.keys() for word in ("-u", name)]
        hardened = ["env", *dropped, "git", "-C", str(self._root), *NO_PROGRAMS, *command[1:]]
        return super().execute(hardened, env=variables, start_new_session=True, **options)

    def _parse_object_header(self, header_line: str) -> tuple[str, str, int]:
        """Read the line that `git cat-file --batch` puts before an object. GitPython's own rejects SHA-256."""
        name, kind, size = header_line.split()
        return name, kind, int(size)
