"""Where git keeps a checkout's repository and the user's files of rules."""

import codecs
import os
import subprocess
from pathlib import Path
from typing import NamedTuple

from sisyphus_agents.config.paths import real_path
from sisyphus_agents.git.run import as_path, git


def users_file(folder: Path, key: str, usual_name: str) -> Path:
    """Find one of the user's global files of rules: the one that a setting names, or else the usual one."""
    try:
        return folder / as_path(git(folder, "config", "--type=path", "--get", key))
    except OSError:  # it is not set, or git is not installed
        return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git", usual_name)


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
