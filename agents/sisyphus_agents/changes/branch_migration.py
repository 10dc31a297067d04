"""Gives a history to a worktree that format 2 stored as a first snapshot and a table of the files `brought`."""

from collections.abc import Mapping
from contextlib import suppress

from msgspec.structs import replace

from sisyphus_agents.changes.branch_base import SharedHistory, shared_history
from sisyphus_agents.changes.branch_history import BranchHistory, Transfer, find_log
from sisyphus_agents.changes.logs import HistoryReader
from sisyphus_agents.changes.objects import LINK, Objects, git_mode
from sisyphus_agents.config.places import Places
from sisyphus_agents.git.entries import Entry, tree_entries
from sisyphus_agents.git.merge_side import Side
from sisyphus_agents.git.run import GitError
from sisyphus_agents.protocol.files import Version


class Migration:
    def __init__(self, places: Places, name: str, project: Side, worktree: Side) -> None:
        self._places = places
        self._name = name
        self._objects = Objects(places)
        self._project = project
        self._worktree = worktree
        self._store = project.store

    def history(self, first_snapshot: str, brought: Mapping[str, Version | None], landed_by: str) -> BranchHistory:
        """Return the history. `first_snapshot` is a tree of the checkpoints, and `landed_by` a session's id."""
        first_commit = self._first_commit()
        start = SharedHistory.of(self._store, [first_commit])
        submodules = tuple(f"{path}/" for path in start.submodules)
        copied = self._files_in(first_snapshot, submodules) if submodules else {}
        begun = self._store.with_entries(start.tree, self._entries(copied))
        transfers = [Transfer("start", start.tree, begun, (first_commit,))]

        # Only the last landing's log is known. The earlier ones count if the project's files show them.
        turn, written = self._last_landing(landed_by)
        entries = self._entries(brought)
        before_last = self._store.with_entries(begun, {path: entries[path] for path in entries.keys() - written})
        earlier = Transfer("landing", begun, before_last, (first_commit,))
        last = replace(earlier, before=before_last, after=self._store.with_entries(begun, entries))
        transfers += [earlier, replace(last, session=landed_by, turn=turn, written=tuple(sorted(written)))]
        return BranchHistory("", first_commit, tuple(step for step in transfers if step.before != step.after))

    def _first_commit(self) -> str:
        """Return the commit that the branch was made at, or the merge base once git's log of it has expired."""
        with suppress(GitError):  # the branch was renamed or deleted
            moves = self._store.git("log", "-g", "--no-show-signature", "--format=%H %gs", f"refs/heads/{self._name}")
            commit, _, action = (moves.splitlines() or [b""])[-1].partition(b" ")
            if action.startswith(b"branch: Created from"):
                return commit.decode()
        return shared_history(self._project, self._worktree, BranchHistory()).commits[0]

    def _files_in(self, snapshot: str, folders: tuple[str, ...]) -> dict[str, Version]:
        entries = tree_entries(self._objects.git("ls-tree", "-r", "-z", snapshot, "--", *folders))
        return {path: Version(entry.blob, entry.mode) for path, entry in entries.items()}

    def _last_landing(self, session: str) -> tuple[int, set[str]]:
        """Return the turn in which a session last landed this worktree, and the files that it wrote."""
        log = find_log(self._places, session)
        turns = HistoryReader(log).read().turns_since(0) if log else []
        for turn in reversed(turns):
            if written := {logged.edit.path for logged in turn.edits if logged.edit.by == self._name}:
                return turn.number, written
        return 0, set()

    def _entries(self, versions: Mapping[str, Version | None]) -> dict[str, Entry | None]:
        """Store checkpointed files as git would. One whose content is lost is left out, and so is merged afresh."""
        entries: dict[str, Entry | None] = {}
        for path, version in versions.items():
            with suppress(OSError):
                entries[path] = self._entry(path, version) if version else None
        return entries

    def _entry(self, path: str, version: Version) -> Entry:
        if not self._objects.touch(version.blob):  # it was pruned, but either side may still have it
            self._objects.capture(self._worktree.root / path)
            self._objects.capture(self._project.root / path)
        content = self._objects.get(version.blob)
        id = self._store.put_content(content, path=None if version.mode == LINK else path)
        return Entry(git_mode(version.mode), id)
