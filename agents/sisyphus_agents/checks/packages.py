"""The packages of a workspace, and which of them need which."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from sisyphus_agents.checks.folder import Folder


class Package(NamedTuple):
    folder: Folder
    name: str
    needs: Collection[str]  # the names of other packages


class PackageGraph:
    def __init__(self, packages: Iterable[Package]) -> None:
        self._names: dict[Folder, str] = {}
        self._users: defaultdict[str, list[Folder]] = defaultdict(list)
        for package in packages:
            self._names[package.folder] = package.name
            for name in package.needs:
                self._users[name].append(package.folder)

    def dependants(self, folder: Folder) -> list[Folder]:
        """Return the packages that need it, directly or not, each after those that it needs."""
        if folder not in self._names:
            return []
        # A package is finished once all that need it are, so the reverse is an order to build in.
        finished: list[Folder] = []
        seen = {folder}
        path = [(folder, self._users_of(folder))]
        while path:
            current, users = path[-1]
            if not users:
                finished.append(current)
                path.pop()
            elif (user := users.pop()) not in seen:
                seen.add(user)
                path.append((user, self._users_of(user)))
        return finished[::-1][1:]

    def _users_of(self, folder: Folder) -> list[Folder]:
        return list(self._users.get(self._names[folder], ()))
