"""What one sandboxed command may see and change, whichever system enforces it."""

import os
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.config.layers import Config
from sisyphus_agents.config.paths import real_path
from sisyphus_agents.git.checkout.location import checkout_homes, holder_of, prepare_home
from sisyphus_agents.git.layout import git_folders
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.workspace.confinement import Confinement
from sisyphus_agents.workspace.denied import MOST_HIDDEN
from sisyphus_agents.workspace.processes.scratch import Scratch
from sisyphus_agents.workspace.sandbox.git import Attributes, Indexes
from sisyphus_agents.workspace.secrets import REGISTRY_LOGINS, Secrets, granted_paths, is_env_file

PROTECTED = (".git", ".sisyphus", ".claude", ".agents", ".mcp.json")


class Policy(Data, frozen=True):
    """Everything can be read and nothing written, but for these. Where paths nest, the innermost decides."""

    root: Path
    scratch: Path
    temp: Path
    writable: tuple[Path, ...]
    read_only: tuple[Path, ...]
    hidden: tuple[Path, ...]
    env_files: tuple[Path, ...]  # hidden too
    substitutes: dict[Path, Path]  # files that are shown in place of others
    reserved: tuple[Path, ...]  # read-only even if they do not exist yet
    sockets: tuple[Path, ...]
    ports: tuple[int, ...]
    cache: Path
    walled: bool = True  # if not, what is hidden is the only limit
    network: bool = False  # it shares the host's
    private: tuple[Path, ...] = ()  # folders that it finds empty, and whose contents end with it
    copied: tuple[Path, ...] = ()  # read-only files, of which it may be given a copy that ends with it
    loose_home: bool = False  # it can add to the top of the home folder, and what it adds ends with it


class Policies:
    def __init__(self, config: Config, secrets: Secrets, scratch: Scratch) -> None:
        self._config, self._secrets, self._scratch = config, secrets, scratch
        self._indexes = Indexes(scratch)
        self.attributes = Attributes(scratch)

    def make(self, root: Path, confinement: Confinement) -> Policy:
        """Return what a command in `root` may write, what it may only read, and what is hidden from it."""
        grants = self._config.settings.sandbox
        ours = self._our_folders()
        granted = self._granted(root, confinement, ours)
        cache = self._cache()
        added = self._config.added_to(root)
        folders = dict.fromkeys((root, self._config.places.project.resolve(), *added))
        found = [path for folder in folders for path in self._search(folder)]
        reserved = _protected_in(root, *added) if confinement.writes else ()
        read_only = self._read_only(root, reserved, found)

        hidden = [*ours, real_path(self._config.places.key_file)]
        env_files = []
        if not confinement.secrets:
            hidden += self._secret_places()
            env_files = self._secret_env_files(found)
            read_only += self._opened_secrets(hidden, granted)
        denied = self._denied(root, confinement)
        hidden += denied

        writable = [self._scratch.temp, cache, *granted]
        if confinement.writes:
            writable += [root] if confinement.stand_in else [root, *added]
        if confinement.sandboxed and not confinement.stand_in:
            read_only += self._unchangeable(root, writable, hidden)[: MOST_HIDDEN - len(denied)]
        return Policy(
            root=root,
            scratch=self._scratch.root,
            temp=confinement.temp or self._scratch.temp,
            writable=tuple(writable),
            read_only=tuple(path for path in dict.fromkeys(read_only) if path not in writable),
            hidden=tuple(dict.fromkeys(hidden)),
            env_files=tuple(dict.fromkeys(env_files)),
            substitutes=self._indexes.overlooking(root, [*env_files, *denied]),
            reserved=reserved,
            sockets=granted_paths(grants.sockets, root),
            ports=grants.ports,
            cache=cache,
        )

    def hiding_secrets(self, root: Path, confinement: Confinement) -> Policy:
        """Return the policy for a command that may leave the sandbox, but was not shown the secrets."""
        policy = self.make(root, Confinement(sandboxed=False))
        logins = {real_path(Path.home() / name) for name in REGISTRY_LOGINS if confinement.hidden_secrets != "all"}
        # An isolated lane works among our data.
        hidden = (path for path in policy.hidden if path not in logins and not root.is_relative_to(path))
        opened = (path for path in self._secrets.opened if path in policy.read_only)
        return replace(policy, hidden=tuple(hidden), read_only=tuple(opened), walled=False)

    def _our_folders(self) -> list[Path]:
        """Return the folders of our data and of all checkouts. They are made, since only what exists is hidden."""
        places = self._config.places
        data = places.data.resolve()
        _made(data)
        with suppress(OSError):  # then no checkout can be made there either
            prepare_home(places)
        return [data, *(home for home in checkout_homes(places) if not _under(home, data))]

    def _granted(self, root: Path, confinement: Confinement, ours: list[Path]) -> list[Path]:
        """Return what the settings open for writing. Only what exists can be opened or protected."""
        places = self._config.places
        config = places.config.resolve()
        closed = [config, *ours] if confinement.writes else [config, *ours, root, places.project.resolve()]
        named = granted_paths(self._config.settings.sandbox.write, root)
        granted = [path for path in named if not _under(path, *closed)]
        for folder in (config, *(path for path in granted if not _under(path, root))):
            if not os.path.lexists(folder):
                _made(folder)
        return granted

    def _cache(self) -> Path:
        cache = self._config.places.project_data.resolve() / "cache"
        return cache if _made(cache) else self._scratch.temp / "cache"

    def _read_only(self, root: Path, reserved: tuple[Path, ...], found: list[Path]) -> list[Path]:
        places = self._config.places
        project = places.project.resolve()
        added = self._config.added_to(root)
        protected = [*_protected_in(project), *reserved]
        protected += [path for folder in (root, project, *added) for path in git_folders(folder)]
        protected += [path for path in found if path.name in PROTECTED]
        read_only = [places.config.resolve(), project, root, *added, self._scratch.root, *map(real_path, protected)]
        if holder := holder_of(root):  # for its links to the project's neighbours
            read_only.append(holder)
        return read_only

    def _secret_places(self) -> list[Path]:
        return [path for path in map(real_path, self._secrets.places) if not self._secrets.is_opened(path)]

    def _secret_env_files(self, found: list[Path]) -> list[Path]:
        candidates = (*found, *Path.home().glob(".env*"))
        return [real_path(path) for path in candidates if is_env_file(path.name) and self._secrets.is_secret(path)]

    def _opened_secrets(self, hidden: list[Path], granted: list[Path]) -> list[Path]:
        """Return what the settings open for reading inside what is hidden. The provider keys are never among it."""
        key_file = real_path(self._config.places.key_file)
        opened = (path for path in self._secrets.opened if path != key_file)
        return [path for path in opened if _under(path, *hidden) and not _under(path, *granted)]

    def _denied(self, root: Path, confinement: Confinement) -> list[Path]:
        if not confinement.sandboxed:
            return []
        return self._secrets.denied.find(root, searching=confinement.searches)[:MOST_HIDDEN]

    def _unchangeable(self, root: Path, writable: list[Path], hidden: list[Path]) -> list[Path]:
        """Inside a hidden folder, a read-only path would be shown again, so those are left out."""
        found = self._secrets.unchangeable.find(root, searching=False)
        return [path for path in found if _under(path, *writable) and not _under(path, *hidden)]

    def _search(self, root: Path) -> list[Path]:
        """Env files and repositories, nearest first."""
        paths = self._secrets.survey.settings(root)
        return [Path(path) for path in paths if path.endswith("/.git") or is_env_file(os.path.basename(path))]


def _protected_in(*folders: Path) -> tuple[Path, ...]:
    return tuple(folder / name for folder in folders for name in PROTECTED)


def _made(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return False
    return True


def _under(path: Path, *folders: Path) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)
