"""Private copies of the workspace for isolated lanes, and their three-way merge back."""

import asyncio
import hashlib
import os
import re
import shutil
import stat
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from sisyphus_agents.changes.furnishing import furnish
from sisyphus_agents.changes.ledger import Ledger
from sisyphus_agents.changes.logs import own_journal
from sisyphus_agents.changes.merging import Merge, merge_into
from sisyphus_agents.changes.objects import Objects
from sisyphus_agents.changes.patches import agents_work
from sisyphus_agents.changes.recorder import Recorder
from sisyphus_agents.changes.recovery import recover
from sisyphus_agents.changes.snapshots import BYTE_FOR_BYTE, Snapshot, Snapshots, state_folder
from sisyphus_agents.config.files import write_atomically
from sisyphus_agents.config.places import Places
from sisyphus_agents.git.run import git
from sisyphus_agents.project.generated import DISPOSABLE, is_disposable
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.files import Pair
from sisyphus_agents.protocol.text import encodable

_SHELVED_SECONDS = 30 * 86400


def worktree_root(places: Places, name: str) -> Path:
    key = re.sub(r"[^\w-]", "-", name)[-40:] + "-" + hashlib.sha256(os.fsencode(name)).hexdigest()[:8]
    return places.project_data.resolve() / "worktrees" / key


class Worktree:
    """A repository of its own, whose one commit is the workspace as it stood."""

    def __init__(self, places: Places, parent: Ledger, name: str) -> None:
        self._places, self._parent = places, parent
        self._objects = Objects(places)
        self.root = worktree_root(places, name)
        self._base = self.root.with_suffix(".json")  # written last, so it marks a complete copy
        self._pin = self._objects.home / "bases" / self.root.name  # keeps the base from being pruned

    @cached_property
    def ledger(self) -> Ledger:
        self._objects.prepare()
        recover(Snapshots(self._places, self.root))
        return Ledger(self._places, self.root, own_journal(state_folder(self._places, self.root)))

    @property
    def is_kept(self) -> bool:
        return self._base.exists() and self.root.exists()

    def edited_paths(self) -> list[str]:
        return [path for path in agents_work(self.ledger.history.edits) if not os.path.isabs(path)]

    @classmethod
    async def cut(cls, places: Places, parent: Ledger, name: str, *, furnished: bool = False) -> "Worktree":
        """A worktree of that name that was kept is opened again, so the name must be unique across sessions."""
        worktree = cls(places, parent, name)
        if not worktree.is_kept:
            base, rules = await parent.run(lambda it: (it.observe(), it.snapshots.repository.ignore_rules()))
            if not base:
                raise Refusal(f"A lane cannot be isolated here. {parent.problem} Start it without `isolated`.")
            try:
                await asyncio.to_thread(worktree._copy, base, rules, furnished)
            except OSError as error:
                raise Refusal(f"The worktree could not be made: {error}. Start the lane without `isolated`.") from None
        ledger = await asyncio.to_thread(lambda: worktree.ledger)
        ledger.begin(max(ledger.history.turns, default=0) + 1, name)
        return worktree

    async def merge(self, by: str) -> Merge:
        """All or nothing. The worktree is deleted only once nothing in it would be lost."""
        await self.ledger.end()
        try:
            pairs, leftovers = await self.ledger.run(self._changes)
            merge = await self._parent.run(lambda parent: merge_into(parent, pairs, by))
        except OSError as error:
            raise Refusal(f"Nothing was merged: {error}. The lane's work is kept in {self.root}.") from None
        if merge.conflicts:
            return merge
        folder = await asyncio.to_thread(self._delete, leftovers)
        return Merge(merge.paths, leftovers=tuple(map(encodable, leftovers)), leftovers_in=folder)

    async def shelve(self) -> dict[str, Pair]:
        """Deletes it, and gives its change. The store keeps the files of that change for a month."""
        await self.ledger.end()
        pairs, _ = await self.ledger.run(self._changes)

        def pin(recorder: Recorder) -> None:
            for old in self._pin.parent.glob("*.shelved*"):
                if time.time() - old.stat().st_mtime > _SHELVED_SECONDS:
                    old.unlink(missing_ok=True)
            if now := recorder.snapshots.last:
                write_atomically(self._pin.with_suffix(".shelved"), now.tree.encode())
            self._pin.rename(self._pin.with_suffix(".shelved-base"))
            self._delete([])

        await self.ledger.run(pin)
        return pairs

    def _copy(self, base: Snapshot, rules: bytes, furnished: bool) -> None:
        write_atomically(self._pin, base.tree.encode())
        self.root.parent.mkdir(mode=0o700, exist_ok=True)
        shutil.rmtree(self.root, ignore_errors=True)  # half a copy, which no lane has seen
        self.root.mkdir()
        plain = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        git(self.root, "init", "-q", "--template=", "--initial-branch=lane", env=plain)
        write_atomically(self.root / ".git/info/attributes", BYTE_FOR_BYTE.encode())
        write_atomically(self.root / ".git/info/exclude", "\n".join([*DISPOSABLE, ""]).encode() + rules)
        commit = self._objects.git("commit-tree", "-m", "The workspace when this lane started", base.tree)
        pack = self.root / ".git/objects/pack/pack"  # its own objects, since a sandbox hides the store
        self._objects.git("pack-objects", "-q", "--revs", "--window=0", "--compression=1", str(pack), feed=commit)
        git(self.root, "-c", "core.protectNTFS=false", "reset", "-q", "--hard", commit.decode().strip(), env=plain)
        for path, mode in base.modes.items():
            with suppress(FileNotFoundError):
                os.chmod(self.root / path, stat.S_IMODE(mode))
        if furnished:
            furnish(self._parent.root, self.root, base.skipped)
        write_atomically(self._base, base.encode())

    def _changes(self, recorder: Recorder) -> tuple[dict[str, Pair], list[str]]:
        """The lane's work, and the ignored files and folders that it made besides."""
        if not (now := recorder.observe()):
            raise OSError(recorder.problem)
        base, work = Snapshot.decode(self._base.read_bytes()), agents_work(self.ledger.history.edits)
        pairs = recorder.snapshots.differences(base, now)
        # What the tree leaves out is still the lane's work if it is huge, or if a file tool wrote it.
        huge = (path for path, changed_at in now.huge.items() if base.huge.get(path) != changed_at)
        for path in {*self.edited_paths(), *huge, *pairs}:
            if now.skips(path):
                furnished = work[path][0].before if path in work and base.skips(path) else None
                pairs[path] = pairs.get(path, (furnished, None))[0], recorder.capture(path)
        leftovers = sorted(path for path in now.skipped - pairs.keys() if not is_disposable(path))
        return {path: pair for path, pair in pairs.items() if pair[0] != pair[1]}, leftovers

    def _delete(self, leftovers: list[str]) -> str:
        """Gives the folder that the leftovers were moved to."""
        kept = self._places.project_data / "leftovers" / f"{self.root.name}-{os.urandom(2).hex()}"
        for path in leftovers:
            kept.parent.mkdir(mode=0o700, exist_ok=True)
            (kept / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).rename(kept / path)
        self._base.unlink(missing_ok=True)
        self._pin.unlink(missing_ok=True)
        shutil.rmtree(self.root, ignore_errors=True)
        shutil.rmtree(state_folder(self._places, self.root), ignore_errors=True)
        return str(kept) if leftovers else ""
