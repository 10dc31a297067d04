"""Reads the user's repository for the git panel, without writing to it or running any program that it names."""

import asyncio
import os
import stat
from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from sisyphus_agents.config.places import Places
from sisyphus_agents.git.layout import layout_of
from sisyphus_agents.git.repository import Repository
from sisyphus_agents.git.run import GitError, names
from sisyphus_agents.project.generated import is_disposable
from sisyphus_agents.protocol.records import GitFile, GitStatus
from sisyphus_agents.protocol.text import count, encodable, headline

SHOWN_FILES = 2_000
LISTED_FILES = 100_000
WALKED_FOLDERS = 5_000
COUNTED_BYTES = 2_000_000
_OPERATIONS_BY_REF = {"MERGE_HEAD": "merging", "CHERRY_PICK_HEAD": "cherry-picking", "REVERT_HEAD": "reverting"}
# No command of git's tells of these, so they are known as git's own prompt knows them.
_OPERATIONS_BY_FILE = {"rebase-merge": "rebasing", "rebase-apply": "rebasing", "BISECT_LOG": "bisecting"}


async def status(places: Places, *, with_commits: bool = True) -> GitStatus:
    try:
        return await asyncio.to_thread(_status, places, with_commits)
    except GitError as error:
        return GitStatus(notes=(headline(encodable(str(error)), 400),))


async def files(places: Places) -> list[str]:
    """The files that are not ignored, from the working folder."""
    return await asyncio.to_thread(lambda: [encodable(path) for path in list_files(places.root, places.cwd)])


def list_files(root: Path, folder: Path) -> list[str]:
    try:
        git = Repository(root, folder)
        found = set(names(git("ls-files", "-z", "--cached", "--others", "--exclude-standard")))
        found.difference_update(names(git("ls-files", "-z", "--deleted")))
    except GitError:
        found = set(islice(_walk(folder), LISTED_FILES))
    return sorted(sorted(found, key=lambda path: path.count("/"))[:LISTED_FILES])


def _status(places: Places, with_commits: bool) -> GitStatus:
    git = Repository(places.root)
    fields = names(git("status", "--porcelain=v2", "-z", "--branch", "-uall", "--ignore-submodules=dirty"))
    heads, codes = _parse(fields)
    files = _files(git, codes)
    branch = heads["branch.head"]
    notes = _operations(git)
    if branch == "(detached)":
        branch = heads["branch.oid"][:7]
        notes.append("detached HEAD")
    if heads["branch.oid"] == "(initial)":
        notes.append("no commits yet")
    layout = layout_of(places.root)
    if layout.own != layout.shared:
        notes.append("linked worktree")
    if places.cwd != places.root:
        notes.append(f"in subfolder {places.cwd.relative_to(places.root)}")
    if len(codes) > SHOWN_FILES:
        notes.append(f"{count(len(codes) - SHOWN_FILES, 'more file')} not shown")
    ahead, behind = (abs(int(number)) for number in heads.get("branch.ab", "0 0").split())
    commits = tuple(headline(line, 200) for line in git.headlines(10)) if with_commits else ()
    return GitStatus(encodable(branch), tuple(map(encodable, notes)), ahead, behind, files, commits)


def _operations(git: Repository) -> list[str]:
    """Name what git is in the middle of."""
    folder = layout_of(git.root).own
    found = [note for name, note in _OPERATIONS_BY_FILE.items() if (folder / name).exists()]
    refs = "".join(f"{ref}\n" for ref in _OPERATIONS_BY_REF)
    kinds = git("cat-file", "--batch-check=%(objecttype)", feed=refs.encode()).splitlines()
    return found + [note for note, kind in zip(_OPERATIONS_BY_REF.values(), kinds, strict=True) if kind == b"commit"]


def _files(git: Repository, codes: dict[str, str]) -> tuple[GitFile, ...]:
    """Count the changed lines of the files that are shown."""
    has_tracked = any(code != "?" for code in codes.values())
    changes = {file.path: file for file in git.changes_since(git.base())} if has_tracked else {}
    untouched = git.untouched_filtered_files() if has_tracked else {}
    files = []
    for path, code in islice(codes.items(), SHOWN_FILES):
        if code == "?":
            files.append(GitFile(encodable(path), code, len(new_lines(git.root / path) or []), 0))
        elif change := changes.get(path):
            files.append(GitFile(encodable(path), code, change.added, change.removed))
        elif path not in untouched:
            files.append(GitFile(encodable(path), code, 0, 0))
    return tuple(files)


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


def new_lines(path: Path) -> list[bytes] | None:
    """An untracked file's lines. None if it is binary, large or no plain file."""
    try:
        found = path.lstat()
        if stat.S_ISLNK(found.st_mode):
            return [os.fsencode(os.readlink(path))]
        if not stat.S_ISREG(found.st_mode) or found.st_size > COUNTED_BYTES:
            return None
        with path.open("rb") as file:
            return None if b"\0" in file.peek(8000)[:8000] else file.readlines()
    except OSError:
        return None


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
