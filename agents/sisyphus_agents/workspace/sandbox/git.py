"""What git needs in order to read a repository whose secrets are hidden."""

import hashlib
import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from sisyphus_agents.git.layout import layout_of, users_file
from sisyphus_agents.git.repository import Repository
from sisyphus_agents.git.variables import config_variables
from sisyphus_agents.protocol.secret_names import TEMPLATES
from sisyphus_agents.workspace.processes.scratch import Scratch

ENV_ATTRIBUTES = (".[eE][nN][vV] -diff", ".[eE][nN][vV].* -diff", *(f".env*{end} !diff" for end in TEMPLATES))


class Indexes:
    """`git diff` fails on a tracked file that it cannot read, so it gets an index that takes those for unchanged."""

    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch
        self._made: dict[Path, tuple[object, Path | None]] = {}

    def overlooking(self, root: Path, hidden: Sequence[Path]) -> dict[Path, Path]:
        names = [str(path.relative_to(root)) for path in hidden if path.is_relative_to(root)]
        index = layout_of(root).own / "index"
        if not names or not index.is_file():
            return {}
        state = (names, (status := index.stat()).st_ino, status.st_mtime_ns)
        known, copy = self._made.get(index, (None, None))
        if known != state or (copy and not copy.exists()):
            copy = self._copy(root, index, names)
            self._made[index] = (state, copy)
        return {index: copy} if copy else {}

    def _copy(self, root: Path, index: Path, names: list[str]) -> Path | None:
        overlook = ("-c", "core.splitIndex=false", "update-index", "--assume-unchanged", "-z", "--stdin")
        try:
            repository = Repository(root)
            if not (tracked := repository("ls-files", "-z", "--", *names)):
                return None
            copy = self._scratch.new_file("index")
            shutil.copy2(index, copy)
            repository(*overlook, feed=tracked, env={"GIT_INDEX_FILE": str(copy)})
        except OSError:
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
            self._users = _global_attributes(root)
        content = os.fsencode("\n".join([*self._users, *lines, ""]))
        file = self._scratch.fixed(f"attributes-{hashlib.sha256(content).hexdigest()[:12]}", content)
        return config_variables(env, {"core.attributesFile": str(file)})


def _global_attributes(root: Path) -> list[str]:
    try:
        return os.fsdecode(users_file(root, "core.attributesFile", usual_name="attributes").read_bytes()).splitlines()
    except OSError:
        return []
