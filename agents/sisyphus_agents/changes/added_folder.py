"""Snapshots of a folder that the user added to the workspace. Its edits are logged by their absolute paths."""

from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.changes.authors import Attribution, attribute
from sisyphus_agents.changes.interval import Interval
from sisyphus_agents.changes.losses import Loss
from sisyphus_agents.changes.neighbours import Neighbours
from sisyphus_agents.changes.snapshots import Care, NoSnapshot, Snapshot, Snapshots
from sisyphus_agents.changes.windows import Window
from sisyphus_agents.config.places import Places


class AddedFolder:
    def __init__(self, places: Places, root: Path, log: Path, watched: Sequence[Path]) -> None:
        """What lies in the `watched` folders is recorded already."""
        self.root = root
        self.snapshots = Snapshots(places, root)
        self.seen: Snapshot | None = None
        self.reflog_mark = 0
        self._neighbours = Neighbours(self.snapshots.state, log)
        self._inner = tuple(f"{folder}/" for folder in watched if folder.is_relative_to(root))

    def observe(self, windows: Sequence[Window], care: Care, is_explained: Callable[[str], bool]) -> Attribution:
        """Return what the open windows have changed since the last look."""
        old = self.seen
        earlier_mark = self.reflog_mark

        def is_known(path: str) -> bool:
            return f"{self.root}/{path}".startswith(self._inner) or is_explained(f"{self.root}/{path}")

        try:
            self.reflog_mark = self.snapshots.head_moves.mark()
            self.seen = self.snapshots.take(max(care, Care.THOROUGH))
            if not (old and windows):
                return Attribution()
            interval = Interval.between(self.snapshots, old, self.seen, earlier_mark, is_known, self._inner)
            return self._with_full_paths(attribute(interval, windows, self._neighbours))
        except (NoSnapshot, OSError) as error:
            self.seen = None
            loss = Loss(str(self.root), f"has no snapshot, so what commands changed there stays: {error}", False)
            return Attribution(losses=[loss] if any(window.how == "command" for window in windows) else [])

    def _with_full_paths(self, found: Attribution) -> Attribution:
        found.edits = [replace(edit, path=f"{self.root}/{edit.path}") for edit in found.edits]
        found.folders = {f"{self.root}/{folder}" for folder in found.folders}
        found.removed_folders = {f"{self.root}/{folder}" for folder in found.removed_folders}
        found.losses = [replace(loss, path=f"{self.root}/{loss.path}") for loss in found.losses]
        return found

    def folders(self) -> set[str]:
        """Return the full paths of its folders. Raises OSError."""
        found = (f"{self.root}/{name}" for name in (self.snapshots.folders() if self.seen else ()))
        return {folder for folder in found if not folder.startswith(self._inner)}

    def as_pending(self) -> tuple[str, str, int] | None:
        """Return what recovery needs of it."""
        blob = self.seen and self.snapshots.objects.put(replace(self.seen, time=0).encode())
        return (str(self.root), blob, self.reflog_mark) if blob else None
