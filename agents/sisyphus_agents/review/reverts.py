"""Reverts parts of a file's change and brings them back, through the recorder."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from sisyphus_agents.changes import patches
from sisyphus_agents.changes.objects import remove_empty
from sisyphus_agents.changes.recorder import Recorder
from sisyphus_agents.changes.swap import obstacles
from sisyphus_agents.config.paths import folders_of
from sisyphus_agents.git.run import GitError
from sisyphus_agents.protocol.events import BY_USER
from sisyphus_agents.protocol.files import FileEdit, Pair, Version
from sisyphus_agents.review import lines
from sisyphus_agents.review.comparison import Comparison, Part
from sisyphus_agents.review.staging import Entries, StagedFile
from sisyphus_agents.review.stored import Stored


@dataclass
class Reverted:
    edits: list[FileEdit]
    turn: int | None  # the one whose work it trimmed; None where the lines were not this session's
    logged_at: int  # the index of its first edit in the log
    index_before: Entries
    index_after: Entries


def revert(recorder: Recorder, stored: Stored | None, change: Comparison, parts: Sequence[Part]) -> Reverted:
    """What was staged of them is unstaged too, or the next commit would hold lines that no diff shows."""
    if change.filter:
        raise OSError(f"git stores it through {change.filter}. Use `git restore`")
    pairs = _without(recorder, change, parts)
    turn, by = _owner(recorder, pairs)
    edits = [FileEdit(path, *pair, by, "tool" if turn is None else "revert") for path, pair in pairs.items()]
    before: Entries = {}
    after: Entries = {}
    with suppress(GitError):  # it is not the repository's, or has a conflict
        file = StagedFile(stored, change) if stored else None
        if file and (staged := [part for part in parts if file.state(part) in ("staged", "partly staged")]):
            before, after = file.entries, file.without_parts(staged)
    _write(recorder, stored, edits, turn, before, after)
    return Reverted(edits, turn, len(recorder.history.edits) - len(edits), before, after)


def bring_back(recorder: Recorder, stored: Stored | None, done: Reverted) -> None:
    """Keeps what has changed in the file since. Raises Conflict."""
    edits = []
    for edit in done.edits:
        current = recorder.capture(edit.path)
        wanted = recorder.objects.merge(edit.after, current, edit.before, adjoining=True)
        edits.append(replace(edit, before=current, after=wanted))
    is_same = stored and all(stored.in_index(path) == entry for path, entry in done.index_after.items())
    _write(recorder, stored, edits, done.turn, done.index_after, done.index_before if is_same else {})


def _without(recorder: Recorder, change: Comparison, parts: Sequence[Part]) -> dict[str, Pair]:
    """Return each file as it stands, and as it would be with these hunks taken back."""
    old, new, kinds = change.old, change.new, {part.hunk.kind for part in parts}
    version = old
    if old and new:
        edits = [edit for part in parts for edit in part.edits]
        version = old if "file" in kinds else lines.taken_back(recorder.objects, old, new, edits)
        if "mode" in kinds or any(part.hunk.kind == "mode" for part in change.parts):
            version = Version(version.blob, old.mode if "mode" in kinds else new.mode)
    if "rename" in kinds:
        return {change.path: (new, None), change.old_path: (None, version)}
    return {change.path: (new, version)}


def _owner(recorder: Recorder, pairs: dict[str, Pair]) -> tuple[int | None, str]:
    """The latest turn without which the files would be the same, reverted or not; and its agent."""
    objects = recorder.objects
    for turn in reversed(recorder.history.turns_since(objects.horizon())):
        work = patches.agents_work(one for one in turn.edits if one.edit.path in pairs and one.edit.how != "background")
        if work.keys() == pairs.keys() and all(
            len({patches.sides(objects, work[path], version)[0] for version in pair}) == 1
            for path, pair in pairs.items()
        ):
            return turn.number, work[min(work)][-1].by
    return None, BY_USER


def _write(
    recorder: Recorder, stored: Stored | None, edits: list[FileEdit], turn: int | None, was: Entries, index: Entries
) -> None:
    """Write the edits and give git's index its new entries, or else leave it as it `was`. Raises OSError."""
    if any(edit.path in recorder.history.writes for edit in edits):
        raise OSError("an agent is writing to it")
    if blocked := obstacles(recorder.root, edits):
        raise OSError(min(blocked.values()))
    if stored and index:
        stored.set_index(index)
    try:
        recorder.write_all(edits, turn)
    except OSError:
        if stored and index:
            stored.set_index(was)
        raise
    _remove_emptied_folders(recorder, edits)


def _remove_emptied_folders(recorder: Recorder, edits: list[FileEdit]) -> None:
    """Remove the folders that an agent made and that these edits have left empty."""
    made = {folder for turn in recorder.history.turns.values() for folder in turn.folders}
    deleted = [edit.path for edit in edits if not edit.after and not os.path.isabs(edit.path)]
    remove_empty(recorder.root, made & {folder for path in deleted for folder in folders_of(path)})
