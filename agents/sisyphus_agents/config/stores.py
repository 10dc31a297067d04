"""Knows which of the stores in the data folder belongs to which project, wherever the project is now.

A store is named after the path where its project was first seen, and never moves. `projects.json` says which folder
each store belongs to. A store that it does not list belongs to the folder at its path.
"""

import fcntl
import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from sisyphus_agents.config.files import unwritable, write_atomically
from sisyphus_agents.config.identity import (
    Identity,
    Landmarks,
    find_renamed,
    has_landmarks,
    has_other_repository,
    identity_of,
    is_disk_present,
    is_newer_than,
    landmarks_of,
)
from sisyphus_agents.protocol.data import Data

TRUST_FILE = "trusted.toml"


class Store(Data, frozen=True):
    """The sessions, checkpoints, approvals and worktrees of one project."""

    first_path: str
    number: int = 0  # how many other projects had that path before

    def project_data(self, data: Path) -> Path:
        return data / "projects" / self._folder_name(Path())

    def sessions(self, data: Path, subfolder: Path) -> Path:
        """Return the folder of the logs of the sessions that were started in this part of the project."""
        return data / "sessions" / self._folder_name(subfolder)

    def _folder_name(self, subfolder: Path) -> str:
        path = self.first_path / subfolder
        name = f"{path.name[:40]}-{hashlib.sha256(os.fsencode(path)).hexdigest()[:12]}"
        return f"{name}-{self.number}" if self.number else name


class Project(Data, frozen=True):
    """The folder that a store belongs to, as it was last seen."""

    store: Store
    path: str
    identity: Identity
    landmarks: Landmarks
    is_repository: bool
    former_paths: tuple[str, ...] = ()
    has_stale_links: bool = False  # its worktrees still name a former path

    @property
    def folder(self) -> Path:
        return Path(self.path)

    @property
    def is_in_place(self) -> bool:
        return self.is_at(self.folder, identity_of(self.folder))

    def is_at(self, folder: Path, identity: Identity | None) -> bool:
        """Say whether this folder is the project's own, and no copy of it."""
        if identity is None or not identity.is_same(self.identity):
            return False
        if identity.born:
            return True
        # With no time of birth, the inode may be that of a deleted folder.
        if folder == self.folder:
            return not has_other_repository(folder, self.landmarks)
        return has_landmarks(folder, self.landmarks)

    @property
    def is_missing(self) -> bool:
        """Say whether its folder is neither where it was nor nearby under another name."""
        return not self.is_in_place and self.renamed_to() is None

    def renamed_to(self) -> Path | None:
        found = find_renamed(self.folder, self.identity)
        return found if found and self.is_at(found, self.identity) else None

    def was_carried_to(self, folder: Path, identity: Identity) -> bool:
        """Say whether it was moved to this folder on another disk, or put back in its place from a backup."""
        # A move within a disk keeps the identity, so what has another one there is a copy.
        changed_disk = identity.device != self.identity.device and is_disk_present(self.folder, self.identity)
        if not (changed_disk or folder == self.folder):
            return False
        return has_landmarks(folder, self.landmarks) and self.is_missing


class Stores:
    def __init__(self, data: Path) -> None:
        self._data = data
        self._file = data / "projects.json"

    def projects(self) -> list[Project]:
        """Read by the standard decoder, which takes paths that are not UTF-8."""
        try:
            return msgspec.convert(json.loads(self._file.read_bytes()), list[Project])
        except (OSError, ValueError, msgspec.ValidationError):
            return []

    def project_of(self, store: Store) -> Project | None:
        return next((project for project in self.projects() if project.store == store), None)

    def store_of(self, folder: Path) -> Store:
        """Find a project's store, and note it if the project has moved here. Raises UsageError."""
        projects, identity = self.projects(), identity_of(folder)
        if identity is None:
            return next((project.store for project in projects if project.folder == folder), Store(str(folder)))
        for project in projects:
            if project.is_at(folder, identity):
                # A mount can show one folder at two paths.
                if project.folder != folder and not project.is_in_place:
                    self.assign(project.store, folder)
                return project.store
        for project in projects:
            if project.was_carried_to(folder, identity):
                self.assign(project.store, folder)
                return project.store
        return self._unlisted_store(folder, identity, projects)

    def remember(self, store: Store, folder: Path) -> None:
        """Note how to know a project's folder again. Raises UsageError."""
        known = self.project_of(store)
        if known is None or (known.folder == folder and known.is_in_place and known != _as_it_is(known, folder)):
            self.assign(store, folder)

    def assign(self, store: Store, folder: Path) -> None:
        """Make a store this folder's only one. Trust goes along only with the very same folder. Raises UsageError."""
        if not (identity := identity_of(folder)):
            return
        with self._changing() as projects:
            known = next((project for project in projects if project.store == store), None)
            if not (known.is_at(folder, identity) if known else self._is_first_owner(store, folder, identity)):
                (store.project_data(self._data) / TRUST_FILE).unlink(missing_ok=True)
            project = _as_it_is(known or Project(store, store.first_path, identity, {}, False), folder)
            projects[:] = [other for other in projects if other.store != store and not other.is_at(folder, identity)]
            projects.append(project)

    def note_relinked(self, store: Store) -> None:
        with self._changing() as projects:
            projects[:] = [replace(each, has_stale_links=False) if each.store == store else each for each in projects]

    def _unlisted_store(self, folder: Path, identity: Identity, projects: list[Project]) -> Store:
        taken = {project.store.number for project in projects if _has_used_path(project, folder)}
        store = Store(str(folder))
        while store.number in taken or not self._is_first_owner(store, folder, identity):
            store = replace(store, number=store.number + 1)
        return store

    def _is_first_owner(self, store: Store, folder: Path, identity: Identity) -> bool:
        """Say whether a store that is not listed can have been made for this folder."""
        if store.first_path != str(folder):
            return False
        times = []
        for kept in (store.project_data(self._data), store.sessions(self._data, Path())):
            with suppress(OSError), os.scandir(kept) as entries:
                times += [entry.stat().st_ctime_ns for entry in entries]
        return not times or not is_newer_than(folder, identity, max(times))

    @contextmanager
    def _changing(self) -> Iterator[list[Project]]:
        try:
            self._data.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self._file.with_suffix(".lock").open("a") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                projects = self.projects()
                yield projects
                write_atomically(self._file, json.dumps(msgspec.to_builtins(projects)).encode(), mode=0o600)
        except OSError as error:
            raise unwritable(self._file, error) from None


def _as_it_is(project: Project, folder: Path) -> Project:
    if folder != project.folder:
        former_paths = tuple(dict.fromkeys([*project.former_paths, project.path]))
        project = replace(project, path=str(folder), former_paths=former_paths, has_stale_links=True)
    return replace(
        project,
        identity=identity_of(folder) or project.identity,
        landmarks=landmarks_of(folder),
        is_repository=os.path.exists(folder / ".git"),
    )


def _has_used_path(project: Project, folder: Path) -> bool:
    """Say whether another project may keep sessions under this path. A repository does so for its subfolders too."""
    first = Path(project.store.first_path)
    if first == folder:
        return True
    return project.is_repository and folder.is_relative_to(first) and not project.is_at(first, identity_of(first))
