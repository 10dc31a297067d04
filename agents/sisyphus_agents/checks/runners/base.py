"""What an ecosystem says of itself."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import NamedTuple

from sisyphus_agents.checks.folder import Commands, Folder
from sisyphus_agents.checks.report import Probe, Report


class Package(NamedTuple):
    folder: Folder
    name: str
    needs: Collection[str]  # the names of other packages


@dataclass(frozen=True)
class Ecosystem:
    language: str
    files: str  # a pattern for the paths that are its own
    manifests: tuple[str, ...]  # globs
    runners: str  # a pattern for a command that runs its tests
    checks: Callable[[Folder], Commands]
    # Asks its runners for a report, and gives the variables for a check's environment.
    prepare: Callable[[Probe], dict[str, str]] = lambda probe: {}
    read: Callable[[Probe, Report], None] = lambda probe, report: None
    # Every package of the workspace that a folder belongs to.
    packages: Callable[[Folder], list[Package]] = lambda folder: []
    # Whether a folder's tests are only those of the packages below it.
    only_delegates: Callable[[Folder], bool] = lambda folder: False


def dependants(folder: Folder, packages: list[Package]) -> list[Folder]:
    """The packages that need it, directly or not, each after those that it needs."""
    reached = [one for one in packages if one.folder == folder]
    for one in reached:
        reached += [other for other in packages if one.name in other.needs and other not in reached]
    waiting, ordered = reached[1:], []
    while waiting:
        names = {one.name for one in waiting}
        ready = [one for one in waiting if names.isdisjoint(one.needs)] or waiting[:1]
        ordered += ready
        waiting = [one for one in waiting if one not in ready]
    return [one.folder for one in ordered]
