"""Finds the agents' changes that the user has committed, and has thereby accepted."""

from contextlib import suppress

from sisyphus_agents.changes.snapshots import Snapshots
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.store.file_history import FileHistory


def commits_since_last_turn(snapshots: Snapshots, history: FileHistory) -> ev.HeadMoved | None:
    """Return the record of HEAD's move since the log last noted it, if it has moved."""
    repository = snapshots.repository
    if not history.edits or (head := repository.head()) == history.head:
        return None
    latest = {one.edit.path: one.edit.after for one in history.edits if not one.committed}
    moved = latest.keys() & repository.changed_since(history.head) if history.head else latest.keys()
    blobs = repository.committed_blobs()

    def is_committed(path: str) -> bool:
        """As the agent left it, or as it now stands."""
        with suppress(OSError):  # it cannot be read
            now = snapshots.objects.capture(snapshots.root / path)
            return any(blobs.get(path) == (one and one.blob) for one in (latest[path], now))
        return False

    return ev.HeadMoved(head, tuple(sorted(filter(is_committed, moved))) if head else ())
