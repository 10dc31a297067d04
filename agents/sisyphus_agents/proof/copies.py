"""A pool of copies of the project, in which other trees are laid. A tree that is still laid is used again."""

import asyncio
import os
import shutil
import stat
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.changes.objects import FILE, LINK, PROGRAM, behind_link, mode_of
from sisyphus_agents.changes.snapshots import Snapshot
from sisyphus_agents.checks.spec import CheckSpec
from sisyphus_agents.config.paths import folders_of
from sisyphus_agents.git.checkout import Mounts, TrialCheckout
from sisyphus_agents.git.checkout.location import plain_name
from sisyphus_agents.project.files import content_of
from sisyphus_agents.proof.run import Run
from sisyphus_agents.proof.scenario import Overlay
from sisyphus_agents.proof.site import Site
from sisyphus_agents.workspace.confinement import Confinement, StandIn
from sisyphus_agents.workspace.sandbox.bubblewrap import can_layer
from sisyphus_agents.workspace.sandbox.caches import cargo_target

_MOST_KEPT = 4  # for their builds


def tree_key(overlay: Overlay) -> Hashable:
    return frozenset(overlay.items())


class Copy:
    def __init__(self, site: Site, number: int, *, is_mounted: bool, hides_secrets: bool) -> None:
        self._site = site
        self._suffix = f"-{number}" if number else ""
        self.is_mounted = is_mounted
        self.key: Hashable = None  # of the tree that it holds, or is about to
        self.users = 0
        self.builds: dict[str, Run] = {}  # those that have run on this tree, by the name of their check
        self.lock = asyncio.Lock()
        self.is_laid = False
        self._overlay: Overlay = {}
        self._mounts = Mounts()
        name = f"other-tree-{plain_name(site.root.name)}-{'mounted' if is_mounted else 'copied'}{self._suffix}"
        self._checkout = TrialCheckout(
            site.root,
            site.objects.env,
            holder=(site.shell.private if is_mounted else site.shell.temp) / name,
            state=site.shell.private / f"{name}.git",
            is_mounted=is_mounted,
            is_secret=lambda path: hides_secrets and site.is_secret(path),
            can_layer=can_layer,
        )

    @property
    def root(self) -> Path:
        return self._checkout.root

    @property
    def left_out(self) -> list[str]:
        return self._mounts.left_out

    def assign(self, key: Hashable) -> None:
        self.key = key
        self.is_laid = False
        self.builds = {}

    def lay(self, snapshot: Snapshot, overlay: Overlay) -> None:
        """Make it the snapshot with these files replaced. Blocks, and raises OSError."""
        origin = self._checkout.origin
        self._mounts = self._checkout.lay(snapshot.tree, snapshot.skipped, snapshot.time, overlay)
        shared = set(self._mounts.shared)
        self._overlay = {
            path: content
            for path, content in overlay.items()
            if not os.path.isabs(path) and shared.isdisjoint([origin / path, *(origin / path).parents])
        }
        removals_first = sorted(self._overlay.items(), key=lambda item: item[1] is not None)
        for path, content in removals_first:
            self._replace(path, content)
        self.is_laid = True

    def remove_emptied_folders(self) -> None:
        """Remove those that only removed files were in. Python would import one, and a tester see its name. Blocks."""
        removed = [path for path, content in self._overlay.items() if content is None]
        for folder in sorted({folder for path in removed for folder in folders_of(path)}, reverse=True):
            with suppress(OSError):  # it still holds something
                (self._checkout.root / folder).rmdir()

    def confine(self, granted: Confinement) -> Confinement:
        """Return the rights with which a check runs here, in place of the project's folder."""
        if self.is_mounted:
            return replace(granted, writes=True, stand_in=StandIn(self._checkout.root, self._mounts))
        # A sandbox lets it write in the temporary folder, where the copy is, and keeps it from the project.
        return replace(granted, writes=granted.writes and not granted.sandboxed, copy=self._checkout.root)

    def variables(self, check: CheckSpec) -> dict[str, str]:
        """Return what keeps the caches that go by time stamps from mixing trees. Blocks."""
        root = self._site.root
        target = self._site.data.resolve() / "cache" / f"other-target-{root.name}{self._suffix}"
        return {
            "PYTHONDONTWRITEBYTECODE": "1",
            "CARGO_TARGET_DIR": cargo_target(root, check.cwd, target),
            "UV_NO_SYNC": "1",
        }

    def rewritten_files(self) -> tuple[str, ...]:
        """Return the files that differ from how they were laid. Blocks."""
        changed = [path for path in self._checkout.modified_files() if path not in self._overlay]
        for path, content in self._overlay.items():
            file = self._checkout.root / path
            if content is not None and not file.is_symlink() and content_of(file, len(content) + 1) != content:
                changed.append(path)
        return tuple(changed)

    def _replace(self, path: str, content: bytes | None) -> None:
        """A link is replaced, never followed. Nothing here has to outlast a crash, so nothing waits for the disk."""
        file = self._checkout.root / path
        if behind_link(file):
            raise OSError(f"the folder of {path} is a link in this tree")
        if file.is_dir() and not file.is_symlink():
            shutil.rmtree(file)
        file.unlink(missing_ok=True)
        if content is None:
            return
        file.parent.mkdir(parents=True, exist_ok=True)
        mode = self._mode(path, content)
        if mode == LINK and b"\0" not in content:
            file.symlink_to(os.fsdecode(content))
        else:
            file.write_bytes(content)
            file.chmod(stat.S_IMODE(FILE if mode == LINK else mode))

    def _mode(self, path: str, content: bytes) -> int:
        now = self._checkout.origin / path
        if not os.path.lexists(now):
            return PROGRAM if content.startswith(b"#!") else FILE
        return FILE if now.is_dir() and not now.is_symlink() else mode_of(now.lstat())


class Copies:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._copies: list[Copy] = []
        self._snapshot: Snapshot | None = None
        self._taking_snapshot = asyncio.Lock()
        self.left_out: set[str] = set()  # the ignored paths that were too large to copy

    def forget_trees(self) -> None:
        """The project's files may have changed."""
        self._snapshot = None
        self.left_out.clear()
        for copy in self._copies:
            copy.key = None
            copy.builds = {}

    async def snapshot(self) -> Snapshot:
        """Return what every tree starts from. Raises OSError."""
        async with self._taking_snapshot:
            self._snapshot = self._snapshot or await self._site.snapshot()
            return self._snapshot

    @asynccontextmanager
    async def laid_with(self, overlay: Overlay, granted: Confinement) -> AsyncIterator[Copy]:
        """Hold a copy of the project with these files replaced. Raises OSError."""
        async with self._laid(await self.snapshot(), overlay, granted, tree_key(overlay)) as copy:
            yield copy

    @asynccontextmanager
    async def laid_alone(self, snapshot: Snapshot, overlay: Overlay, granted: Confinement) -> AsyncIterator[Copy]:
        """Hold a freshly laid copy that nothing else uses, so that a command may spoil it. Raises OSError."""
        async with self._laid(snapshot, overlay, granted, key=object()) as copy:
            await asyncio.to_thread(copy.remove_emptied_folders)
            yield copy

    @asynccontextmanager
    async def _laid(
        self, snapshot: Snapshot, overlay: Overlay, granted: Confinement, key: Hashable
    ) -> AsyncIterator[Copy]:
        sandbox = await self._site.shell.sandbox()
        is_mounted = sandbox == "bubblewrap" and not granted.hidden_secrets
        copy = self._choose(key, is_mounted=is_mounted, hides_secrets=bool(sandbox))
        copy.users += 1
        try:
            async with copy.lock:
                if not copy.is_laid:
                    await _lay_to_the_end(copy, snapshot, overlay)
            self.left_out.update(copy.left_out)
            yield copy
        finally:
            copy.users -= 1

    def _choose(self, key: Hashable, *, is_mounted: bool, hides_secrets: bool) -> Copy:
        fitting = [copy for copy in self._copies if copy.is_mounted == is_mounted]
        for copy in fitting:
            if copy.key == key:
                return copy
        idle = [copy for copy in fitting if not copy.users]
        if len(fitting) < _MOST_KEPT:  # a second copy costs less than a second build
            idle = [copy for copy in idle if not copy.builds]
        if idle:
            chosen = idle[-1] if idle[0].builds else idle[0]
        else:
            chosen = Copy(self._site, len(self._copies), is_mounted=is_mounted, hides_secrets=hides_secrets)
            self._copies.append(chosen)
        chosen.assign(key)
        return chosen


async def _lay_to_the_end(copy: Copy, snapshot: Snapshot, overlay: Overlay) -> None:
    """A thread cannot be stopped, so a cancellation waits for it. Otherwise two might write in one copy."""
    laying = asyncio.create_task(asyncio.to_thread(copy.lay, snapshot, overlay))
    try:
        await asyncio.shield(laying)
    except asyncio.CancelledError:
        await asyncio.gather(asyncio.shield(laying), return_exceptions=True)
        raise
