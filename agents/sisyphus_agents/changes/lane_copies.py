"""What the copy of a lane or an attempt holds, and how it is put away with nothing lost."""

import asyncio
import hashlib
import json
import os
import re
import shutil
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import msgspec

from sisyphus_agents.changes.leases import Lease
from sisyphus_agents.changes.ledger import Ledger
from sisyphus_agents.changes.logs import own_journal
from sisyphus_agents.changes.objects import Objects
from sisyphus_agents.changes.patches import agents_work
from sisyphus_agents.changes.recorder import Recorder
from sisyphus_agents.changes.recovery import recover
from sisyphus_agents.changes.snapshots import Snapshot, Snapshots, state_folder
from sisyphus_agents.config.files import write_atomically
from sisyphus_agents.config.places import Places
from sisyphus_agents.git.checkout import Location
from sisyphus_agents.git.checkout.ignored import written_since
from sisyphus_agents.project.generated import is_environment, is_tagged_cache
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.files import Pair
from sisyphus_agents.protocol.text import encodable

ATTEMPT = b"attempt"  # the note on the lease of a copy that nobody can go on working in after a kill
_KIND = "worktrees"
_SHELVED_SECONDS = 30 * 86400


class Leftovers(Data, frozen=True):
    """What was written in a copy and git ignores, so that no merge brings it."""

    names: tuple[str, ...] = ()
    folder: str = ""  # where they are kept


class Shelved(Data, frozen=True):
    """All that remains of a deleted copy."""

    pairs: dict[str, Pair] = msgspec.field(default_factory=dict)
    leftovers: Leftovers = Leftovers()


class Work(Data, frozen=True):
    pairs: dict[str, Pair]
    ignored: dict[str, list[str]]  # the other files that were written, by the ignored path that holds them


def key_of(name: str) -> str:
    """Return the name of a copy as the name of a file."""
    return re.sub(r"[^\w-]", "-", name)[-40:] + "-" + hashlib.sha256(os.fsencode(name)).hexdigest()[:8]


class LaneCopy:
    """A repository of its own, whose one commit is the workspace as it stood."""

    def __init__(self, places: Places, key: str) -> None:
        self._places = places
        self._key = key
        self._objects = Objects(places)
        self._location = Location(places, _KIND, key)
        self._lease = Lease(places, _KIND, key)
        self._base = self._location.link.with_suffix(".json")  # written last, so it marks a complete copy
        self._shelf = self._location.link.with_suffix(".shelved")  # what a sweep saved of a killed attempt
        self._pin = self._objects.home / "bases" / key  # keeps the base from being pruned

    @property
    def root(self) -> Path:
        return self._location.root

    @cached_property
    def ledger(self) -> Ledger:
        self._objects.prepare()
        recover(Snapshots(self._places, self.root))
        return Ledger(self._places, self.root, own_journal(state_folder(self._places, self.root)))

    @property
    def is_kept(self) -> bool:
        return self._base.exists() and self.root.exists()

    @property
    def can_be_shelved(self) -> bool:
        return self.is_kept or self._shelf.exists()

    def edited_paths(self) -> list[str]:
        return [path for path in agents_work(self.ledger.history.edits) if not os.path.isabs(path)]

    async def shelve(self) -> Shelved:
        """Delete it, and return its change. The store keeps the files of that change for a month."""
        try:
            if not self._lease.is_held:
                await asyncio.to_thread(self._lease.take, ATTEMPT)
            await self._put_on_shelf()
            shelved = self._read_shelf()
            self._shelf.unlink(missing_ok=True)
            self._lease.release()
            return shelved
        finally:
            self._lease.abandon()

    async def put_down(self) -> None:
        """Stop using it. It stays only if it holds work."""
        try:
            with suppress(OSError):  # what cannot be read is kept
                if self._lease.is_held:
                    await self._delete_if_unused()
                    self._lease.release()
        finally:
            self._lease.abandon()

    async def _delete_if_unused(self) -> None:
        if self.is_kept:
            work = await self._read_work()
            if work.pairs or work.ignored:
                return
        await asyncio.to_thread(self._delete)

    async def _put_on_shelf(self) -> None:
        if self.is_kept:
            work = await self._read_work()
            await self.ledger.run(lambda recorder: self._save(work, recorder))
        await asyncio.to_thread(self._delete)

    def _save(self, work: Work, recorder: Recorder) -> None:
        for old in (*self._pin.parent.glob("*.shelved*"), *self._shelf.parent.glob("*.shelved")):
            with suppress(FileNotFoundError):
                if time.time() - old.stat().st_mtime > _SHELVED_SECONDS:
                    old.unlink()
        if now := recorder.snapshots.last:
            write_atomically(self._pin.with_suffix(".shelved"), now.tree.encode())
        with suppress(FileNotFoundError):  # an earlier try got this far
            self._pin.rename(self._pin.with_suffix(".shelved-base"))
        # Each attempt fills a cache such as Cargo's anew, and gigabytes of them would pile up.
        ignored = {name: files for name, files in work.ignored.items() if not self._is_cache(name)}
        shelved = Shelved(work.pairs, self._keep_leftovers(ignored))
        write_atomically(self._shelf, json.dumps(msgspec.to_builtins(shelved)).encode())

    def _is_cache(self, name: str) -> bool:
        return is_tagged_cache(self.root / name) and not is_environment(self.root / name)

    def _read_shelf(self) -> Shelved:
        """It takes the standard decoder to read file names that are not UTF-8."""
        return msgspec.convert(json.loads(self._shelf.read_bytes()), Shelved) if self._shelf.exists() else Shelved()

    async def _read_work(self) -> Work:
        await self.ledger.end()
        return await self.ledger.run(self._work)

    def _work(self, recorder: Recorder) -> Work:
        """Return what the lane has changed in its copy, and which ignored files it wrote that no merge will bring."""
        if not (now := recorder.observe()):
            raise OSError(recorder.problem)
        base = Snapshot.decode(self._base.read_bytes())
        pairs = self._pairs(recorder, base, now)
        ignored = {}
        for name, files in written_since(self.root, now.skipped, self._base.stat().st_mtime_ns).items():
            if unmerged := [file for file in files if file not in pairs]:
                ignored[name] = unmerged
        return Work({path: (before, after) for path, (before, after) in pairs.items() if before != after}, ignored)

    def _pairs(self, recorder: Recorder, base: Snapshot, now: Snapshot) -> dict[str, Pair]:
        """Return each file before and after. One that the tree leaves out counts if it is huge, or a tool wrote it."""
        edits = agents_work(self.ledger.history.edits)
        pairs = recorder.snapshots.differences(base, now)
        huge = [path for path, changed_at in now.huge.items() if base.huge.get(path) != changed_at]
        for path in filter(now.skips, {*self.edited_paths(), *huge, *pairs}):
            if path in pairs:
                before = pairs[path][0]
            elif path in edits and base.skips(path):
                before = edits[path][0].before
            else:
                before = None
            pairs[path] = before, recorder.capture(path)
        return pairs

    def _keep_leftovers(self, ignored: dict[str, list[str]]) -> Leftovers:
        if not ignored:
            return Leftovers()
        folder = self._places.project_data / "leftovers" / f"{self._key}-{os.urandom(2).hex()}"
        folder.parent.mkdir(mode=0o700, exist_ok=True)
        for file in (file for files in ignored.values() for file in files):
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError):
                shutil.move(self.root / file, folder / file)
        return Leftovers(tuple(map(encodable, ignored)), str(folder))

    def _delete(self) -> None:
        self._base.unlink(missing_ok=True)
        self._pin.unlink(missing_ok=True)
        self._location.delete()
        shutil.rmtree(state_folder(self._places, self.root), ignore_errors=True)


async def sweep_lane_copies(places: Places) -> None:
    """Delete the copies of dead processes. An attempt's change is shelved, and a lane's copy stays if it holds work."""
    for lease in Lease.abandoned(places, _KIND):
        copy = LaneCopy(places, lease.key)
        with suppress(OSError):  # the next sweep tries again
            if lease.note == ATTEMPT:
                await copy._put_on_shelf()
            else:
                await copy._delete_if_unused()
            lease.release()
