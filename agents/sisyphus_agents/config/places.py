"""Where the project is, and where our own files are kept."""

import os
from pathlib import Path

import platformdirs
from msgspec.structs import force_setattr

from sisyphus_agents.config.stores import Store, Stores
from sisyphus_agents.protocol.data import Data

_NOT_LOOKED_UP = Store("")


class Places(Data, frozen=True):
    cwd: Path  # the working folder
    root: Path  # the workspace: the repository around the working folder, else that folder
    config: Path  # config.toml, agents/, skills/, commands/ and themes/
    data: Path
    origin: Path | None = None  # where `root` is a session's worktree, the workspace that it was made from
    store: Store = _NOT_LOOKED_UP  # what is kept for the project, under a name that outlasts a move

    def __post_init__(self) -> None:
        if self.store == _NOT_LOOKED_UP:
            force_setattr(self, "store", Stores(self.data).store_of(self.project))

    @classmethod
    def find(cls, cwd: Path, home: Path | None = None) -> "Places":
        cwd = cwd.resolve()
        if chosen := home or os.environ.get("SISYPHUS_HOME"):
            config = Path(chosen).expanduser().resolve()
            return cls(cwd, _workspace_root(cwd), config, config / "data")
        folders = platformdirs.PlatformDirs("sisyphus", appauthor=False)
        return cls(cwd, _workspace_root(cwd), folders.user_config_path, folders.user_data_path / "data")

    @property
    def project(self) -> Path:
        return self.origin or self.root

    def at(self, cwd: Path) -> "Places":
        """Return those of another working folder."""
        cwd = cwd.resolve()
        return Places(cwd, _workspace_root(cwd), self.config, self.data)

    def remember(self) -> None:
        """Note how to know the project again after a move. Raises UsageError."""
        Stores(self.data).remember(self.store, self.project)

    def in_worktree(self, root: Path) -> "Places":
        return Places(root / self.cwd.relative_to(self.root), root, self.config, self.data, self.project, self.store)

    def outside_worktree(self) -> "Places":
        cwd = self.project / self.cwd.relative_to(self.root)
        return Places(cwd, self.project, self.config, self.data, store=self.store)

    @property
    def project_config(self) -> Path:
        return self.root / ".sisyphus"

    @property
    def project_data(self) -> Path:
        """Checkpoints, approvals and waivers of this workspace."""
        return self.store.project_data(self.data)

    @property
    def sessions(self) -> Path:
        return self.store.sessions(self.data, self.cwd.relative_to(self.root))

    @property
    def logins(self) -> Path:
        """The OAuth tokens of MCP servers."""
        return self.data / "logins"

    @property
    def key_file(self) -> Path:
        return self.config / "keys.toml"


def claude_home() -> Path:
    """Where the user keeps their own Claude Code set-up."""
    return Path(os.path.abspath(os.path.expanduser(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude")))


def claude_state_file() -> Path:
    return (claude_home() if os.environ.get("CLAUDE_CONFIG_DIR") else Path.home()) / ".claude.json"


def _workspace_root(cwd: Path) -> Path:
    # A repository of dotfiles must not make the whole home folder the workspace.
    too_wide = (home := Path.home().resolve(), *home.parents)
    around = (folder for folder in (cwd, *cwd.parents) if folder not in too_wide)
    return next(
        (folder for folder in around if os.path.isfile(folder / ".git") or os.path.exists(folder / ".git/HEAD")), cwd
    )
