"""Lays another version of the workspace out for a check: the workspace as it stands, with some files replaced."""

import os
from contextlib import suppress

from sisyphus_agents.changes.objects import FILE, PROGRAM, Objects, mode_of
from sisyphus_agents.changes.snapshots import Snapshot
from sisyphus_agents.evidence.subject import Overlay
from sisyphus_agents.git.checkout import Mounts, TrialCheckout
from sisyphus_agents.project.generated import is_build_folder
from sisyphus_agents.protocol.files import Version


class OtherTree:
    def __init__(self, objects: Objects, checkout: TrialCheckout) -> None:
        self._objects = objects
        self._checkout = checkout
        self._origin = checkout.origin

    def lay_out(self, snapshot: Snapshot, overlay: Overlay) -> Mounts:
        """Blocks, and raises OSError."""
        mounts = self._checkout.lay(snapshot.tree, snapshot.skipped)
        if any(is_build_folder(self._origin / path) for path in snapshot.skipped):
            self._copy_times()
        removals_first = sorted(overlay.items(), key=lambda item: item[1] is not None)
        for path, content in removals_first:
            is_shared = any((self._origin / path).is_relative_to(shared) for shared in mounts.shared)
            if not (os.path.isabs(path) or is_shared):
                self._objects.place(self._checkout.root / path, self._version(path, content))
        return mounts

    def _copy_times(self) -> None:
        """Make a copied build folder as fresh as the real one. Cargo's is not copied, and outlasts a tree."""
        for path in (path for path in self._checkout.files if not path.endswith(".rs")):
            with suppress(FileNotFoundError):
                status = os.lstat(self._origin / path)
                times = status.st_atime_ns, status.st_mtime_ns
                os.utime(self._checkout.root / path, ns=times, follow_symlinks=False)

    def _version(self, path: str, content: bytes | None) -> Version | None:
        return None if content is None else Version(self._objects.put(content), self._mode(path, content))

    def _mode(self, path: str, content: bytes) -> int:
        now = self._origin / path
        if not os.path.lexists(now):
            return PROGRAM if content.startswith(b"#!") else FILE
        return FILE if now.is_dir() and not now.is_symlink() else mode_of(now.lstat())
