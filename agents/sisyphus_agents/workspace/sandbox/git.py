"""What git needs in order to read a repository whose secrets are hidden."""

import hashlib
import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from sisyphus_agents.git.run import config_variables, git, git_folders, lines_of
from sisyphus_agents.workspace.processes.scratch import Scratch
from sisyphus_agents.workspace.secret_sources import TEMPLATES

ENV_ATTRIBUTES = (".[eE][nN][vV] -diff", ".[eE][nN][vV].* -diff", *(f".env*{end} !diff" for end in TEMPLATES))


class Indexes:
    """`git diff` fails on a tracked file that it cannot read, so it gets an index that takes those for unchanged."""

    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch
        self._made: dict[Path, tuple[object, Path | None]] = {}

    def overlooking(self, root: Path, hidden: Sequence[Path]) -> dict[Path, Path]:
        names = [str(path.relative_to(root)) for path in hidden if path.is_relative_to(root)]
        index = git_folders(root)[0] / "index"
        if not names or not index.is_file():
            return {}
        state = (names, (status := index.stat()).st_ino, status.st_mtime_ns)
        known, copy = self._made.get(index, (None, None))
        if known != state or (copy and not copy.exists()):
            copy = self._copy(root, index, names)
            self._made[index] = (state, copy)
        return {index: copy} if copy else {}

    def _copy(self, root: Path, index: Path, names: list[str]) -> Path | None:
        plain = {"GIT_CONFIG_GLOBAL": os.devnull}
        overlook = ("-c", "core.splitIndex=false", "update-index", "--assume-unchanged", "-z", "--stdin")
        try:
            if not (tracked := git(root, "ls-files", "-z", "--", *names, env=plain)):
                return None
            copy = self._scratch.new_file("index")
            shutil.copy2(index, copy)
            git(root, *overlook, feed=tracked, env=plain | {"GIT_INDEX_FILE": str(copy)})
        except (OSError, subprocess.TimeoutExpired):
            return None  # the files stay hidden all the same
        return copy


class Attributes:
    """Hiding a file does not hide its history, so git is told that the file is binary, and shows no line of it."""

    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch
        self._users: list[str] | None = None

    def variables(self, root: Path, env: Mapping[str, str], lines: Sequence[str]) -> dict[str, str]:
        """Git reads one global file of attributes, so ours starts with the user's."""
        if self._users is None:
            self._users = lines_of(_global_attributes(root, env))
        content = os.fsencode("\n".join([*self._users, *lines, ""]))
        file = self._scratch.fixed(f"attributes-{hashlib.sha256(content).hexdigest()[:12]}", content)
        return config_variables(env, {"core.attributesFile": str(file)})


def _global_attributes(root: Path, env: Mapping[str, str]) -> Path:
    argv = ["git", "config", "--path", "core.attributesFile"]
    try:
        return root / os.fsdecode(subprocess.run(argv, cwd=root, env=env, capture_output=True, check=True).stdout[:-1])
    except (OSError, subprocess.CalledProcessError):
        return Path(env.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "git/attributes"
