"""Plans a merge between a worktree and its project, in either direction, as edits of files. It changes no file."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from sisyphus_agents.changes.branch_base import base_tree, shared_history, standing_transfers
from sisyphus_agents.changes.branch_dropped import dropped_landings
from sisyphus_agents.changes.branch_history import BranchHistory, Transfer, TransferKind
from sisyphus_agents.changes.objects import CAPTURE_BYTES, Objects, git_mode, mode_of
from sisyphus_agents.changes.swap import obstacles
from sisyphus_agents.config.places import Places
from sisyphus_agents.git.entries import Difference
from sisyphus_agents.git.merge import Merged, merge
from sisyphus_agents.git.merge_side import Side
from sisyphus_agents.protocol.files import FileEdit, Version

_MARKER = re.compile(rb"^<{7} ", re.MULTILINE)


@dataclass(frozen=True)
class Landing:
    """What landing a worktree does to the project's files."""

    edits: list[FileEdit] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)  # with any, nothing may be written
    left_out: list[str] = field(default_factory=list)  # too large to undo, or a submodule's commit
    withheld: list[str] = field(default_factory=list)  # landed before, and taken out again by the user
    transfer: Transfer | None = None


@dataclass(frozen=True)
class CatchUp:
    """What bringing the project's side into a worktree does to the worktree's files."""

    edits: list[FileEdit] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)  # for the agent to settle
    messages: list[str] = field(default_factory=list)  # git's words on them
    stuck: list[str] = field(default_factory=list)  # conflicts that no file can show
    transfer: Transfer | None = None


class BranchMerge:
    """Both sides as they stand now, and their base."""

    def __init__(self, places: Places, project: Side, worktree: Side, history: BranchHistory) -> None:
        self.project = project
        self.worktree = worktree
        self.history = history
        self._objects = Objects(places)
        self._store = project.store
        project.respell(worktree.entries)
        worktree.respell(project.entries)
        self._shared = shared_history(project, worktree, history)
        standing = standing_transfers(places, project, history)
        self._dropped = dropped_landings(project, worktree, standing)
        self._transfers = [transfer for number, transfer in standing.items() if number not in self._dropped]
        self._base = base_tree(self._shared, worktree, self._transfers)
        self._base_entries = self._store.entries(self._base)
        for side in (project, worktree):
            side.respell(self._base_entries)
            side.include(self._base_entries)  # a file that has come to be ignored was not deleted

    def landing(self, by: str) -> Landing:
        merged = self._merge(self.project, self.worktree)
        left_out = self._moved_submodules()
        if conflicts := merged.conflicting_files() | self._unsettled():
            return Landing(conflicts=sorted(conflicts), left_out=sorted(left_out))
        changes = self._store.differences(self.project.tree, merged.tree)
        too_large = self._too_large(changes)
        edits = self._edits(self.project, self.worktree, merged, changes.keys() - too_large, by)
        return Landing(
            edits,
            conflicts=sorted(obstacles(self.project.root, edits)),
            left_out=sorted(left_out | too_large),
            withheld=sorted(self._withheld() - changes.keys()),
            transfer=self._transfer("landing", self.worktree, too_large, edits),
        )

    def catch_up(self, by: str) -> CatchUp:
        """Plan the merge of all of the project's side. With no conflict there is no need, and nothing is planned."""
        merged = self._merge(self.worktree, self.project)
        if not merged.conflicts:
            unsettled = self._unsettled()
            in_the_way = set(self.landing(by).conflicts) - unsettled  # such as a file that only the project ignores
            return CatchUp(conflicts=sorted(unsettled), stuck=sorted(in_the_way))
        changes = self._store.differences(self.worktree.tree, merged.tree)
        too_large = self._too_large(changes)
        stuck = {path for path in merged.conflicts if path in too_large or self._hides_a_side(path, changes)}
        edits = self._edits(self.worktree, self.project, merged, changes.keys() - too_large, by)
        if blocked := obstacles(self.worktree.root, edits):
            return CatchUp(stuck=sorted({*stuck, *blocked}))
        conflicts = sorted((merged.conflicting_files() | self._unsettled()) - stuck)
        messages = [os.fsdecode(_with_side_names(merged, os.fsencode(message))) for message in merged.messages]
        transfer = self._transfer("catch-up", self.project, stuck | too_large, edits, conflicts)
        return CatchUp(edits, conflicts, messages, sorted(stuck), transfer)

    def _merge(self, target: Side, source: Side) -> Merged:
        target.include(source.entries)  # a file that only the target ignores must not be overwritten
        is_plain = self._base == self._shared.tree and not self._shared.submodules
        bases = self._shared.commits if is_plain else [self._store.commit(self._base)]
        return merge(target.store, bases, target.tree, source.tree)

    def _edits(self, target: Side, source: Side, merged: Merged, paths: set[str], by: str) -> list[FileEdit]:
        changes = self._store.differences(target.tree, merged.tree)
        written = {path for path in paths if changes[path].new}
        copied = _files_to_copy(target, source, changes)
        folder = target.store.check_out(merged.tree, written - copied)
        edits = []
        for path in sorted(paths):
            change = changes[path]
            before = self._objects.capture(target.root / path) if change.old else None
            after = None
            if change.new:
                content = _content_of((source.root if path in copied else folder) / path)
                if path in merged.conflicts:
                    content = _with_side_names(merged, content)
                after = Version(self._objects.put(content), _mode_after(change, before, source.root / path))
            if before != after:
                name = os.fsdecode(_with_side_names(merged, os.fsencode(path)))
                edits.append(FileEdit(name, before, after, by, "tool"))
        if target.has_changed(paths) or source.has_changed(copied):
            raise OSError("a file was saved meanwhile, so try again")
        return edits

    def _transfer(
        self, kind: TransferKind, source: Side, left_out: set[str], edits: list[FileEdit], marked: Collection[str] = ()
    ) -> Transfer:
        return Transfer(
            kind,
            before=self._base,
            after=self._store.with_entries(source.tree, {path: self._base_entries.get(path) for path in left_out}),
            bases=tuple(self._shared.commits),
            branch=self.project.branch,
            heads=tuple(self.project.heads),
            written=tuple(edit.path for edit in edits),
            marked=tuple(marked),
            replaces=self._dropped,
        )

    def _too_large(self, paths: Collection[str]) -> set[str]:
        """Return the files that no checkpoint could hold, so that undo could not take their change back."""
        roots = (self.project.root, self.worktree.root)
        return {path for path in paths if any(is_too_large(root / path) for root in roots)}

    def _moved_submodules(self) -> set[str]:
        known = {*self._shared.submodules.items(), *self.project.submodules.items()}
        return {path for path, _ in self.worktree.submodules.items() - known}

    def _unsettled(self) -> set[str]:
        """Return the worktree's files that still hold the markers of an earlier conflict."""
        marked = self.worktree.unmerged.union(*(transfer.marked for transfer in self._transfers))
        return {
            path
            for path in marked
            if _count_markers(self.worktree.root / path) > _count_markers(self.project.root / path)
        }

    def _withheld(self) -> set[str]:
        """Return the landed files that the project has put back as they were, while the worktree has not."""
        withheld = set()
        for landing in self._transfers:
            changes = self._store.differences(landing.before, landing.after) if landing.kind == "landing" else {}
            for path, change in changes.items():
                is_own_work = self.worktree.entries.get(path) not in (change.old, self._shared.entries.get(path))
                if is_own_work and self.project.entries.get(path) == change.old:
                    withheld.add(path)
        return withheld

    def _hides_a_side(self, path: str, changes: Collection[str]) -> bool:
        """Say whether git left a file in conflict as the worktree has it, as it does with a binary file or a link."""
        own = self.worktree.entries.get(path)
        other = self.project.entries.get(path)
        return bool(own and other) and own != other and path not in changes


def is_too_large(path: Path) -> bool:
    try:
        return path.lstat().st_size > CAPTURE_BYTES
    except OSError:
        return False


def _files_to_copy(target: Side, source: Side, changes: dict[str, Difference]) -> set[str]:
    """Return the files whose bytes the source has, and which the target's attributes would convert wrongly."""
    as_in_source = {path for path, change in changes.items() if change.new and change.new == source.entries.get(path)}
    present = {path for path in as_in_source if os.path.lexists(source.root / path)}
    if any(os.path.basename(path) == ".gitattributes" for path in changes):
        return present
    other_repositories = tuple(target.nested | source.nested)
    return {path for path in present if path.startswith(other_repositories)}


def _mode_after(change: Difference, before: Version | None, in_source: Path) -> int:
    """Keep what git does not know of a mode, such as that a file is private."""
    assert change.new
    if before and change.old and change.old.mode == change.new.mode:
        return before.mode
    if os.path.lexists(in_source) and not in_source.is_dir():
        exact = mode_of(in_source.lstat())
        if git_mode(exact) == change.new.mode:
            return exact
    return change.new.mode


def _content_of(path: Path) -> bytes:
    return os.fsencode(os.readlink(path)) if path.is_symlink() else path.read_bytes()


def _count_markers(path: Path) -> int:
    return len(_MARKER.findall(path.read_bytes())) if path.is_file() and not is_too_large(path) else 0


def _with_side_names(merged: Merged, text: bytes) -> bytes:
    """Name the sides of a catch-up in words, where git has named them by their commits."""
    if not merged.conflicts:
        return text
    return text.replace(merged.ours.encode(), b"worktree").replace(merged.theirs.encode(), b"workspace")
