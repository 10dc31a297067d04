"""Runs git for the program's own needs, and reads and writes its lists of paths."""

import os
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path

from sisyphus_agents.config.paths import real_path

# What `git rev-parse --local-env-vars` lists, less the settings, which name no repository.
_NAMING_A_REPOSITORY = (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_IMPLICIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_PREFIX"),
    *("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_CONFIG", "GIT_SHALLOW_FILE", "GIT_GRAFT_FILE"),
    *("GIT_NO_REPLACE_OBJECTS", "GIT_REPLACE_REF_BASE", "GIT_INTERNAL_SUPER_PREFIX", "GIT_QUARANTINE_PATH"),
)
_FINDING_PROGRAMS_AND_SETTINGS = ("PATH", "HOME", "XDG_CONFIG_HOME", "GIT_EXEC_PATH", "SUDO_UID")
# Settings that keep git from running a program which a repository names.
NO_PROGRAMS = ("core.fsmonitor=false", f"core.hooksPath={os.devnull}")


class GitError(OSError):
    """Git refused or failed. The message is git's own reason."""


def git(folder: Path, *args: str, feed: bytes = b"", env: dict[str, str] | None = None, timeout: float = 300) -> bytes:
    """Run git with no hook and no file monitor, and return what it prints.

    The user's settings apply, unless `env` names a global settings file of its own, as a private store does.
    """
    options = [word for setting in NO_PROGRAMS for word in ("-c", setting)]
    done = subprocess.run(
        ["git", *options, *args],
        cwd=folder,
        env=environment(env or {}),
        input=feed,
        capture_output=True,
        timeout=timeout,
        start_new_session=True,  # Ctrl+C must not cut short the record of what a command did
    )
    if done.returncode:
        lines = done.stderr.decode(errors="replace").strip().splitlines() or ["git failed"]
        raise GitError(next((line for line in lines if line.startswith("fatal: ")), lines[-1]).removeprefix("fatal: "))
    return done.stdout


def environment(given: Mapping[str, str]) -> dict[str, str]:
    """Return all the variables that git is started with. Nothing else is inherited."""
    variables = {name: os.environ[name] for name in _FINDING_PROGRAMS_AND_SETTINGS if name in os.environ}
    if "GIT_CONFIG_GLOBAL" not in given:
        variables |= users_settings()
    return {**variables, "GIT_NO_LAZY_FETCH": "1", "GIT_LITERAL_PATHSPECS": "1", **given}


def users_settings() -> dict[str, str]:
    """Return the variables through which the user gives git settings, such as `safe.directory` in a container."""
    return {name: value for name, value in os.environ.items() if name.startswith(("GIT_CONFIG_", "GIT_ATTR_NOSYSTEM"))}


def config_variables(env: Mapping[str, str], settings: Mapping[str, str]) -> dict[str, str]:
    """The variables that give git these settings, after any that `env` gives it."""
    first = int(given) if (given := env.get("GIT_CONFIG_COUNT", "")).isdecimal() else 0
    variables = {"GIT_CONFIG_COUNT": str(first + len(settings))}
    for number, (key, value) in enumerate(settings.items(), first):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables


def git_folders(root: Path) -> list[Path]:
    """A repository's own folder, then those that it borrows from, as a linked worktree does."""
    folders = [root / line.removeprefix("gitdir:").strip() for line in lines_of(root / ".git")[:1]] or [root / ".git"]
    folders += [folders[0] / line for line in lines_of(folders[0] / "commondir")]
    objects = folders[-1] / "objects"
    folders += [objects / line for line in lines_of(objects / "info/alternates")]
    return [real_path(folder) for folder in folders]


def lines_of(path: Path) -> list[str]:
    try:
        return os.fsdecode(path.read_bytes()).splitlines()
    except OSError:
        return []


def names(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


def listed(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def without_repository(env: Mapping[str, str]) -> dict[str, str]:
    """Drop the variables with which git points a hook at its repository, so that no other git command obeys them."""
    return {name: value for name, value in env.items() if name not in _NAMING_A_REPOSITORY}
