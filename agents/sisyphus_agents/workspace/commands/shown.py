"""Finds the files and folders whose contents a command may have shown, from its text and from its output."""

import os
import re
from pathlib import Path

from sisyphus_agents.config.paths import real_path
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.workspace.commands import reach
from sisyphus_agents.workspace.commands.analysis import analyse
from sisyphus_agents.workspace.commands.words import Word
from sisyphus_agents.workspace.secret_names import may_hold_settings

_MOST_PATHS = 300
# A path that leads out of the working folder. It may stand in a loop's list, an assignment or an inline script.
_OUTWARD_PATH = re.compile(r"""(?<![\w.:/*-])(?:\.\.|~|\$HOME|\$\{HOME\}|(?=/[\w.]))(?:/[^\s"'`;|&<>(),:]*)?""")
_VARIABLE = re.compile(r"(?<=.)\$(?:\w+|\{\w+\})")
_PATH_OF_A_HIT = re.compile(r"(?m)^([^:\n]{1,1000}):")


class Reached(Data, frozen=True):
    files: list[Path]
    folders: list[Path]
    is_search: bool  # it may open anything under those folders


def reached_by(command: str, cwd: Path) -> Reached:
    """Return what a command's text names. This errs towards too much, since it decides only what is masked. Blocks."""
    script = analyse(command)
    starts = reach.folders(script, cwd) or {cwd}
    paths = [*starts, *reach.opened(script, cwd)]
    for text in list(dict.fromkeys(_OUTWARD_PATH.findall(command)))[:_MOST_PATHS]:
        pattern = Word(_VARIABLE.sub("*", text), "glob")
        paths += [path for start in starts for path in reach.expand(pattern, start)]
    real = list(dict.fromkeys(map(real_path, paths)))
    files = [path for path in real if os.path.isfile(path)]
    files.sort(key=lambda path: not may_hold_settings(path.name))
    return Reached(
        files=files[:_MOST_PATHS],
        folders=[path for path in real if os.path.isdir(path)][:_MOST_PATHS],
        is_search=reach.searches(script, cwd) or reach.opens_unnamed(script, cwd),
    )


def settings_in_hits(output: str, cwd: Path) -> list[Path]:
    """Return the files of settings that a search names at the start of its lines."""
    names = dict.fromkeys(_PATH_OF_A_HIT.findall(output))
    return [cwd / os.path.expanduser(name) for name in names if _may_be_settings(name)]


def _may_be_settings(path: str) -> bool:
    return "\0" not in path and may_hold_settings(os.path.basename(path))
