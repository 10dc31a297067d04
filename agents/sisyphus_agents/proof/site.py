"""What the proof needs of the place where it runs. A session supplies it, and so does `sisyphus check`."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from sisyphus_agents.changes.objects import Objects
from sisyphus_agents.changes.snapshots import Snapshot
from sisyphus_agents.checks.spec import CheckSpec
from sisyphus_agents.protocol.events import CheckProgress
from sisyphus_agents.workspace.confinement import Confinement
from sisyphus_agents.workspace.shell import Shell


class Permit(Protocol):
    async def __call__(self, check: CheckSpec, *, outside_sandbox: bool) -> Confinement:
        """Return the rights with which a check may run. Raises Refusal."""


@dataclass(frozen=True)
class InPlace:
    """Lets the checks run in the project's own folder, where their results can be used again."""

    recording: Callable[[], AbstractAsyncContextManager[None]]  # is held around a run, to see what it writes
    tree: Callable[[], Awaitable[str]]  # names the files as they stand; empty where nothing can
    commands: Callable[[], tuple[str, ...]]  # what else has run, and may have mended a failure from outside the tree


@dataclass(frozen=True)
class Site:
    root: Path
    data: Path  # the folder for what is remembered of the project
    shell: Shell
    objects: Objects
    snapshot: Callable[[], Awaitable[Snapshot]]  # raises OSError where there can be none
    is_secret: Callable[[Path], bool]
    permit: Permit
    permit_example: Callable[[str], Awaitable[Confinement]]  # for a model's command on a copy; raises Refusal
    on_progress: Callable[[CheckProgress], None]
    in_place: InPlace | None = None  # without it, no check can write in the project's folder
    screenshots: Path | None = None  # a session's own folder for those of pages
