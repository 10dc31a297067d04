"""Finds what a merge brought into the files that agents changed, since that is somebody else's work."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from sisyphus_agents.changes import patches
from sisyphus_agents.changes.recorder import Recorder
from sisyphus_agents.git.entries import Entry
from sisyphus_agents.git.history import History
from sisyphus_agents.git.run import GitError, git
from sisyphus_agents.protocol.files import Texts
from sisyphus_agents.protocol.text import encodable
from sisyphus_agents.store.file_history import LoggedEdit

BY_MERGE = "merge"  # the author of the edits with which a worktree catches up
_CONFLICT_COUNTS = range(128)  # what `git merge-file` exits with


def merged_versions(recorder: Recorder, texts: Texts) -> dict[str, bytes | None]:
    """Return each changed file that a merge wrote, as it would be without the agents' own edits. Blocks."""
    unproved = recorder.history.unproved(recorder.objects.horizon())
    versions = _after_catching_up(recorder, unproved)
    if any(logged.edit.how == "command" for logged in unproved):
        began = min(recorder.history.turns_since(0), key=lambda turn: turn.at).at
        try:
            versions |= _after_git_merge(recorder.root, texts, began)
        except GitError:  # as where there is no repository
            return versions
    return versions


def _after_catching_up(recorder: Recorder, unproved: Sequence[LoggedEdit]) -> dict[str, bytes | None]:
    objects = recorder.objects
    versions = {}
    for path, edits in patches.agents_work(unproved).items():
        if any(edit.by == BY_MERGE for edit in edits):
            own = [edit for edit in edits if edit.by != BY_MERGE]
            version, _ = patches.sides(objects, own, recorder.capture(path))
            versions[encodable(path)] = objects.get(version.blob) if version else None
    return versions


def _after_git_merge(root: Path, texts: Texts, since: float) -> dict[str, bytes | None]:
    history = History(root)
    if not (sides := history.latest_merge(since)):
        return {}
    ours, theirs = sides
    base = history.merge_base(ours, theirs)
    if not base:
        return {}
    files = [file for file in history.differences(base, theirs) if file.path in texts and not file.is_submodule]
    blobs = history.blobs(entry.blob for file in files for entry in (file.old, file.new) if entry)

    def content(entry: Entry | None) -> bytes | None:
        return blobs[entry.blob] if entry else None

    return {file.path: _merged(texts[file.path][0], content(file.old), content(file.new)) for file in files}


def _merged(ours: bytes | None, base: bytes | None, theirs: bytes | None) -> bytes | None:
    """Return a file as git's merge leaves it, with any conflicts marked."""
    if ours == base or ours is None or theirs is None or b"\0" in ours + theirs:
        return theirs
    with tempfile.TemporaryDirectory() as folder:
        sides = {"ours": ours, "base": base or b"", "theirs": theirs}
        for name, content in sides.items():
            Path(folder, name).write_bytes(content)
        return git(Path(folder), "merge-file", "-p", *sides, exit_codes=_CONFLICT_COUNTS)
