"""What a runner's module says of itself."""

from collections.abc import Callable
from dataclasses import dataclass

from sisyphus_agents.checks.folder import Commands, Folder
from sisyphus_agents.checks.kinds import CheckKind
from sisyphus_agents.checks.packages import Package
from sisyphus_agents.checks.report import Probe, Report


@dataclass(frozen=True, eq=False, kw_only=True)
class Runner:
    """A toolchain: how its checks are found, and how its tests are made to report."""

    language: str
    files: str  # a pattern for the names of the files that are its own
    manifests: tuple[str, ...]  # globs
    test_command: str  # a pattern for a command that runs its tests
    checks: Callable[[Folder], Commands]
    # The tools that a folder configures, and that are not installed.
    missing_tools: Callable[[Folder], dict[CheckKind, str]] = lambda folder: {}

    # Asks for a report, and gives the variables for a check's environment.
    prepare: Callable[[Probe], dict[str, str]] = lambda probe: {}
    # Reads what it wrote. JUnit files and the events of our own scripts are read for it.
    read: Callable[[Probe, Report], None] = lambda probe, report: None
    # Reads the results of a run that is still going on, where they come by none of our own scripts.
    read_so_far: Callable[[Probe, Report], None] = lambda probe, report: None

    # The top of the workspace that a folder belongs to, and every package under such a top.
    workspace_of: Callable[[Folder], Folder | None] = lambda folder: folder.top
    packages: Callable[[Folder], list[Package]] = lambda top: []
    # Whether a folder's tests are only those of the packages below it.
    only_delegates: Callable[[Folder], bool] = lambda folder: False
