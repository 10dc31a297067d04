"""Private copies of the workspace for isolated lanes and attempts, and their three-way merge back."""

import asyncio
import os
import stat
from contextlib import suppress

from sisyphus_agents.changes.lane_copies import ATTEMPT, LaneCopy, key_of, sweep_lane_copies
from sisyphus_agents.changes.ledger import Ledger
from sisyphus_agents.changes.merging import Merge, merge_into
from sisyphus_agents.changes.snapshots import Snapshot
from sisyphus_agents.config.files import write_atomically
from sisyphus_agents.config.places import Places
from sisyphus_agents.git.checkout import Checkout
from sisyphus_agents.git.checkout.location import without_our_files
from sisyphus_agents.project.generated import DISPOSABLE
from sisyphus_agents.protocol.errors import Refusal


class Worktree(LaneCopy):
    """A copy together with the workspace that it is cut from. Whoever cuts one merges, shelves or puts it down."""

    def __init__(self, places: Places, parent: Ledger, name: str) -> None:
        super().__init__(places, key_of(name))
        self._parent = parent

    @classmethod
    async def cut(cls, places: Places, parent: Ledger, name: str, *, is_attempt: bool = False) -> "Worktree":
        """A worktree of that name that was kept is opened again, so the name must be unique across sessions."""
        await sweep_lane_copies(places)
        worktree = cls(places, parent, name)
        opening = asyncio.create_task(worktree._open(ATTEMPT if is_attempt else b"lane"))
        try:
            await asyncio.shield(opening)
        except BaseException as error:
            # A thread cannot be cancelled, and half a copy may be what fills the disk.
            await asyncio.gather(opening, return_exceptions=True)
            await worktree.put_down()
            if not isinstance(error, OSError):
                raise
            advice = "" if is_attempt else " Start the lane without `isolated`."
            raise Refusal(f"The worktree could not be made: {error}.{advice}") from None
        worktree.ledger.begin(max(worktree.ledger.history.turns, default=0) + 1, name)
        return worktree

    async def merge(self, by: str) -> Merge:
        """All or nothing. The worktree is deleted only once nothing in it would be lost."""
        try:
            work = await self._read_work()
            merge = await self._parent.run(lambda parent: merge_into(parent, work.pairs, by))
        except OSError as error:
            raise Refusal(f"Nothing was merged: {error}. The lane's work is kept in {self.root}.") from None
        if merge.conflicts:
            self._lease.release()
            return merge
        leftovers = await asyncio.to_thread(self._keep_leftovers, work.ignored)
        await asyncio.to_thread(self._delete)
        self._lease.release()
        return Merge(merge.paths, leftovers=leftovers.names, leftovers_in=leftovers.folder)

    async def _open(self, note: bytes) -> None:
        await asyncio.to_thread(self._lease.take, note)
        if not self.is_kept:
            base, rules = await self._parent.run(lambda it: (it.observe(), it.snapshots.tracking.ignore_rules()))
            if not base:
                raise Refusal(f"A lane cannot be isolated here. {self._parent.problem} Start it without `isolated`.")
            await asyncio.to_thread(self._copy, base, rules)
        await asyncio.to_thread(lambda: self.ledger)

    def _copy(self, base: Snapshot, rules: bytes) -> None:
        self._delete()  # half a copy, which no lane has seen
        write_atomically(self._pin, base.tree.encode())
        self._location.create()
        ignore_rules = "\n".join([*DISPOSABLE, ""]).encode() + rules
        ignored = without_our_files(self._places, self._parent.root, base.skipped)
        Checkout(self._parent.root, self.root).make_from_tree(self._objects.env, base.tree, ignore_rules, ignored)
        for path, mode in base.modes.items():
            with suppress(FileNotFoundError):
                os.chmod(self.root / path, stat.S_IMODE(mode))
        write_atomically(self._base, base.encode())
