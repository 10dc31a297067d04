"""What snapshots need to know of the user's own repository, which is only ever read."""

import os
import re
from functools import cached_property
from pathlib import Path

from sisyphus_agents.changes.objects import Objects, raw_diff
from sisyphus_agents.git.run import GitError, git, names
from sisyphus_agents.protocol.files import Pair, Version

_REGULAR_OR_LINK = (0o100644, 0o100755, 0o120000)


def _content(path: Path) -> bytes:
    return path.read_bytes().removeprefix(b"\xef\xbb\xbf") if os.path.isfile(path) else b""


class Repository:
    """With no repository, or a broken one, every answer is empty."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._found: list[Path] = []

    def ignore_rules(self) -> bytes:
        """The global rules, then those of info/exclude."""
        return b"\n".join(map(_content, [self._global_rules, *self._files()[:1]]))

    def index_stamp(self) -> tuple[int, ...]:
        return tuple(path.stat().st_mtime_ns for path in self._files()[1:2] if path.exists())

    def tracked(self) -> set[str]:
        return set(names(self._ask("ls-files", "-z")))

    def tracked_but_ignored(self, rules: Path) -> set[str]:
        return set(names(self._ask("ls-files", "-z", "-c", "-i", "--exclude-standard", f"--exclude-from={rules}")))

    def head(self) -> str:
        return self._ask("rev-parse", "--verify", "-q", "HEAD").decode().strip()

    def committed_blobs(self) -> dict[str, str]:
        rows = (row.partition("\t") for row in names(self._ask("ls-tree", "-r", "-z", "HEAD")))
        return {path: about.split()[2] for about, _, path in rows}

    def changed_since(self, commit: str) -> set[str]:
        return set(names(self._ask("diff-tree", "-r", "-z", "--name-only", "--no-renames", commit, "HEAD")))

    def reflog_size(self) -> int:
        """How far the log of HEAD's moves has come."""
        return sum(path.stat().st_size for path in self._files()[2:] if path.exists())

    def reset_from(self, reflog_size: int) -> str:
        """The commit that a `git reset` has left since then, if any."""
        rows = _content(self._files()[2])[reflog_size:] if self.reflog_size() > reflog_size else b""
        moves = re.findall(r"(?m)^(\w+) (\w+) .*\treset:", rows.decode(errors="replace"))
        return next((str(old)[:12] for old, new in moves if old != new), "")

    def without_checkouts(self, pairs: dict[str, Pair], reflog_size: int, objects: Objects) -> dict[str, Pair]:
        """What remains of some changes once those that came from checking out commits since then are set aside."""
        if self.reflog_size() <= reflog_size:
            return pairs
        moves: dict[str, Pair] = {}
        reset = False
        for line in _content(self._files()[2])[reflog_size:].decode(errors="replace").split("\n"):
            head, _, action = line.partition("\t")
            if action.startswith(("checkout", "pull", "merge", "rebase", "reset")):
                reset = reset or action.startswith("reset")
                moved = raw_diff(self._ask("diff-tree", "-r", "-z", "--no-renames", *head.split()[:2]))
                moves |= {path: (moves.get(path, pair)[0], pair[1]) for path, pair in moved.items()}
        rest = dict(pairs)
        for path in pairs.keys() & moves.keys():
            (before, after), (old, new) = pairs[path], moves[path]
            if not self._same(before, old, objects):
                continue  # uncommitted work was overwritten, which undo must be able to bring back
            if self._same(after, new, objects):
                del rest[path]
            elif not reset and (new is None or new.mode in _REGULAR_OR_LINK):  # a reset may have left the files alone
                rest[path] = new and Version(objects.put(self._ask("cat-file", "blob", new.blob)), new.mode), after
        return rest

    def _same(self, ours: Version | None, committed: Version | None, objects: Objects) -> bool:
        if ours is None or committed is None or ours.blob == committed.blob:
            return (ours is None) == (committed is None)
        content = self._ask("cat-file", "blob", committed.blob)
        return objects.get(ours.blob).replace(b"\r\n", b"\n") == content.replace(b"\r\n", b"\n")

    def _ask(self, *args: str) -> bytes:
        try:
            return git(self.root, *args) if os.path.exists(self.root / ".git") else b""
        except GitError:
            return b""

    def _files(self) -> list[Path]:
        """info/exclude, the index and HEAD's log, wherever a linked worktree keeps them."""
        if not self._found:
            asked = (word for name in ("info/exclude", "index", "logs/HEAD") for word in ("--git-path", name))
            self._found = [self.root / os.fsdecode(line) for line in self._ask("rev-parse", *asked).splitlines()]
        return self._found

    @cached_property
    def _global_rules(self) -> Path:
        default = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "git/ignore"
        try:
            return self.root / os.fsdecode(git(self.root, "config", "--path", "core.excludesFile").rstrip(b"\n"))
        except GitError:
            return default
