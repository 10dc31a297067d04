"""Decides what git and other programs inherit of git's variables."""

import os
from collections.abc import Mapping

# What `git rev-parse --local-env-vars` lists, and what a push adds. GIT_CONFIG_COUNT is not among them, because git
# never sets it: it is the user's own.
_SET_FOR_A_HOOK = (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_IMPLICIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_PREFIX"),
    *("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_CONFIG", "GIT_SHALLOW_FILE", "GIT_GRAFT_FILE"),
    *("GIT_NO_REPLACE_OBJECTS", "GIT_REPLACE_REF_BASE", "GIT_INTERNAL_SUPER_PREFIX", "GIT_QUARANTINE_PATH"),
    *("GIT_CONFIG_PARAMETERS", "GIT_NAMESPACE", "GIT_REFLOG_ACTION"),
)
_SET_FOR_A_COMMIT_HOOK = ("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE")
_INHERITED = ("PATH", "HOME", "XDG_CONFIG_HOME", "GIT_EXEC_PATH", "SUDO_UID")


def environment(given: Mapping[str, str]) -> dict[str, str]:
    """Return all the variables that git is started with.

    The user's settings apply, unless `given` names a global settings file of its own, as a private store does.
    """
    variables = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    if "GIT_CONFIG_GLOBAL" not in given:
        variables |= users_settings()
    return {**variables, "GIT_NO_LAZY_FETCH": "1", "GIT_LITERAL_PATHSPECS": "1", **given}


def users_settings() -> dict[str, str]:
    """Return the variables through which the user gives git settings, such as `safe.directory` in a container."""
    return {name: value for name, value in os.environ.items() if name.startswith(("GIT_CONFIG_", "GIT_ATTR_NOSYSTEM"))}


def config_variables(env: Mapping[str, str], settings: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that give git these settings, after any that `env` gives it."""
    given = env.get("GIT_CONFIG_COUNT", "")
    first = int(given) if given.isdecimal() else 0
    variables = {"GIT_CONFIG_COUNT": str(first + len(settings))}
    for number, (key, value) in enumerate(settings.items(), first):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables


def without_repository(env: Mapping[str, str]) -> dict[str, str]:
    """Drop the variables with which git points a hook at its repository, so that no other git command obeys them."""
    is_in_commit_hook = "GIT_INDEX_FILE" in env and "GIT_AUTHOR_DATE" in env
    dropped = _SET_FOR_A_HOOK + _SET_FOR_A_COMMIT_HOOK if is_in_commit_hook else _SET_FOR_A_HOOK
    return {name: value for name, value in env.items() if name not in dropped}
