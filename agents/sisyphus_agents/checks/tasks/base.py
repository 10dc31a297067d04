"""What a task runner says of itself."""

from collections.abc import Callable
from typing import NamedTuple

from sisyphus_agents.checks.folder import Folder


class Task(NamedTuple):
    needs: list[str]
    recipe: list[str]


class TaskRunner(NamedTuple):
    program: str
    files: tuple[str, ...]
    tasks: Callable[[Folder, str], dict[str, Task]]  # those of one file that need no argument
