"""What one sandboxed command may see and change, whichever system enforces it."""

import os
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.config.layers import Config
from sisyphus_agents.config.paths import real_path
from sisyphus_agents.git.checkout.location import checkout_homes, holder_of, prepare_home
from sisyphus_agents.git.run import git_folders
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


class Policies:
    def __init__(self, config: Config, secrets: Secrets, scratch: Scratch) -> None:
        self._config, self._secrets, self._scratch = config, secrets, scratch
        self._indexes = Indexes(scratch)
        self.attributes = Attributes(scratch)

    def make(self, root: Path, confinement: Confinement) -> Policy:
        places, grants = self._config.places, self._config.settings.sandbox
        config, data, project = places.config.resolve(), places.data.resolve(), places.project.resolve()
        cache = places.project_data.resolve() / "cache"
        checkouts = checkout_homes(places)
        granted = [path for path in granted_paths(grants.write, root) if not _under(path, config, data, *checkouts)]
        if not confinement.writes:
            granted = [path for path in granted if not _under(path, root, project)]
        if not _made(cache):
            cache = self._scratch.temp / "cache"
        # Only what exists can be opened or protected.
        for folder in (config, data, *(path for path in granted if not _under(path, root))):
            if not os.path.lexists(folder):
                _made(folder)
        with suppress(OSError):  # then no checkout can be made there either
            prepare_home(places)

        added = self._config.added_to(root)
        found = [path for folder in dict.fromkeys((root, project, *added)) for path in self._search(folder)]
        reserved = tuple(top / name for top in (root, *added) for name in PROTECTED) if confinement.writes else ()
        protected = [*(project / name for name in PROTECTED), *reserved, *git_folders(root), *git_folders(project)]
        protected += [path for folder in added for path in git_folders(folder)]
        protected += [path for path in found if path.name in PROTECTED]
        read_only = [config, project, root, *added, self._scratch.root, *map(real_path, protected)]

        if holder := holder_of(places, root):  # for its links to the project's neighbours
            read_only.append(holder)

        hidden = [data, real_path(places.key_file)]
        hidden += [real_path(home) for home in checkouts if not _under(home, data) and os.path.isdir(home)]
        env_files = []
        if not confinement.secrets:
            hidden += [path for path in map(real_path, self._secrets.places) if not self._secrets.is_opened(path)]
            found += Path.home().glob(".env*")
            env_files = [real_path(path) for path in found if is_env_file(path.name) and self._secrets.is_secret(path)]
            read_only += [
                path
                for path in self._secrets.opened
                if _under(path, *hidden) and not _under(path, *granted) and path != real_path(places.key_file)
            ]
        denied = self._secrets.denied.find(root, searching=confinement.searches) if confinement.sandboxed else []
        denied = denied[:MOST_HIDDEN]
        hidden += denied
        substitutes = self._indexes.overlooking(root, [*env_files, *denied])
        writable = [self._scratch.temp, cache, *granted, *[root] * confinement.writes]
        writable += added if confinement.writes and not confinement.stand_in else ()
        if confinement.sandboxed and not confinement.stand_in:
            # Inside a hidden folder, a read-only path would be shown again.
            kept = self._secrets.unchangeable.find(root, searching=False)
            kept = [path for path in kept if _under(path, *writable) and not _under(path, *hidden)]
            read_only += kept[: MOST_HIDDEN - len(denied)]
        return Policy(
            root=root,
            scratch=self._scratch.root,
            temp=self._scratch.temp,
            writable=tuple(writable),
            read_only=tuple(path for path in dict.fromkeys(read_only) if path not in writable),
            hidden=tuple(dict.fromkeys(hidden)),
            env_files=tuple(dict.fromkeys(env_files)),
            substitutes=substitutes,
            reserved=reserved,
            sockets=granted_paths(grants.sockets, root),
            ports=grants.ports,
            cache=cache,
        )

    def veil(self, root: Path, confinement: Confinement) -> Policy:
        """For a command that may leave the sandbox, but was not shown the secrets."""
        policy = self.make(root, Confinement(sandboxed=False))
        logins = {real_path(Path.home() / name) for name in REGISTRY_LOGINS if confinement.veil != "all"}
        # An isolated lane works among our data.
        hidden = (path for path in policy.hidden if path not in logins and not root.is_relative_to(path))
        opened = (path for path in self._secrets.opened if path in policy.read_only)
        return replace(policy, hidden=tuple(hidden), read_only=tuple(opened), walled=False)

    def _search(self, root: Path) -> list[Path]:
        """Env files and repositories, nearest first."""
        paths = self._secrets.survey.settings(root)
        return [Path(path) for path in paths if path.endswith("/.git") or is_env_file(os.path.basename(path))]


def _made(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return False
    return True


def _under(path: Path, *folders: Path) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)
