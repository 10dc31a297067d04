"""The user's repository as it stands: its settings, its index and its working tree."""

import os
import re
import shutil
import subprocess
from collections.abc import Container, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from sisyphus_agents.git.entries import COUNTED, Difference, Entry, counted
from sisyphus_agents.git.layout import layout_of
from sisyphus_agents.git.programs import started_in
from sisyphus_agents.git.run import OR_NONE, GitError, as_path, git, listed, names
from sisyphus_agents.git.variables import users_settings, without_repository
from sisyphus_agents.protocol.text import encodable

_USERS_SCOPES = ("system", "global", "command")
_FILTER_PROGRAMS = ("clean", "smudge", "process")
_INDEX_ROW = re.compile(
    rb"\d+ (?P<blob>\w+) 0\t(?P<path>[^\0]+)\0.*\n  mtime: (?P<seconds>\d+):(?P<nanoseconds>\d+)\n.*\n.*\n"
    rb"  size: (?P<size>\d+)\t"
)


class NotARepository(GitError):
    def __init__(self) -> None:
        super().__init__("not a git repository")


class Index(NamedTuple):
    entries: dict[str, Entry]
    conflicts: set[str]


class _Setting(NamedTuple):
    scope: str
    key: str
    value: str | None  # None for a bare key, which means true


class Repository:
    """Runs git in a checkout, with the user's settings. Raises GitError.

    It runs no program that the repository names. Only with `filters`, which is for an act of the user's own such as
    staging, does it run the repository's filters. Make one for each piece of work, since it keeps the settings.
    """

    def __init__(
        self, root: Path, folder: Path | None = None, *, filters: bool = False, programs_in: Path | None = None
    ) -> None:
        """With `filters`, `programs_in` is the checkout in which they start, if git works in another."""
        require_repository(root)
        self.root = root
        self._folder = folder or root
        self._runs_filters = filters
        self._programs_in = programs_in

    def __call__(
        self,
        *args: str,
        feed: bytes = b"",
        env: dict[str, str] | None = None,
        timeout: float = 300,
        exit_codes: Container[int] = (0,),
    ) -> bytes:
        try:
            for_filters = self._with_filters if self._runs_filters else self._without_own_filters
            variables = for_filters | reading_only(self.root) | (env or {})
            command = ("-c", "core.quotePath=false", *args)
            return git(self._folder, *command, feed=feed, env=variables, timeout=timeout, exit_codes=exit_codes)
        except (FileNotFoundError, subprocess.TimeoutExpired):
            raise GitError("the folder is gone, or git took too long") from None

    def head(self) -> str:
        """Return the commit that is checked out, or "" before the first."""
        return self("rev-parse", "-q", "--verify", "HEAD", exit_codes=OR_NONE).decode().strip()

    def base(self) -> str:
        """Return HEAD, or the empty tree before the first commit."""
        return self.head() or self("hash-object", "-t", "tree", "--stdin").decode().strip()

    def headlines(self, count: int) -> list[str]:
        """Return the short id and subject of the latest commits. A launch asks, so it does not wait for GitPython."""
        options = ("--ignore-missing", "--encoding=UTF-8", "--format=%h %s", f"--max-count={count}")
        return [encodable(line) for line in names(self("log", "-z", *options, "HEAD", "--"))]

    def setting(self, key: str, kind: str = "") -> str:
        """Return a setting's value, or "" where it has none. `kind` is one of git's types, such as bool or path."""
        typed = f"--type={kind}" if kind else "--no-type"
        return as_path(self("config", typed, "--get", key, exit_codes=OR_NONE))

    def git_path(self, name: str) -> Path:
        """Return where git keeps one of its files for this checkout, such as `index`."""
        return self._folder / as_path(self("rev-parse", "--git-path", name))

    def tracked(self) -> list[str]:
        return names(self("ls-files", "-z"))

    def untracked(self) -> list[str]:
        """Return the files that are neither tracked nor ignored. A nested repository is no file."""
        paths = names(self("ls-files", "-z", "--others", "--exclude-standard"))
        return [path for path in paths if not path.endswith("/")]

    def changes_since(self, commit: str, *, renames: bool = True) -> list[Difference]:
        """Compare the tracked files with a commit. Unlike `git diff`, this never writes the index."""
        return self._compare("diff-index", "-M" if renames else "--no-renames", commit, "--")

    def unstaged(self, *paths: str) -> list[Difference]:
        return self._compare("diff-files", "--no-renames", "--", *paths)

    def staged(self) -> list[Difference]:
        return counted(self("diff-index", "--cached", "-M", *COUNTED, self.base(), "--"))

    def staged_patch(self, *paths: str) -> bytes:
        return self("diff-index", "--cached", "-M", "-p", "--no-ext-diff", "--no-textconv", self.base(), "--", *paths)

    def index(self, *paths: str, file: Path | None = None) -> Index:
        """Read the index, or what it has at and under some paths. `file` is another index than the repository's."""
        env = {"GIT_INDEX_FILE": str(file)} if file else {}
        index = Index({}, set())
        for row in names(self("ls-files", "--stage", "-z", "--", *paths, env=env)):
            about, _, path = row.partition("\t")
            mode, blob, stage = about.split()
            if stage == "0":
                index.entries[path] = Entry(int(mode, 8), blob)
            else:
                index.conflicts.add(path)
        return index

    def set_index(self, entries: Mapping[str, Entry | None], *, file: Path | None = None) -> None:
        """Put entries into the index, and take out the paths that have None, all in one step."""
        gone = Entry(0, "0" * len(self.base()))
        rows = (f"{(entry or gone).mode:o} {(entry or gone).blob}\t{path}" for path, entry in entries.items())
        env = {"GIT_INDEX_FILE": str(file)} if file else {}
        self("update-index", "-z", "--index-info", feed=listed(rows), env=env)

    def refresh_index(self) -> None:
        """Have git note which files are as the index has them, so that they need not be compared again."""
        with suppress(GitError):  # it says so if some differ
            self("update-index", "-q", "--refresh")

    @cached_property
    def own_filters(self) -> set[str]:
        """The filters whose programs this repository names, as git-crypt's are. The user's global ones are not."""
        users = {setting.key: setting.value for setting in self._program_settings if setting.scope in _USERS_SCOPES}
        own = (key for key, value in self._programs.items() if key.startswith("filter.") and value != users.get(key))
        named = (key.removeprefix("filter.").rpartition(".") for key in own)
        return {name for name, _, part in named if part in _FILTER_PROGRAMS}

    def untouched_filtered_files(self) -> dict[str, str]:
        """Return the index's blob for each file that has one of `own_filters`, and is as git last saw it.

        Without the filter its content cannot be compared, so this goes by the time and size that git has noted. Git
        does so too, but not within a second of writing the index.
        """
        if not self.own_filters:
            return {}
        # Git allows no other characters in the value of an attribute that it is asked to match.
        patterns = [f":(attr:filter={name})" for name in self.own_filters if re.fullmatch(r"[\w-]+", name, re.ASCII)]
        magic = {"GIT_LITERAL_PATHSPECS": "0"}
        rows = self("ls-files", "--stage", "--debug", "-z", "--", *patterns, env=magic) if patterns else b""
        untouched = {}
        for row in _INDEX_ROW.finditer(rows):
            path = os.fsdecode(row["path"])
            noted = int(row["seconds"]) * 10**9 + int(row["nanoseconds"]), int(row["size"])
            if _time_and_size(self._folder / path) == noted:
                untouched[path] = row["blob"].decode()
        return untouched

    def _compare(self, command: str, *args: str) -> list[Difference]:
        found = counted(self(command, *COUNTED, *args))
        untouched = self.untouched_filtered_files() if found else {}
        return [file for file in found if not _is_unchanged(file, untouched.get(file.path))]

    @cached_property
    def _with_filters(self) -> dict[str, str]:
        """A filter may need the user's keys, agents and proxies, and a partial clone its remote."""
        unattended = {"GIT_NO_LAZY_FETCH": "0", "GIT_TERMINAL_PROMPT": "0", "LANGUAGE": "C"}
        inherited = {name: value for name, value in os.environ.items() if not name.endswith("_PATHSPECS")}
        moved = started_in(self._programs_in, self._programs) if self._programs_in else {}
        return without_repository(inherited) | users_settings() | unattended | moved

    @cached_property
    def _without_own_filters(self) -> dict[str, str]:
        """The user's global filters start in the git folder, where no agent can put a program for them to load."""
        keys = [f"filter.{name}.{part}" for name in self.own_filters for part in (*_FILTER_PROGRAMS, "required")]
        return started_in(layout_of(self.root).own, self._programs | dict.fromkeys(keys, ""))

    @cached_property
    def _programs(self) -> dict[str, str]:
        """The settings of filters and merge drivers that are in force."""
        return {setting.key: setting.value for setting in self._program_settings if setting.value is not None}

    @cached_property
    def _program_settings(self) -> list[_Setting]:
        question = ("config", "-z", "--show-scope", "--get-regexp", r"^filter\.|^merge\..*\.driver$")
        fields = names(git(self._folder, *question, env=reading_only(self.root), exit_codes=OR_NONE))
        settings = []
        for scope, row in zip(fields[::2], fields[1::2], strict=True):
            key, has_value, value = row.partition("\n")
            settings.append(_Setting(scope, key, value if has_value else None))
        return settings


def require_repository(root: Path) -> None:
    if not os.path.exists(root / ".git"):
        raise NotARepository
    if not shutil.which("git"):
        raise GitError("git is not installed")


def reading_only(root: Path) -> dict[str, str]:
    """Return the variables that keep git from writing unasked, and from looking for a repository above this one."""
    return {"GIT_OPTIONAL_LOCKS": "0", "GIT_CEILING_DIRECTORIES": str(root.parent)}


def _is_unchanged(file: Difference, known_blob: str | None) -> bool:
    if not (file.old and file.new) or file.old_path:
        return False
    return file.old.blob == known_blob and file.old.mode == file.new.mode


def _time_and_size(file: Path) -> tuple[int, int] | None:
    try:
        status = file.lstat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size % 2**32  # the index keeps 32 bits
