"""Asks git which files of settings it ignores, and which secrets its own settings hold."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from sisyphus_agents.git.run import git, listed, names
from sisyphus_agents.project.generated import is_venv, kind_of_name
from sisyphus_agents.workspace import secret_values
from sisyphus_agents.workspace.files.stamps import Stamp, stamp_of
from sisyphus_agents.workspace.secret_values import Found

_SECONDS = 10


class RepositorySecrets:
    """What git says about one folder. It is asked again only when an answer may have changed. Every method blocks."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._exists: bool | None = None
        self._is_private: dict[str, bool] = {}  # by file
        self._rule_stamps: dict[str, Stamp | None] = {}  # of the files that say what is ignored
        self._settings_stamps: dict[Path, Stamp | None] = {}

    def private_files(self, paths: Sequence[str]) -> list[str] | None:
        """Return the files that people keep out of git, or None if the folder is in no repository.

        Those that tools make, such as the files of an ignored `dist/`, are left out.
        """
        self._forget_if_rules_changed(paths)
        if self._exists is None:
            self._exists = self._ask("rev-parse", "--is-inside-work-tree").startswith(b"true")
        if not self._exists:
            return None
        if unknown := [path for path in paths if path not in self._is_private]:
            self._is_private |= self._judge(unknown)
        return [path for path in paths if self._is_private[path]]

    def new_in_settings(self) -> list[Found]:
        """Return the secrets of git's settings, or none if those have not changed since the last call."""
        known = self._settings_stamps
        if known and all(stamp_of(path) == stamp for path, stamp in known.items()):
            return []
        # Git names only the files that exist, so the usual ones are watched in any case.
        watched = (self._folder / ".git/config", Path.home() / ".gitconfig", Path.home() / ".config/git/config")
        self._settings_stamps = {path: stamp_of(path) for path in watched}
        fields = names(self._ask("config", "--list", "--show-origin", "-z"))
        found: list[Found] = []
        for origin, setting in zip(fields[::2], fields[1::2], strict=False):
            if origin.startswith("file:"):
                file = self._folder / origin.removeprefix("file:")
                self._settings_stamps.setdefault(file, stamp_of(file))
            found += _in_setting(*setting.partition("\n")[::2])
        return found

    def _forget_if_rules_changed(self, paths: Sequence[str]) -> None:
        rules = {f"{self._folder}/.gitignore", f"{self._folder}/.git/info/exclude", *self._rule_stamps}
        rules.update(path for path in paths if path.endswith("/.gitignore"))
        stamps = {path: stamp_of(path) for path in rules}
        if stamps != self._rule_stamps:
            self._rule_stamps = stamps
            self._is_private = {}
            self._exists = None

    def _judge(self, paths: Sequence[str]) -> dict[str, bool]:
        # With `./`, a name that starts with a colon is no pathspec.
        relative = {path: "./" + path.removeprefix(str(self._folder)).lstrip("/") for path in paths}
        asked = {step for path in relative.values() for step in _with_folders(path)}
        # Without the index, a path in a submodule is no error.
        ignored = set(names(self._ask("check-ignore", "--no-index", "-z", "--stdin", feed=listed(asked))))
        generated = {path for path in ignored if kind_of_name(os.path.basename(path)) or is_venv(self._folder / path)}
        return {path: name in ignored and generated.isdisjoint(_with_folders(name)) for path, name in relative.items()}

    def _ask(self, *arguments: str, feed: bytes = b"") -> bytes:
        try:
            return git(self._folder, *arguments, feed=feed, env={"GIT_LITERAL_PATHSPECS": "0"}, timeout=_SECONDS)
        except (OSError, subprocess.TimeoutExpired):  # git also fails when no path is ignored
            return b""


def _with_folders(path: str) -> Iterator[str]:
    while path != ".":
        yield path
        path = path.rpartition("/")[0]


def _in_setting(key: str, value: str) -> list[Found]:
    name = key.rpartition(".")[2]
    in_value = secret_values.named("authorization" if name == "extraheader" else name, value)
    # A key can hold an address, as in `url.ADDRESS.insteadOf`, and a credential helper can hold a script.
    return [*in_value, *secret_values.named("url", key), *secret_values.by_shape(value)]
