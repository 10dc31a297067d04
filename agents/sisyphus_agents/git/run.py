"""Starts git, and decides what it and other programs inherit of git's variables."""

import codecs
import os
import subprocess
from collections.abc import Container, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from sisyphus_agents.config.paths import real_path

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
# These keep git from running a program that a repository names.
NO_PROGRAMS = ("-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}", "-c", "log.showSignature=false")
OR_NONE = (0, 1)  # the exit codes of a question to which git may find no answer


class GitError(OSError):
    """Git refused or failed. The message is git's own reason."""


class MissingContent(GitError):
    def __init__(self) -> None:
        super().__init__("this clone lacks some of its files. Fetch them with `git fetch --refetch --no-filter`")


def git(
    folder: Path,
    *args: str,
    feed: bytes = b"",
    env: dict[str, str] | None = None,
    timeout: float = 300,
    exit_codes: Container[int] = (0,),
) -> bytes:
    """Run git with no hook and no file monitor, and return what it prints. Raise GitError for another exit code."""
    done = subprocess.run(
        ["git", *NO_PROGRAMS, *args],
        cwd=folder,
        env=environment(env or {}),
        input=feed,
        capture_output=True,
        timeout=timeout,
        start_new_session=True,  # Ctrl+C must not cut short the record of what a command did
    )
    if done.returncode not in exit_codes:
        raise failure(done.stderr.decode(errors="replace"))
    return done.stdout


def failure(complaint: str) -> GitError:
    """Make an error of what git printed when it failed."""
    lines = [line.strip() for line in complaint.strip().splitlines()] or ["git failed"]
    reason = next((line for line in lines if line.startswith("fatal: ")), lines[-1]).removeprefix("fatal: ")
    if remedy := next((line for line in lines if "--add safe.directory" in line), None):
        return GitError(f"git refuses this repository, because another user owns it. If you trust it, run `{remedy}`")
    if "promisor remote" in complaint and "lazy fetching disabled" in complaint:
        return MissingContent()
    return GitError(reason)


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


def users_file(folder: Path, key: str, usual_name: str) -> Path:
    """Find one of the user's global files of rules: the one that a setting names, or else the usual one."""
    try:
        return folder / as_path(git(folder, "config", "--type=path", "--get", key))
    except OSError:  # it is not set, or git is not installed
        return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git", usual_name)


def names(output: bytes) -> list[str]:
    """Split what git prints with `-z`."""
    return os.fsdecode(output).split("\0")[:-1]


def listed(paths: Iterable[str]) -> bytes:
    """Join what git reads with `-z`."""
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def as_path(output: bytes) -> str:
    """Read the one path that git has printed."""
    return os.fsdecode(output.removesuffix(b"\n"))


def stamp(*paths: Path) -> tuple[int, ...]:
    """Return a value that changes when one of the files does, so that git need not be asked again until then."""
    marks: list[int] = []
    for path in paths:
        try:
            status = path.stat()
            marks += status.st_ino, status.st_size, status.st_mtime_ns
        except OSError:
            marks.append(0)
    return tuple(marks)


class Layout(NamedTuple):
    """Where git keeps a checkout's repository."""

    own: Path  # holds this checkout's HEAD and index
    shared: Path  # holds the objects, branches and settings; it is another folder only in a linked worktree
    borrowed: tuple[Path, ...] = ()  # the object folders of other repositories, after `git clone --shared`

    @property
    def pointers(self) -> tuple[Path, Path]:
        """The files that, where they exist, send git on to another folder."""
        return self.own / "commondir", self.shared / "objects/info/alternates"


_layouts: dict[Path, tuple[tuple[int, ...], Layout]] = {}


def layout_of(root: Path) -> Layout:
    """Find a checkout's git folders. This is asked before every command, so git is started only for news."""
    entry = root / ".git"
    plain = Layout(real_path(entry), real_path(entry))
    if not os.path.isfile(entry) and not any(map(os.path.exists, plain.pointers)):
        return plain
    known_stamp, layout = _layouts.get(root, ((), plain))
    if known_stamp != stamp(entry, *layout.pointers):
        try:
            layout = _ask_for_layout(root)
        except (OSError, subprocess.TimeoutExpired):  # the repository is broken, or git is not installed
            return plain
        _layouts[root] = stamp(entry, *layout.pointers), layout
    return layout


def git_folders(root: Path) -> list[Path]:
    """Return a repository's own folder, then those that it borrows from, as a linked worktree does."""
    layout = layout_of(root)
    return list(dict.fromkeys([layout.own, layout.shared, *layout.borrowed]))


def _ask_for_layout(root: Path) -> Layout:
    def ask(*args: str) -> bytes:
        # Git looks no higher than a folder that it is given, and answers whoever owns it: the sandbox must know
        # what to protect even where git would do no work.
        return git(root, "--git-dir=.git", "-c", "core.quotePath=false", *args, timeout=10)

    own = real_path(root / as_path(ask("rev-parse", "--git-dir")))
    shared = real_path(root / as_path(ask("rev-parse", "--git-common-dir")))
    if not any(map(os.path.exists, Layout(shared, shared).pointers)):
        return Layout(own, shared)
    rows = (row.partition(b": ") for row in ask("count-objects", "-v").splitlines())
    return Layout(own, shared, tuple(real_path(root / _unquoted(path)) for key, _, path in rows if key == b"alternate"))


def _unquoted(path: bytes) -> str:
    """Undo the quoting that git gives an unusual path where it has no `-z`."""
    if path.startswith(b'"'):
        path = codecs.decode(path[1:-1], "unicode_escape").encode("latin-1")
    return os.fsdecode(path)
