"""Where HEAD has been. Every snapshot asks, so this does not go through GitPython."""

import hashlib
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from sisyphus_agents.git.layout import layout_of, stamp
from sisyphus_agents.git.repository import Repository
from sisyphus_agents.git.run import GitError, names

_MOST_MOVES = 5_000  # by one command; a rebase makes one for each commit
_CHECKOUTS = ("checkout", "pull", "merge", "rebase", "reset")


class Move(NamedTuple):
    old: str
    new: str
    action: str  # such as "checkout: moving from main to topic"

    @property
    def is_checkout(self) -> bool:
        """Whether it brought the files of commits that were there already, as a commit or a revert does not."""
        return self.action.startswith(_CHECKOUTS)

    @property
    def is_reset(self) -> bool:
        return self.action.startswith("reset")


class _Row(NamedTuple):
    commit: str
    time: str
    action: str

    @property
    def mark(self) -> int:
        """A number for the row itself, since its place changes when git expires older ones."""
        return int.from_bytes(hashlib.sha256(ascii(tuple(self)).encode()).digest()[:6])


class Reflog:
    """With no repository, no commit or no log, HEAD has never moved."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._stamp: tuple[int, ...] = ()
        self._mark = 0

    def mark(self) -> int:
        """Return a number that stands for the latest move, or 0 if there is none."""
        folder = layout_of(self._root).own
        now = stamp(folder / "logs/HEAD", folder / "reftable/tables.list")  # each format changes one of them
        if now != self._stamp:
            self._mark = next((row.mark for row in self._latest(1)), 0)
            self._stamp = now
        return self._mark

    def moves_since(self, mark: int) -> list[Move]:
        """Return the moves after a mark, oldest first. There are none after a number that is no mark of this log."""
        if mark in (0, self.mark()):
            return []
        for count in (20, _MOST_MOVES):
            rows = self._latest(count)
            marks = [row.mark for row in rows]
            if mark in marks:
                visited = reversed(rows[: marks.index(mark) + 1])
                return [Move(left.commit, reached.commit, reached.action) for left, reached in pairwise(visited)]
        return []

    def _latest(self, count: int) -> list[_Row]:
        options = ("--walk-reflogs", "-z", "--date=unix", "--format=%H %gd %gs", f"--max-count={count}")
        try:
            rows = names(Repository(self._root)("log", *options, "HEAD", "--"))
        except GitError:
            return []
        return [_Row(*row.split(" ", 2)) for row in rows]
