"""Finds the agents' changes that the user has committed, and has thereby accepted."""

from collections.abc import Mapping
from contextlib import suppress

from sisyphus_agents.changes.committed import matching_paths
from sisyphus_agents.changes.snapshots import Snapshots
from sisyphus_agents.git.contents import Contents
from sisyphus_agents.git.history import History
from sisyphus_agents.git.repository import Repository
from sisyphus_agents.git.run import GitError
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.files import Version
from sisyphus_agents.store.file_history import FileHistory


def commits_since_last_turn(snapshots: Snapshots, history: FileHistory, until: str = "") -> ev.HeadMoved | None:
    """Return the record of HEAD's move since the log last noted it, if it has moved. `until` stands in for HEAD."""
    if not history.edits:
        return None
    head = ""
    committed: set[str] = set()
    with suppress(GitError):  # what cannot be shown to be committed stays in the change
        head = until or Repository(snapshots.root).head()
        if head and head != history.head:
            latest = {logged.edit.path: logged.edit.after for logged in history.edits if not logged.committed}
            committed = _committed(snapshots, latest, history.head, head)
    return None if head == history.head else ev.HeadMoved(head, tuple(sorted(committed)))


def _committed(snapshots: Snapshots, latest: Mapping[str, Version | None], old_head: str, head: str) -> set[str]:
    """Return the paths that new commits hold as the agent left them, or as they now stand."""
    repository = Repository(snapshots.root)
    commits = History(snapshots.root)
    contents = Contents(repository)
    if old_head:
        entries = {file.path: file.new for file in commits.differences(old_head, head) if not file.is_submodule}
    else:
        entries = dict.fromkeys(latest) | commits.files(head)
    as_left = {path: version for path, version in latest.items() if path in entries}
    committed = matching_paths(contents, snapshots.objects, as_left, entries, {})

    as_now = {}
    for path in as_left.keys() - committed:
        with suppress(OSError):  # it cannot be read
            as_now[path] = snapshots.objects.capture(snapshots.root / path)
    untouched = repository.untouched_filtered_files()
    return committed | matching_paths(contents, snapshots.objects, as_now, entries, untouched)
