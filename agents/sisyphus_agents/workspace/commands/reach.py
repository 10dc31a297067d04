"""Finds on disk what a parsed command names."""

import glob
import os
import re
from contextlib import suppress
from itertools import islice
from pathlib import Path

from sisyphus_agents.config.paths import real_path
from sisyphus_agents.git.run import git, names
from sisyphus_agents.workspace.commands.git import shows_binary
from sisyphus_agents.workspace.commands.programs import known, only_reads, shows_contents, sweeps
from sisyphus_agents.workspace.commands.targets import targets
from sisyphus_agents.workspace.commands.words import ShellCall, ShellScript, Target, Word
from sisyphus_agents.workspace.secrets import is_env_file

MAX_MATCHES = 2_000
_MAX_FOLDERS = 32
_MAX_PATH = 1_024


def expand(word: Word, folder: Path) -> list[Path]:
    """The paths that the word visibly stands for, with links unresolved."""
    text = re.sub(r"^(~|\$HOME|\$\{HOME\})(?=/|$)", lambda _: str(Path.home()), word.text)
    text = re.sub(r"^(\$PWD|\$\{PWD\}|\$\(pwd\))(?=/|$)", ".", text)
    if not text or len(text) > _MAX_PATH or re.search("[\0\ud800-\udfff]", text):
        return []
    if word.kind == "literal":
        return [folder / text]
    if braces := re.fullmatch(r"([^{}]*)\{([^{}]*,[^{}]*)\}([^{}]*)", text):
        choices = (Word(braces[1] + choice + braces[3], "glob") for choice in braces[2].split(","))
        return [path for choice in choices for path in expand(choice, folder)]
    found = [] if _is_wide(word) else islice(glob.iglob(text, root_dir=folder, recursive=True), MAX_MATCHES)
    return [folder / match for match in found] or [folder / text]


def _is_wide(word: Word) -> bool:
    """Too slow to expand."""
    wild = sum(bool(re.search(r"[*?\[]", part)) for part in word.text.split("/"))
    return wild > 3 or ("**" in word.text and word.text.startswith(("/", "~", "$", "..")))


def folder_of(trail: tuple[Word, ...], cwd: Path) -> Path:
    """Where a call runs if each `cd` before it succeeds."""
    for step in trail[:_MAX_FOLDERS]:
        cwd = next(iter(expand(step, cwd)), cwd)
    return real_path(cwd)


def folders(script: ShellScript, cwd: Path) -> set[Path] | None:
    """Return every folder that a script could run in, whichever `cd` fails or is skipped. Return None if unknown."""
    trails = dict.fromkeys(call.trail for call in script.calls)  # each is the `cd`s that come before a call
    if any(len(trail) > _MAX_FOLDERS for trail in trails):
        return None
    # Trails share their beginnings, and each `cd` is followed once.
    beginnings = dict.fromkeys(trail[: at + 1] for trail in trails for at in range(len(trail)))
    found = {cwd}
    for beginning in beginnings:
        target = beginning[-1]
        if target.kind != "literal" or target.text == "-" or len(found) > _MAX_FOLDERS:
            return None
        found |= _entered(target, found)
    return found


def _entered(target: Word, starts: set[Path]) -> set[Path]:
    """Return the folders that a `cd` to the target could lead to from any of these."""
    paths = [path for start in starts for path in expand(target, start)]
    # The shell takes `link/..` by its text, and other programs by the disk.
    paths += [Path(os.path.normpath(path)) for path in paths]
    return {path for path in map(real_path, paths) if os.path.isdir(path)}


def stays_in_repository(script: ShellScript, cwd: Path, root: Path) -> bool:
    """Another repository's settings can name programs for git to run, so approvals do not carry over to it."""
    if (places := folders(script, cwd)) is None:
        return False
    for folder in places - {cwd}:
        between = [above for above in (folder, *folder.parents) if above != root and above.is_relative_to(root)]
        if not folder.is_relative_to(root) or any(os.path.lexists(f / n) for f in between for n in (".git", "HEAD")):
            return False
    return True


def opened(script: ShellScript, cwd: Path) -> list[Path]:
    """The paths that it names for a program that may show what they hold."""
    words = {*script.inputs, *(part for call in script.calls if shows_contents(call) for part in _names(call))}
    places = folders(script, cwd) or {cwd}
    paths = {path for word in words for folder in places for path in expand(word, folder)}
    return sorted({path for path in paths if os.path.lexists(path)} | _env_files_in_history(script, cwd))


def _env_files_in_history(script: ShellScript, cwd: Path) -> set[Path]:
    """Return the env files that its git commands could show, even if they are no longer on disk."""
    calls = [call for call in script.calls if call.program == "git"]
    shown = [word.text for call in calls if only_reads(call) and shows_contents(call) for word in _names(call)]
    if any(map(shows_binary, calls)):
        with suppress(OSError):  # there is no repository
            shown += names(git(cwd, "ls-files", "-z"))
    return {cwd / name for name in shown if is_env_file(os.path.basename(name))}


def _names(call: ShellCall) -> list[Word]:
    names = []
    for word in call.arguments:
        if word.text.startswith(("--exclude", "--ignore")):
            continue
        # A path can be joined to an option or a revision: -f.env, --file=.env, @.env, HEAD:.env
        joined = re.split("[=:@]", word.text, maxsplit=2)[1:]
        if re.match(r"-\w", word.text):
            joined += [word.text[start:] for start in range(2, min(len(word.text), 12))]
        names += [word, *(Word(text, word.kind) for text in joined)]
    return names


def opens_unnamed(script: ShellScript, cwd: Path) -> bool:
    """Whether it could show a file that `opened` does not list."""
    showing = [call for call in script.calls if shows_contents(call)]
    if not showing and not script.inputs:
        return False
    if (places := folders(script, cwd)) is None or any(map(sweeps, showing)):
        return True
    if any(_cannot_expand(word, places) for call in showing for word in call.arguments):
        return True
    return any(path.is_relative_to("/proc") for path in map(real_path, opened(script, cwd)))


def _cannot_expand(word: Word, places: set[Path]) -> bool:
    if word.kind == "literal":
        return False
    # Python and bash agree on what * and ? match, but not on brackets.
    if word.kind == "unknown" or "[" in word.text or _is_wide(word):
        return True
    return any(len(expand(word, folder)) >= MAX_MATCHES for folder in places)


def readers(script: ShellScript) -> ShellScript:
    """The parts that nobody is asked about. What the others read is covered by their approval."""
    return ShellScript([call for call in script.calls if only_reads(call)], script.inputs)


def searches(script: ShellScript, cwd: Path) -> bool:
    """Whether it visibly reads files that it does not name."""
    sweeping = any(call.program in known().sweepers or sweeps(call) for call in script.calls)
    return sweeping or opens_unnamed(readers(script), cwd)


def changed(script: ShellScript, cwd: Path) -> dict[Path, bool]:
    """Each path that it visibly changes, and whether what is there now would be lost."""
    found: dict[Path, bool] = {}
    for target in targets(script):
        for path in _paths(target, folder_of(target.trail, cwd)):
            found[path] = found.get(path, False) or (target.how != "add" and os.path.lexists(path))
    found.pop(Path(os.devnull), None)
    return found


def _paths(target: Target, folder: Path) -> list[Path]:
    paths = []
    for path in expand(target.path, folder):
        if target.sources and os.path.isdir(path):
            paths += [real_path(path / source.name) for word in target.sources for source in expand(word, folder)]
        elif target.how == "delete" and os.path.islink(path) and not target.path.text.endswith("/"):
            paths.append(real_path(path.parent) / path.name)
        else:
            paths.append(real_path(path))
    return paths


def git_aliases(folder: Path) -> dict[str, str]:
    try:
        rows = names(git(folder, "config", "-z", "--get-regexp", r"^alias\."))
    except OSError:  # there are none, or no git
        return {}
    return dict(row.partition("\n")[::2] for row in rows)


def is_pathspec(word: Word, folder: Path, root: Path) -> bool:
    """Whether git may take the word for files. As in git, a branch of the same name wins."""
    if word.kind != "literal" or re.search(r"^:|[*?\[]", word.text):
        return True
    if not any(map(os.path.lexists, expand(word, folder))):
        return False
    return not _is_branch(word.text, root)


def _is_branch(name: str, root: Path) -> bool:
    try:
        return bool(git(root, "show-ref", "--verify", f"refs/heads/{name}"))
    except OSError:  # there is no such branch, or no repository
        return False
