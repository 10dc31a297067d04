"""Private copies of the workspace for isolated lanes, and their three-way merge back."""

import asyncio
import hashlib
import json
import os
import re
import shutil
import stat
from contextlib import suppress
from pathlib import Path

import msgspec

from sisyphus_agents.changes.checkpoints import Step, read
from sisyphus_agents.changes.ledger import Ledger
from sisyphus_agents.changes.objects import Conflict, Objects, Pair, remove_empty
from sisyphus_agents.changes.recorder import Recorder
from sisyphus_agents.changes.snapshots import BYTE_FOR_BYTE, Snapshot, state_folder
from sisyphus_agents.config.files import write_atomically
from sisyphus_agents.config.paths import folders_of
from sisyphus_agents.config.places import Places
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.text import encodable
from sisyphus_agents.workspace.files.disposable import DISPOSABLE
from sisyphus_agents.workspace.git import git


class Merge(Data, frozen=True):
    paths: tuple[str, ...] = ()  # what changed in the parent; nothing if there are conflicts
    conflicts: tuple[str, ...] = ()


class Worktree:
    """A repository of its own, whose one commit is the workspace as it stood."""

    def __init__(self, places: Places, parent: Ledger, name: str) -> None:
        self._places, self._parent = places, parent
        self._objects = Objects(places)
        key = re.sub(r"[^\w-]", "-", name)[-40:] + "-" + hashlib.sha256(os.fsencode(name)).hexdigest()[:8]
        self.root = places.project_data.resolve() / "worktrees" / key
        self._base = self.root.with_suffix(".json")  # written last, so it marks a complete copy
        self._pin = self._objects.home / "bases" / key  # keeps the base from being pruned
        self.ledger = Ledger(places, self.root)

    @classmethod
    async def cut(cls, places: Places, parent: Ledger, name: str) -> "Worktree":
        """A worktree of that name that was kept is opened again, so the name must be unique across sessions."""
        worktree = cls(places, parent, name)
        if not (worktree._base.exists() and worktree.root.exists()):
            base, rules = await parent.run(lambda it: (it.observe(), it.snapshots.repository.ignore_rules()))
            if not base:
                raise Refusal(f"A lane cannot be isolated here. {parent.problem} Start it without `isolated`.")
            try:
                await asyncio.to_thread(worktree._copy, base, rules)
            except OSError as error:
                raise Refusal(f"The worktree could not be made: {error}. Start the lane without `isolated`.") from None
        worktree.ledger.begin(name)
        return worktree

    async def merge(self, by: str) -> Merge:
        """All or nothing. The worktree is deleted only once nothing in it would be lost."""
        await self.ledger.end()
        try:
            pairs = await self.ledger.run(self._changes)
            merge = await self._parent.run(lambda parent: _merge(parent, pairs, by))
        except OSError as error:
            raise Refusal(f"Nothing was merged: {error}. The lane's work is kept in {self.root}.") from None
        if not merge.conflicts:
            await asyncio.to_thread(self._delete)
        return merge

    def _copy(self, base: Snapshot, rules: bytes) -> None:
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
        write_atomically(self._base, json.dumps(msgspec.to_builtins(base)).encode())

    def _changes(self, recorder: Recorder) -> dict[str, Pair]:
        if not (now := recorder.observe()):
            raise OSError(recorder.problem)
        base = msgspec.convert(json.loads(self._base.read_bytes()), Snapshot)
        pairs = recorder.snapshots.differences(base, now)
        # What the tree leaves out is still the lane's work if it is huge, or if a file tool wrote it.
        entries = [entry for journal in recorder.snapshots.state.glob("*.turn") for entry in read(journal)]
        written = {entry.path for entry in entries if isinstance(entry, Step) and not os.path.isabs(entry.path)}
        for path in {*written, *now.huge, *pairs}:
            if now.skips(path):
                pairs[path] = pairs.get(path, (None, None))[0], recorder.capture(path)
        return {path: pair for path, pair in pairs.items() if pair[0] != pair[1]}

    def _delete(self) -> None:
        self._base.unlink(missing_ok=True)
        self._pin.unlink(missing_ok=True)
        shutil.rmtree(self.root, ignore_errors=True)
        shutil.rmtree(state_folder(self._places, self.root), ignore_errors=True)


def _merge(parent: Recorder, pairs: dict[str, Pair], by: str) -> Merge:
    plan: dict[str, Pair] = {}
    conflicts = []
    for path, (base, theirs) in pairs.items():
        ours = parent.capture(path)
        try:
            if (merged := parent.objects.merge(base, ours, theirs)) != ours:
                plan[path] = ours, merged
        except Conflict:
            conflicts.append(path)
    removed = {path for path, (_, merged) in plan.items() if merged is None}
    conflicts += [path for path in plan.keys() - removed if _obstructed(parent.root, path, removed)]
    if conflicts:
        return Merge(conflicts=tuple(sorted(map(encodable, conflicts))))
    if parent.windows:
        parent.observe()
    started = []
    try:
        for path in sorted(plan, key=lambda path: path not in removed):  # removals make room first
            parent.note_write(path, by)
            started.append(path)
            parent.objects.place(parent.root / path, plan[path][1])
    except OSError:
        for path in reversed(started):
            if parent.capture(path) != plan[path][0]:
                parent.objects.place(parent.root / path, plan[path][0])
        raise
    finally:
        for path in started:
            parent.finish_write(path, by)
    remove_empty(parent.root, {folder for path in removed for folder in folders_of(path)})
    return Merge(tuple(sorted(map(encodable, plan))))


def _obstructed(root: Path, path: str, removed: set[str]) -> bool:
    """Whether the parent has a file where this one needs a folder, or files where it needs to be one."""
    for folder in folders_of(path):
        if os.path.islink(root / folder) or os.path.isfile(root / folder):
            return folder not in removed
    inside = [] if os.path.islink(root / path) else os.walk(root / path)
    return any(os.path.relpath(f"{top}/{name}", root) not in removed for top, _, files in inside for name in files)
