"""Puts the parts of a file's change into git's index, and takes them out."""

from collections.abc import Sequence
from functools import cached_property

from sisyphus_agents.changes.objects import git_mode
from sisyphus_agents.git.entries import Entry
from sisyphus_agents.git.run import GitError
from sisyphus_agents.protocol.diffs import Staging
from sisyphus_agents.protocol.files import Version
from sisyphus_agents.review import lines
from sisyphus_agents.review.comparison import Comparison, Part
from sisyphus_agents.review.lines import Edit
from sisyphus_agents.review.stored import Stored

Entries = dict[str, Entry | None]


class StagedFile:
    """A file in HEAD, in the index and as it stands. Raises GitError.

    A turn's hunk need not apply to the index, which may lack earlier work. So to stage one is to give the index the
    lines that stand at its place, and to unstage it is to give it those of HEAD.
    """

    def __init__(self, stored: Stored, change: Comparison) -> None:
        self._stored, self._objects, self._change = stored, stored.objects, change
        paths = list(filter(None, [change.path, change.old_path]))
        for path in paths:
            stored.require_inside(path)
        self.entries: Entries = {path: stored.in_index(path) for path in paths}
        self._heads = {path: stored.history.file(stored.head, path) for path in paths}
        self._held_entry, self._head_entry = (
            next(filter(None, one.values()), None) for one in (self.entries, self._heads)
        )
        self._held, self._head = (
            stored.version(one, change.path, change.new) for one in (self._held_entry, self._head_entry)
        )

    def state(self, part: Part) -> Staging:
        """Return how far a hunk has come on its way into a commit."""
        has_staged, has_unstaged = self._staged_and_unstaged(part)
        if has_staged:
            return "partly staged" if has_unstaged else "staged"
        return "" if has_unstaged else "committed"

    def _staged_and_unstaged(self, part: Part) -> tuple[bool, bool]:
        """Return whether, at a hunk, the index differs from HEAD, and whether the file differs from the index."""
        change = self._change
        kind = part.hunk.kind
        if kind == "rename":
            is_in_index = bool(self.entries[change.path])
            return is_in_index and not self._heads[change.path], not is_in_index
        if kind == "mode":
            head, index, file = (version and git_mode(version.mode) for version in (self._head, self._held, change.new))
            return head != index, index != file
        if kind == "lines" and self._held and self._unstaged is not None and self._staged is not None:
            return bool(self._staged_in([part])), bool(self._unstaged_in([part]))
        head_blob, index_blob = (entry and entry.blob for entry in (self._head_entry, self._held_entry))
        return head_blob != index_blob, self._differs()

    def with_parts(self, parts: Sequence[Part]) -> Entries:
        """A part of a renamed file takes the new name along, as with `git apply --cached`."""
        change, stored = self._change, self._stored
        kinds, new = {part.hunk.kind for part in parts}, change.new
        if new and not self._held and stored.is_ignored(change.path):
            raise GitError("git ignores it")
        version = self._held or change.old
        if "file" in kinds or not (version and new):
            version = new
        else:
            if "lines" in kinds:
                version = self._with_lines(parts, version, new)
            version = Version(version.blob, new.mode) if "mode" in kinds else version
        return dict.fromkeys(self.entries) | {change.path: self._entry(version)}

    def _with_lines(self, parts: Sequence[Part], start: Version, new: Version) -> Version:
        if not self._held:
            edits = [edit for part in parts for edit in part.edits]
        elif self._unstaged is None:
            return new
        else:
            edits = self._unstaged_in(parts)
        return lines.taken_back(self._objects, new, start, lines.flipped(edits))

    def without_parts(self, parts: Sequence[Part]) -> Entries:
        change, kinds = self._change, {part.hunk.kind for part in parts}
        entry = self._held_entry
        if "file" in kinds or not (self._head and self._held) or ("lines" in kinds and self._staged is None):
            entry = self._head_entry
        else:
            version = lines.taken_back(self._objects, self._head, self._held, self._staged_in(parts))
            entry = self._entry(Version(version.blob, self._head.mode) if "mode" in kinds else version)
        homes = self._heads if "rename" in kinds else self.entries
        return dict.fromkeys(self.entries) | {next(filter(homes.get, homes), change.path): entry}

    def _entry(self, version: Version | None) -> Entry | None:
        if version and self._held and self._held_entry and version.blob == self._held.blob:  # it needs no filter
            return self._held_entry if version == self._held else Entry(git_mode(version.mode), self._held_entry.blob)
        return self._stored.store(version, self._change.path, self._held_entry)

    def _differs(self) -> bool:
        """Whether the index lacks the file as it stands."""
        change, held = self._change, self._held
        if held and change.new and self._is_filtered:
            return bool(self._stored.git.unstaged(change.path))
        return (held and held.blob) != (change.new and change.new.blob)

    @cached_property
    def _unstaged(self) -> list[Edit] | None:
        if self._held and self._is_filtered:
            return None
        if self._held == self._change.old:
            return [edit for part in self._change.parts for edit in part.edits]
        return lines.edits(self._objects, self._held, self._change.new)

    @cached_property
    def _staged(self) -> list[Edit] | None:
        return None if self._is_filtered else lines.edits(self._objects, self._head, self._held)

    @property
    def _is_filtered(self) -> bool:
        """What a filter stores does not have the file's lines, so such a file is staged and unstaged whole."""
        return bool(self._stored.filter_of(self._change.path))

    def _unstaged_in(self, parts: Sequence[Part]) -> list[Edit]:
        return lines.touching(self._unstaged or (), [edit.new for part in parts for edit in part.edits])

    def _staged_in(self, parts: Sequence[Part]) -> list[Edit]:
        if not self._staged:
            return []
        places = [lines.old_place(self._unstaged or (), edit.new) for part in parts for edit in part.edits]
        return lines.touching(self._staged, places)
