"""Where the project is, and where our own files are kept."""

import hashlib
import os
from pathlib import Path

import platformdirs

from sisyphus_agents.protocol.data import Data


class Places(Data, frozen=True):
    cwd: Path  # the working folder
    root: Path  # the workspace: the repository around the working folder, else that folder
    config: Path  # config.toml, agents/, skills/, commands/ and themes/
    data: Path
    origin: Path | None = None  # where `root` is a session's worktree, the workspace that it was made from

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

    def in_worktree(self, root: Path) -> "Places":
        return Places(root / self.cwd.relative_to(self.root), root, self.config, self.data, self.project)

    def outside_worktree(self) -> "Places":
        return Places(self.project / self.cwd.relative_to(self.root), self.project, self.config, self.data)

    @property
    def project_config(self) -> Path:
        return self.root / ".sisyphus"

    @property
    def project_data(self) -> Path:
        """Checkpoints, approvals and waivers of this workspace."""
        return self.data / "projects" / _folder_name(self.project)

    @property
    def sessions(self) -> Path:
        return self.data / "sessions" / _folder_name(self.outside_worktree().cwd)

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


def _folder_name(path: Path) -> str:
    return f"{path.name[:40]}-{hashlib.sha256(os.fsencode(path)).hexdigest()[:12]}"
