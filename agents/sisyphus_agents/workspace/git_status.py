"""Reads the user's repository for the git panel, without writing to it or running any program that it names."""

import asyncio
import os
import shutil
import stat
import subprocess
from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from sisyphus_agents.config.places import Places
from sisyphus_agents.protocol.records import GitFile, GitStatus
from sisyphus_agents.protocol.text import clip, count, encodable, headline
from sisyphus_agents.workspace.files.disposable import is_disposable
from sisyphus_agents.workspace.git import GitError, names
from sisyphus_agents.workspace.git import git as run_git

SHOWN_FILES = 2_000
LISTED_FILES = 100_000
WALKED_FOLDERS = 5_000
DIFF_BYTES = 2_000_000
_OPERATIONS = {
    "rebase-merge": "rebasing",
    "rebase-apply": "rebasing",
    "MERGE_HEAD": "merging",
    "CHERRY_PICK_HEAD": "cherry-picking",
    "REVERT_HEAD": "reverting",
    "BISECT_LOG": "bisecting",
}
_USERS_VARIABLES = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_EXEC_PATH", "SUDO_UID")
_PLAIN_DIFF = ("-M", "--no-ext-diff", "--no-textconv", "--ignore-submodules=dirty")


async def status(places: Places) -> GitStatus:
    try:
        return await asyncio.to_thread(_status, places)
    except GitError as error:
        return GitStatus(notes=(headline(str(error)),))


async def diff(places: Places, path: str = "") -> str:
    """One file or all against HEAD, untracked ones included."""
    try:
        return await asyncio.to_thread(_diff, places, path)
    except GitError:
        return ""


async def files(places: Places) -> list[str]:
    """The files that are not ignored, from the working folder."""
    return await asyncio.to_thread(lambda: [encodable(path) for path in list_files(places.root, places.cwd)])


def list_files(root: Path, folder: Path) -> list[str]:
    try:
        git = _StatusReader(root, folder)
        found = set(names(git("ls-files", "-z", "--cached", "--others", "--exclude-standard")))
        found.difference_update(names(git("ls-files", "-z", "--deleted")))
    except GitError:
        found = set(islice(_walk(folder), LISTED_FILES))
    return sorted(sorted(found, key=lambda path: path.count("/"))[:LISTED_FILES])


def git_folders(root: Path) -> list[Path]:
    """This worktree's own git folder, and the one that all worktrees share."""
    try:
        return _StatusReader(root).folders()
    except GitError:
        return []


class _StatusReader:
    """Runs git in the user's repository, with the user's own settings and none of the repository's programs."""

    def __init__(self, root: Path, folder: Path | None = None) -> None:
        if not os.path.exists(root / ".git"):
            raise GitError("not a git repository")
        if not shutil.which("git"):
            raise GitError("git is not installed")
        self._folder = folder or root
        self._env = {name: os.environ[name] for name in _USERS_VARIABLES if name in os.environ}
        self._env["GIT_OPTIONAL_LOCKS"] = "0"
        # Comparing a file runs its clean filter, so those of the repository's own settings are switched off.
        rows = names(self("config", "-z", "--list", "--name-only", "--show-scope"))
        own = [key for scope, key in zip(rows[::2], rows[1::2], strict=True) if scope not in ("system", "global")]
        filters = {key.rpartition(".")[0] for key in own if key.startswith("filter.")}
        blanked = [f"{name}.{key}" for name in filters for key in ("clean", "smudge", "process", "required")]
        self._env["GIT_CONFIG_COUNT"] = str(len(blanked))
        for n, key in enumerate(blanked):
            self._env |= {f"GIT_CONFIG_KEY_{n}": key, f"GIT_CONFIG_VALUE_{n}": ""}

    def __call__(self, *args: str) -> bytes:
        try:
            return run_git(self._folder, "-c", "core.quotePath=false", *args, env=self._env)
        except (FileNotFoundError, subprocess.TimeoutExpired):
            raise GitError("the folder is gone, or git took too long") from None

    def folders(self) -> list[Path]:
        lines = self("rev-parse", "--git-dir", "--git-common-dir").splitlines()
        return [self._folder / os.fsdecode(line) for line in lines]

    def base(self) -> str:
        """HEAD, or the empty tree where there is no commit yet."""
        try:
            return self("rev-parse", "-q", "--verify", "HEAD").decode().strip()
        except GitError:
            return self("hash-object", "-t", "tree", os.devnull).decode().strip()


def _status(places: Places) -> GitStatus:
    git = _StatusReader(places.root)
    heads, codes = _parse(
        names(git("status", "--porcelain=v2", "-z", "--branch", "-uall", "--ignore-submodules=dirty"))
    )
    own, shared = git.folders()
    branch, born = heads["branch.head"], heads["branch.oid"] != "(initial)"
    notes = list(dict.fromkeys(note for name, note in _OPERATIONS.items() if (own / name).exists()))
    if branch == "(detached)":
        branch = heads["branch.oid"][:7]
        notes.append("detached HEAD")
    if not born:
        notes.append("no commits yet")
    if own.resolve() != shared.resolve():
        notes.append("linked worktree")
    if places.cwd != places.root:
        notes.append(f"in subfolder {places.cwd.relative_to(places.root)}")
    if len(codes) > SHOWN_FILES:
        notes.append(f"{count(len(codes) - SHOWN_FILES, 'more file')} not shown")
    tracked = any(code != "?" for code in codes.values())
    lines = _line_counts(git) if tracked else {}
    shown = []
    for path, code in islice(codes.items(), SHOWN_FILES):
        added, removed = (len(_new_lines(places.root / path) or []), 0) if code == "?" else lines.get(path, (0, 0))
        shown.append(GitFile(encodable(path), code, added, removed))
    ahead, behind = (abs(int(number)) for number in heads.get("branch.ab", "0 0").split())
    log = git("log", "-10", "-z", "--no-show-signature", "--encoding=UTF-8", "--format=%h %s") if born else b""
    commits = tuple(headline(encodable(line), 200) for line in names(log))
    return GitStatus(encodable(branch), tuple(map(encodable, notes)), ahead, behind, tuple(shown), commits)


def _parse(fields: list[str]) -> tuple[dict[str, str], dict[str, str]]:
    """The headers of `git status`, and each file's code."""
    heads: dict[str, str] = {}
    codes: dict[str, str] = {}
    rows = iter(fields)
    for row in rows:
        if row[0] == "#":
            key, _, heads[key] = row[2:].partition(" ")
        elif row[0] == "?":
            codes.setdefault(row[2:], "?")
        elif row[0] == "u":
            codes[row.split(" ", 10)[10]] = "U"
        elif row[0] == "2":
            codes[row.split(" ", 9)[9]] = "R"
            next(rows)  # its old name
        else:
            codes[row.split(" ", 8)[8]] = next((code for code in "DA" if code in row[2:4]), "M")
    return heads, codes


def _line_counts(git: _StatusReader) -> dict[str, tuple[int, int]]:
    # Unlike `git diff`, diff-index never refreshes the index.
    rows, counts = iter(names(git("diff-index", "--numstat", "-z", *_PLAIN_DIFF, git.base(), "--"))), {}
    for row in rows:
        added, removed, path = row.split("\t", 2)
        if not path:  # a rename: its old name follows, then its new one
            next(rows)
            path = next(rows)
        counts[path] = (0, 0) if added == "-" else (int(added), int(removed))
    return counts


def _new_lines(path: Path) -> list[bytes] | None:
    """An untracked file's lines. None if it is binary, large or no plain file."""
    try:
        found = path.lstat()
        if stat.S_ISLNK(found.st_mode):
            return [os.fsencode(os.readlink(path))]
        if not stat.S_ISREG(found.st_mode) or found.st_size > DIFF_BYTES:
            return None
        with path.open("rb") as file:
            return None if b"\0" in file.peek(8000)[:8000] else file.readlines()
    except OSError:
        return None


def _diff(places: Places, path: str) -> str:
    git, only = _StatusReader(places.root), [path] if path else []
    base = git.base()
    if path:  # a renamed file is compared with its old self
        rows = names(git("diff-index", "--name-status", "-z", "--diff-filter=R", *_PLAIN_DIFF, base, "--"))
        only += [old for old, new in zip(rows[1::3], rows[2::3], strict=True) if new == path]
    patch = bytearray(git("diff-index", "-p", *_PLAIN_DIFF, base, "--", *only))
    for name in names(git("ls-files", "-z", "--others", "--exclude-standard", "--", *only)):
        if len(patch) > DIFF_BYTES:
            break
        patch += os.fsencode(f"diff --git a/{name} b/{name}\n--- {os.devnull}\n+++ b/{name}\n")
        if (lines := _new_lines(places.root / name)) is None:
            patch += b"Not shown: binary, large or no plain file\n"
        elif lines:
            patch += b"@@ -0,0 +1,%d @@\n+" % len(lines) + b"+".join(lines)
            patch += b"" if lines[-1].endswith(b"\n") else b"\n\\ No newline at end of file\n"
    return clip(patch.decode(errors="replace"), DIFF_BYTES, "Open one file to see more.")


def _walk(top: Path) -> Iterator[str]:
    """Files with no repository to list them: the shallowest first, and none from hidden folders."""
    queue = deque([""])
    for _ in range(WALKED_FOLDERS):
        if not queue:
            return
        folder = queue.popleft()
        try:
            with os.scandir(top / folder) as entries:
                for entry in entries:
                    if not entry.is_dir(follow_symlinks=False):
                        yield folder + entry.name
                    elif not entry.name.startswith(".") and not is_disposable(entry.name):
                        queue.append(f"{folder}{entry.name}/")
        except OSError:
            continue  # unreadable, or gone meanwhile
