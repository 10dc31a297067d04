"""Runs git in the user's repository, with the user's own settings."""

import os
import shutil
import subprocess
from pathlib import Path

from sisyphus_agents.git.run import GitError, config_variables, git, names, users_settings, without_repository

PLAIN_DIFF = ("-M", "--no-ext-diff", "--no-textconv", "--ignore-submodules=dirty")


class Repository:
    """Runs none of the repository's programs, but for its `filters` where the user stages a file."""

    def __init__(self, root: Path, folder: Path | None = None, *, filters: bool = False) -> None:
        if not os.path.exists(root / ".git"):
            raise GitError("not a git repository")
        if not shutil.which("git"):
            raise GitError("git is not installed")
        self._folder = folder or root
        self._env = {"GIT_OPTIONAL_LOCKS": "0"}
        if filters:  # a filter may need the user's keys, agents and proxies, and a partial clone its remote
            self._env = without_repository(os.environ) | self._env
            self._env |= {"GIT_NO_LAZY_FETCH": "0", "GIT_TERMINAL_PROMPT": "0"}
        else:
            self._switch_off_filters()

    def __call__(self, *args: str, feed: bytes = b"", env: dict[str, str] | None = None, timeout: float = 300) -> bytes:
        try:
            variables = self._env | (env or {})
            return git(self._folder, "-c", "core.quotePath=false", *args, feed=feed, env=variables, timeout=timeout)
        except (FileNotFoundError, subprocess.TimeoutExpired):
            raise GitError("the folder is gone, or git took too long") from None

    def folders(self) -> list[Path]:
        lines = self("rev-parse", "--git-dir", "--git-common-dir").splitlines()
        return [self._folder / os.fsdecode(line) for line in lines]

    def base(self) -> str:
        """HEAD, or the empty tree where there is no commit yet."""
        try:
            return self("rev-parse", "-q", "--verify", "HEAD").decode().strip()
        except GitError:
            return self("hash-object", "-t", "tree", os.devnull).decode().strip()

    def _switch_off_filters(self) -> None:
        """Comparing a file runs its clean filter. Those of the user's global settings stay."""
        rows = names(self("config", "-z", "--list", "--name-only", "--show-scope"))
        own = [key for scope, key in zip(rows[::2], rows[1::2], strict=True) if scope not in ("system", "global")]
        filters = {key.rpartition(".")[0] for key in own if key.startswith("filter.")}
        blanked = [f"{name}.{key}" for name in filters for key in ("clean", "smudge", "process", "required")]
        self._env |= config_variables(users_settings(), dict.fromkeys(blanked, ""))
