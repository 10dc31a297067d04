"""Brings the changes of a lane or an attempt into a workspace: three-way, and all or nothing."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from sisyphus_agents.changes.objects import Conflict, Objects, remove_empty
from sisyphus_agents.changes.recorder import Recorder
from sisyphus_agents.changes.spelling import Spelling
from sisyphus_agents.changes.swap import obstacles
from sisyphus_agents.config.paths import folders_of
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.files import FileEdit, Pair, Version
from sisyphus_agents.protocol.text import encodable

# By path, what an earlier merge of the same work brought.
Brought = Mapping[str, Version | None]


class Merge(Data, frozen=True):
    paths: tuple[str, ...] = ()  # what changed in the parent; nothing if there are conflicts
    conflicts: tuple[str, ...] = ()
    leftovers: tuple[str, ...] = ()  # ignored files and folders, which are not merged
    leftovers_in: str = ""


def _plan_merge(
    objects: Objects, root: Path, pairs: Mapping[str, Pair], by: str, brought: Brought
) -> tuple[list[FileEdit], list[str]]:
    """The edits and the conflicts. It changes nothing."""
    edits, conflicts = [], []
    spelling = Spelling(root)
    for path, (base, theirs) in pairs.items():
        ours = spelling.capture(path, objects)
        try:
            if (merged := objects.merge(_common_base(objects, base, ours, path, brought), ours, theirs)) != ours:
                edits.append(FileEdit(path, ours, merged, by, "tool"))
        except Conflict:
            conflicts.append(path)
    return edits, sorted([*conflicts, *obstacles(root, edits)])


def _common_base(
    objects: Objects, base: Version | None, ours: Version | None, path: str, brought: Brought
) -> Version | None:
    """What an earlier merge brought, unless that has been undone."""
    with suppress(Conflict):
        if path not in brought or objects.merge(brought[path], ours, base) == ours:
            return base
    return brought[path]


def merge_into(parent: Recorder, pairs: Mapping[str, Pair], by: str, brought: Brought | None = None) -> Merge:
    edits, conflicts = _plan_merge(parent.objects, parent.root, pairs, by, brought or {})
    if conflicts:
        return Merge(conflicts=tuple(map(encodable, conflicts)))
    write_merge(parent, edits)
    return Merge(tuple(sorted(encodable(edit.path) for edit in edits)))


def write_merge(recorder: Recorder, edits: Sequence[FileEdit]) -> None:
    """Make all of a merge's edits or none, and remove the folders that they leave empty. Raises OSError."""
    if edits:
        recorder.write_all(edits)
    remove_empty(recorder.root, {folder for edit in edits if not edit.after for folder in folders_of(edit.path)})
