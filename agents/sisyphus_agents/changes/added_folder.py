"""Snapshots of a folder that the user added to the workspace. Its edits are logged by their absolute paths."""

from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.changes.authors import Neighbours, edits_of, losses
from sisyphus_agents.changes.snapshots import NoSnapshot, Snapshot, Snapshots
from sisyphus_agents.config.places import Places
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.files import FileEdit


class AddedFolder:
    def __init__(self, places: Places, root: Path, log: Path, watched: Sequence[Path]) -> None:
        """What lies in the `watched` folders is recorded already."""
        self.root, self.snapshots = root, Snapshots(places, root)
        self.seen: Snapshot | None = None
        self.reflog_size = 0
        self._neighbours = Neighbours(self.snapshots, log)
        self._inner = tuple(f"{folder}/" for folder in watched if folder.is_relative_to(root))

    def observe(
        self, command: ev.CommandPending | None, is_explained: Callable[[str], bool]
    ) -> tuple[list[FileEdit], list[str]]:
        """What the command, if one runs, has changed since the last look; and what undo cannot bring back."""
        old, earlier_size, snapshots = self.seen, self.reflog_size, self.snapshots
        is_foreground = command is not None and command.how == "command"
        try:
            self.reflog_size = snapshots.repository.reflog_size()
            self.seen = new = snapshots.take(thorough=True)
            if not (old and command):
                return [], []
            pairs = snapshots.ignored_between(old, new) | snapshots.between(old, new)
            edits = edits_of(replace(command, reflog_size=earlier_size), pairs, old, new, self._neighbours)
        except (NoSnapshot, OSError) as error:
            self.seen = None
            return [], [f"What commands changed in {self.root} cannot be restored: {error}."] * is_foreground
        edits = [replace(edit, path=f"{self.root}/{edit.path}") for edit in edits]
        lost = [f"{self.root}/{loss}" for loss in losses(self.root, old, new, pairs)] if is_foreground else []
        return (
            [edit for edit in edits if not (edit.path.startswith(self._inner) or is_explained(edit.path))],
            [loss for loss in lost if not loss.startswith(self._inner)],
        )

    def folders(self) -> set[str]:
        """Raises OSError."""
        found = (f"{self.root}/{name}" for name in (self.snapshots.folders() if self.seen else ()))
        return {folder for folder in found if not folder.startswith(self._inner)}

    def as_pending(self) -> tuple[str, str, int] | None:
        """What recovery needs of it."""
        blob = self.seen and self.snapshots.objects.put(replace(self.seen, time=0).encode())
        return (str(self.root), blob, self.reflog_size) if blob else None
