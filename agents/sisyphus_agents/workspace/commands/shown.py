"""Finds the files and folders that a command may show, so that their secrets are known before its output is seen."""

import os
import re
from pathlib import Path

from sisyphus_agents.config.paths import real_path
from sisyphus_agents.protocol.secret_names import may_hold_settings
from sisyphus_agents.workspace.commands import reach
from sisyphus_agents.workspace.commands.analysis import analyse, is_read_only
from sisyphus_agents.workspace.commands.words import ShellScript, Word
from sisyphus_agents.workspace.secrets import Secrets

_MOST_PATHS = 300
# A path that leads out of the working folder. It may stand in a loop's list, an assignment or an inline script.
_OUTWARD_PATH = re.compile(r"""(?<![\w.:/*-])(?:\.\.(?!\.)|~|\$HOME|\$\{HOME\}|(?=/[\w.]))(?:/[^\s"'`;|&<>(),:]*)?""")
_VARIABLE = re.compile(r"(?<=.)\$(?:\w+|\{\w+\})")
_PATH_OF_A_HIT = re.compile(r"(?m)^([^:\n]{1,1000}):")


def learn_reach(secrets: Secrets, command: str, cwd: Path, root: Path) -> None:
    """Learn the secrets of the files that a command names, and of the folders outside the workspace. Blocks."""
    script = analyse(command)
    paths = _named_paths(command, script, cwd)
    files = [path for path in paths if os.path.isfile(path)]
    files.sort(key=lambda path: not may_hold_settings(path.name))
    secrets.sources.learn_file(*files[:_MOST_PATHS])

    folders = [path for path in paths if os.path.isdir(path) and not path.is_relative_to(root)]
    is_search = bool(folders) and (reach.searches(script, cwd) or reach.opens_unnamed(script, cwd))
    if is_search:
        named = set(folders)
        folders = [folder for folder in folders if named.isdisjoint(folder.parents)]
    for folder in folders[:_MOST_PATHS]:
        secrets.sources.learn_folder(folder, whole_tree=is_search)


def learn_output(secrets: Secrets, command: str, output: str, root: Path) -> None:
    """Learn what a command printed from files that it did not name. Blocks."""
    # The gate has already kept a provably read-only command from the denied files.
    if secrets.denied.scopes and not is_read_only(analyse(command)):
        secrets.denied_lines.learn_printed(output, root)
    secrets.sources.learn_printed(output, command, root)


def settings_in_hits(output: str, cwd: Path) -> list[Path]:
    """Return the files of settings that a search names at the start of its lines."""
    names = dict.fromkeys(_PATH_OF_A_HIT.findall(output))
    return [cwd / os.path.expanduser(name) for name in names if _may_be_settings(name)]


def _named_paths(command: str, script: ShellScript, cwd: Path) -> list[Path]:
    """Return what a command's text names. This errs towards too much, since it decides only what is masked."""
    starts = reach.folders(script, cwd) or {cwd}
    paths = [*starts, *reach.opened(script, cwd)]
    for text in list(dict.fromkeys(_OUTWARD_PATH.findall(command)))[:_MOST_PATHS]:
        pattern = Word(_VARIABLE.sub("*", text), "glob")
        paths += [path for start in starts for path in reach.expand(pattern, start)]
    return list(dict.fromkeys(map(real_path, paths)))


def _may_be_settings(path: str) -> bool:
    return "\0" not in path and may_hold_settings(os.path.basename(path))
