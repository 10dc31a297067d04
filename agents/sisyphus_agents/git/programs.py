"""Makes git start the filters and merge drivers that its settings name in another folder than the one it works in.

Git starts them at the top of the work tree. There `./clean.sh` or `python -m strip` is whatever an agent has written.
"""

import re
from collections.abc import Mapping
from pathlib import Path

from sisyphus_agents.git.variables import config_variables, users_settings

_FOLDER = "SISYPHUS_PROGRAMS_FOLDER"
_ENTER_FOLDER = f'cd "${_FOLDER}" || exit 129; unset GIT_DIR GIT_WORK_TREE GIT_PREFIX'
_FILTER_KEY = re.compile(r"filter\..+\.(clean|smudge|process)")
_DRIVER_KEY = re.compile(r"merge\..+\.driver")
# LFS runs nothing of the work tree's, and takes the size of what it is given from the file of that name.
_LFS = re.compile(r"git[- ]lfs [\w %-]+")


def started_in(folder: Path, settings: Mapping[str, str]) -> dict[str, str]:
    """Return the variables with which git starts the programs among these settings in a folder.

    An empty setting is passed on, and turns its program off.
    """
    moved = {}
    for key, command in settings.items():
        if not command:
            moved[key] = ""
        elif _FILTER_KEY.fullmatch(key) and not _LFS.fullmatch(command):
            moved[key] = _moved_filter(key, command)
        elif _DRIVER_KEY.fullmatch(key):
            moved[key] = _moved_driver(command)
    return config_variables(users_settings(), moved) | {_FOLDER: str(folder)}


def _moved_filter(key: str, command: str) -> str:
    moved = f"{_ENTER_FOLDER}\n{command}"
    if key.endswith(".clean") and "%f" in command:
        # One that left its input unread has read another folder's file of that name, which would hide a change.
        return f"({moved}\n) && test $(wc -c) -eq 0"
    return moved


def _moved_driver(command: str) -> str:
    """Git names a driver's three temporary files by relative paths, so they go along, and the result comes back."""
    lines = [
        f'cp %O %A %B "${_FOLDER}" || exit 129',
        f"({_ENTER_FOLDER}\n{command}\n)",
        "status=$?",
        f'cp "${_FOLDER}"/%A %A || status=129',
        f'rm -f "${_FOLDER}"/%O "${_FOLDER}"/%A "${_FOLDER}"/%B',
        "exit $status",
    ]
    return "\n".join(lines)
