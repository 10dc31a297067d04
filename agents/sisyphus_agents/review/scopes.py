"""Which files a turn, the session or a branch has changed, and each one's two sides."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.changes import patches
from sisyphus_agents.changes.objects import Objects
from sisyphus_agents.changes.since_commit import find_base
from sisyphus_agents.changes.snapshots import HUGE_BYTES
from sisyphus_agents.git.entries import COUNTED, changed_files, counted
from sisyphus_agents.git.repository import NotARepository
from sisyphus_agents.git.run import GitError
from sisyphus_agents.project.files import is_documentation, is_test
from sisyphus_agents.protocol.diffs import ChangedFile, ChangeList, Scope
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.files import FileEdit, Pair, Version
from sisyphus_agents.review.comparison import Comparison, compare
from sisyphus_agents.review.stored import Stored
from sisyphus_agents.store.file_history import FileHistory
from sisyphus_agents.workspace.git_status import new_lines

_MAIN_BRANCHES = ("refs/remotes/origin/HEAD", "refs/heads/main", "refs/heads/master")
_RENAME_CANDIDATES = 1_000  # new files, each of which must be stored to be compared


class Scopes:
    """For one request. Raises OSError or UsageError."""

    def __init__(self, root: Path, objects: Objects, history: FileHistory) -> None:
        objects.prepare()
        self.root, self.objects, self._history = root, objects, history
        self._stored: Stored | None = None

    @cached_property
    def stored(self) -> Stored | None:
        """The user's repository, or None where git cannot read one. A turn's change is shown all the same."""
        with suppress(GitError, UsageError):
            return self.repository()
        return None

    def repository(self) -> Stored:
        try:
            self._stored = self._stored or Stored(self.root, self.objects)
        except NotARepository:
            raise UsageError("This is not a git repository.") from None
        return self._stored

    def listing(self, scope: Scope) -> ChangeList:
        files = self.files(scope)
        if not self.stored:
            return ChangeList(tuple(files), self._turn, str(self.root))
        git = self.stored.git
        if staged := {path for file in git.staged() for path in (file.path, file.old_path)}:
            waiting = {file.path for file in git.unstaged()}
            files = [
                replace(file, staging="partly staged" if file.path in waiting else "staged")
                if file.path in staged
                else file
                for file in files
            ]
        return ChangeList(tuple(files), self._turn, str(self.root), True, scope.base or self._main_branch)

    def files(self, scope: Scope) -> list[ChangedFile]:
        if scope.kind in ("turn", "session"):
            files = files_of(self.objects, patches.net_changes(self.objects, self._work(scope)))
        else:
            files = self._since(self._commit(scope))
        return in_reading_order(files)

    def session_paths(self) -> set[str]:
        """Return the files that agents have changed, also those that they put back as they were before a commit."""
        edits = [logged.edit for logged in self._history.edits[:] if patches.is_agents(logged)]
        return {edit.path for edit in edits if edit.how != "check"}

    def comparison(self, scope: Scope, path: str, old_path: str = "") -> Comparison:
        """Compare a file as it stands with how it was at the start of the scope, under `old_path` if it was renamed."""
        if any(_size(self.root / name) > HUGE_BYTES for name in (path, old_path) if name):
            return Comparison(path, note=f"It is larger than {HUGE_BYTES // 10**6} MB, so it is not compared.")
        new = self.objects.capture(self.root / path)
        if not new or os.path.lexists(self.root / old_path):  # no rename, or no longer one
            old_path = ""
        earlier_name = old_path or path
        if scope.kind in ("turn", "session"):
            old = new
            if edits := self._work(scope, earlier_name).get(earlier_name):
                old, _ = patches.sides(self.objects, edits, None if old_path else new)
            return compare(self.objects, path, old_path, old, new, split=scope.split)
        stored = self.repository()
        stored.require_inside(path)
        entry = stored.history.file(self._commit(scope), earlier_name)
        old = stored.version(entry, path, new)
        git_filter = stored.filter_of(path) if entry else ""
        return compare(self.objects, path, old_path, old, new, git_filter, scope.split)

    def holding(self, scope: Scope, text: str) -> list[str]:
        """The changed files that have the text on either side, in any letter case."""
        files = self.files(scope)
        if scope.kind in ("turn", "session"):
            pairs = patches.net_changes(self.objects, self._work(scope))
            olds = {path: self.objects.get(old.blob) for path, (old, _) in pairs.items() if old}
        else:
            olds = self._committed(self._commit(scope), [file.old_path or file.path for file in files])

        def holds(file: ChangedFile) -> bool:
            sides = olds.get(file.old_path or file.path, b""), b"".join(new_lines(self.root / file.path) or ())
            return any(text.lower() in side.decode(errors="replace").lower() for side in sides)

        return [file.path for file in files if holds(file)]

    @cached_property
    def _turn(self) -> int:
        """A turn whose changes the user has all reverted stays the latest, so that they can be brought back."""
        for turn in reversed(self._history.turns_since(self.objects.horizon())):
            if any(one.edit.how == "revert" and not one.taken_back for one in turn.edits):
                return turn.number
            if patches.agents_work(turn.edits):
                return turn.number
        return 0

    def _work(self, scope: Scope, path: str = "") -> dict[str, list[FileEdit]]:
        horizon, turn = self.objects.horizon(), self._history.turns.get(self._turn)
        logged = self._history.edits if scope.kind == "session" else turn.edits if turn else []
        return patches.agents_work(one for one in logged[:] if one.at >= horizon and path in ("", one.edit.path))

    @cached_property
    def _main_branch(self) -> str:
        """The first of the usual ones that HEAD has left."""
        with suppress(GitError):  # there is no commit yet
            return self.repository().history.first_left_behind(_MAIN_BRANCHES)
        return ""

    def _commit(self, scope: Scope) -> str:
        head = self.repository().head
        if scope.kind == "uncommitted":
            return head
        if not (base := scope.base or self._main_branch):
            raise UsageError("There is no main branch that this one has left. Name a base, as in /diff develop.")
        return find_base(self.root, base)

    def _since(self, commit: str) -> list[ChangedFile]:
        git = self.repository().git
        files = {file.path: file for file in changed_files(git.changes_since(commit))}
        untracked = git.untracked()
        files |= {
            path: ChangedFile(path, "M" if path in files else "A", len(new_lines(self.root / path) or ()))
            for path in untracked
        }
        gone = [path for path, file in files.items() if file.code == "D"]
        if gone and 0 < len(untracked) <= _RENAME_CANDIDATES:  # git finds a rename only once it is staged
            for file in files_of(self.objects, self._rename_candidates(commit, gone, untracked)):
                if file.old_path:
                    del files[file.old_path]
                    files[file.path] = file
        return list(files.values())

    def _rename_candidates(self, commit: str, gone: Sequence[str], untracked: Sequence[str]) -> dict[str, Pair]:
        objects, olds = self.objects, self._committed(commit, gone)
        pairs: dict[str, Pair] = {
            path: (Version(objects.put(olds[path]), 0o100644), None) for path in gone if path in olds
        }
        for path in untracked:
            with suppress(OSError):  # it cannot be read
                if _size(self.root / path) <= HUGE_BYTES:
                    pairs[path] = None, objects.capture(self.root / path)
        return pairs

    def _committed(self, commit: str, paths: Sequence[str]) -> dict[str, bytes]:
        """Return what the commit stores at those of the paths that it has."""
        history = self.repository().history
        entries = history.files(commit)
        blobs = {path: entries[path].blob for path in paths if path in entries}
        contents = history.blobs(blobs.values())
        return {path: contents[blob] for path, blob in blobs.items()}


def files_of(objects: Objects, pairs: Mapping[str, Pair]) -> list[ChangedFile]:
    """With their renames found and their lines counted."""
    if not pairs:
        return []
    # A tree can hold no path outside the workspace or inside .git.
    aliases = {path if patches.is_inside(path) else f"\x01{n}": path for n, path in enumerate(pairs)}
    trees = patches.trees(objects, {alias: pairs[path] for alias, path in aliases.items()})
    files = changed_files(counted(objects.git("diff-tree", "-r", "-M", *COUNTED, *trees)))
    return [replace(file, path=aliases[file.path], old_path=aliases.get(file.old_path, "")) for file in files]


def in_reading_order(files: Sequence[ChangedFile]) -> list[ChangedFile]:
    """Put the product's code first, then its tests, and then the prose."""

    def place(file: ChangedFile) -> tuple[bool, bool, str, str]:
        return is_documentation(file.path), is_test(file.path), *os.path.split(file.path)

    return sorted(files, key=place)


def _size(path: Path) -> int:
    return path.lstat().st_size if os.path.lexists(path) else 0
