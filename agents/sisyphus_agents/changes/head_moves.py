"""Tells what a command changed from what it merely checked out."""

from collections.abc import Mapping
from itertools import groupby
from pathlib import Path

from sisyphus_agents.changes.committed import matching_paths
from sisyphus_agents.changes.objects import Objects
from sisyphus_agents.git.contents import Contents
from sisyphus_agents.git.entries import Entry
from sisyphus_agents.git.history import History
from sisyphus_agents.git.layout import layout_of, stamp
from sisyphus_agents.git.reflog import Move, Reflog
from sisyphus_agents.git.repository import Repository
from sisyphus_agents.git.run import GitError
from sisyphus_agents.protocol.files import Pair, Version

Entries = dict[str, Entry | None]


class HeadMoves:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._reflog = Reflog(root)
        # Once a checkout has replaced a file like git-crypt's, only the filter could tell whether it held uncommitted
        # work. So the untouched ones are noted beforehand, for the two latest marks.
        self._untouched: dict[int, dict[str, str]] = {}
        self._settings_without_filters: tuple[int, ...] = ()

    def mark(self) -> int:
        """Return a number for where HEAD's log has come to. Call it just before each snapshot."""
        mark = self._reflog.mark()
        self._untouched.pop(mark, None)
        earlier = list(self._untouched.items())[-1:]
        self._untouched = dict([*earlier, (mark, self._untouched_now())])
        return mark

    def reset_from(self, mark: int) -> str:
        """Return the commit that a `git reset` has left since the mark, if any."""
        resets = (move for move in self._reflog.moves_since(mark) if move.is_reset and move.old != move.new)
        return next((move.old[:12] for move in resets), "")

    def without_checkouts(self, pairs: dict[str, Pair], mark: int, objects: Objects) -> dict[str, Pair]:
        """Return what remains of some changes once those that came from checkouts since the mark are set aside."""
        moves = self._reflog.moves_since(mark) if pairs else []
        if not any(move.is_checkout for move in moves):
            return pairs
        try:
            return self._set_aside(pairs, moves, self._untouched.get(mark, {}), objects)
        except GitError:  # undo can bring back whatever is kept as a change
            return pairs

    def _set_aside(
        self, pairs: dict[str, Pair], moves: list[Move], untouched_before: Mapping[str, str], objects: Objects
    ) -> dict[str, Pair]:
        repository = Repository(self._root)
        contents = Contents(repository)
        left, reached = _sides_of_checkouts(History(self._root), moves)

        # Where a checkout overwrote uncommitted work, undo must be able to bring that back.
        befores = {path: pairs[path][0] for path in pairs.keys() & left.keys()}
        was_clean = matching_paths(contents, objects, befores, left, untouched_before)
        afters = {path: pairs[path][1] for path in was_clean}
        is_clean = matching_paths(contents, objects, afters, reached, repository.untouched_filtered_files())
        rest = {path: pair for path, pair in pairs.items() if path not in is_clean}
        if any(move.is_reset for move in moves):  # a reset may have left the files alone
            return rest

        # These were edited after the checkout, so their change starts from what it wrote.
        edited = {path: reached[path] for path in was_clean - is_clean if contents.can_check_out(path)}
        starts = _checked_out(contents, objects, edited)
        return rest | {path: (start, afters[path]) for path, start in starts.items()}

    def _untouched_now(self) -> dict[str, str]:
        layout = layout_of(self._root)
        settings = stamp(layout.shared / "config", layout.own / "config.worktree")
        if settings == self._settings_without_filters:
            return {}
        try:
            repository = Repository(self._root)
            if not repository.own_filters:
                self._settings_without_filters = settings
            return repository.untouched_filtered_files()
        except GitError:
            return {}


def _sides_of_checkouts(history: History, moves: list[Move]) -> tuple[Entries, Entries]:
    """Return each file that checkouts changed: as it was before the first of them, and after the last."""
    left: Entries = {}
    reached: Entries = {}
    runs = [list(run) for is_checkout, run in groupby(moves, lambda move: move.is_checkout) if is_checkout]
    for run in runs:
        for file in history.differences(run[0].old, run[-1].new):
            if not file.is_submodule:
                left.setdefault(file.path, file.old)
                reached[file.path] = file.new
    return left, reached


def _checked_out(contents: Contents, objects: Objects, entries: Entries) -> dict[str, Version | None]:
    files = {path: entry for path, entry in entries.items() if entry}
    versions: dict[str, Version | None] = dict.fromkeys(entries)
    for path, content in contents.checked_out(files).items():
        versions[path] = Version(objects.put(content), files[path].mode)
    return versions
