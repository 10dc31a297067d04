"""Keeps the store of checkpoints within bounds. Logs stay whole; only the contents that old turns need go."""

import bisect
import os
import shutil
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sisyphus_agents.changes.logs import HistoryReader, links, locked
from sisyphus_agents.changes.objects import Objects
from sisyphus_agents.changes.snapshots import Snapshot, Snapshots
from sisyphus_agents.protocol.files import FileEdit
from sisyphus_agents.store.file_history import FileHistory
from sisyphus_agents.store.log import FutureFormat

KEPT_SESSIONS = 100
KEPT_TURNS = 1_000
HISTORY_BYTES = 1_000_000_000  # beyond what the files as they stand take
PRUNE_SECONDS = 600  # how often at most, and how long an object is safe after its last use
LEFTOVER_SECONDS = 30 * 24 * 3600
_TIPS = ("sessions/*/HEAD", "bases/*", "roots/*/lasting/HEAD", "roots/*/pins/*")  # each names a tree that is in use


@dataclass
class _Need:
    """What one turn or undo needs."""

    at: float
    blobs: set[str]
    tree: str = ""


def prune(snapshots: Snapshots) -> None:
    home, safe_since = snapshots.objects.home, time.time() - PRUNE_SECONDS
    with suppress(OSError, FutureFormat):  # tried again later; what a newer release needs is not known
        stamp = home / "pruned"
        is_due = stamp.exists() and stamp.stat().st_mtime <= safe_since
        if is_due or not stamp.exists():
            stamp.touch()
        if is_due and not any(home.glob("roots/workspace/*.turn")):  # format 1, not yet migrated
            _drop_caches(snapshots, safe_since)
            _drop_objects(snapshots.objects, safe_since)


def _drop_caches(snapshots: Snapshots, safe_since: float) -> None:
    home = snapshots.objects.home
    for session in home.glob("sessions/*"):
        with locked(session) as is_abandoned:
            if is_abandoned and session.stat().st_mtime <= safe_since:
                shutil.rmtree(session, ignore_errors=True)
    for leftovers in home.parent.glob("leftovers/*"):
        if leftovers.stat().st_mtime < time.time() - LEFTOVER_SECONDS:
            shutil.rmtree(leftovers, ignore_errors=True)
    for pin in home.glob("roots/*/pins/*"):
        if pin.stat().st_mtime < time.time() - LEFTOVER_SECONDS:
            pin.unlink()
    for index in home.glob("roots/*/index"):
        index.unlink(missing_ok=True)  # it may name objects that are about to go
    if snapshots.last:
        snapshots.share_index()


def _drop_objects(objects: Objects, safe_since: float) -> None:
    """Move the horizon, before which nothing can be undone, until the rest fits. Delete what only older turns need."""
    histories = {link: HistoryReader(link).read() for state in objects.home.glob("roots/*") for link in links(state)}
    sizes = _sizes(objects)
    for name in _live(objects, histories):
        sizes.pop(name, None)
    horizon = objects.horizon()
    needs = []
    last_used = {}
    for link, history in histories.items():
        own = [need for need in _needs(history) if need.at >= horizon]
        needs += own
        last_used[link] = max((need.at for need in own), default=0.0)
    if len(last_used) > KEPT_SESSIONS:
        horizon = max(horizon, sorted(last_used.values(), reverse=True)[KEPT_SESSIONS])
    latest_first = sorted((need for need in needs if need.at >= horizon), key=lambda need: -need.at)
    kept = latest_first[: _how_many_fit(objects, latest_first, sizes)]
    if len(kept) < len(latest_first):
        horizon = kept[-1].at
    objects.set_horizon(horizon)
    _forget(link for link in histories if last_used[link] < horizon)
    _delete(objects, sizes.keys() - _objects_of(objects, kept), safe_since)


def _how_many_fit(objects: Objects, needs: Sequence[_Need], sizes: dict[str, int]) -> int:
    """Return how many of some needs, the latest first, stay within the bounds. The latest always stays."""

    def is_too_large(count: int) -> bool:
        return sum(sizes.get(name, 0) for name in _objects_of(objects, needs[:count])) > HISTORY_BYTES

    most = min(len(needs), KEPT_TURNS)
    if not is_too_large(most):
        return most
    return max(1, bisect.bisect_left(range(1, most), True, key=is_too_large))


def _objects_of(objects: Objects, needs: Sequence[_Need]) -> set[str]:
    return _reachable(objects, (need.tree for need in needs)).union(*(need.blobs for need in needs))


def _forget(logs: Iterable[Path]) -> None:
    """Remove the links to some sessions' logs, but not of one that may still be writing."""
    for link in logs:
        if not link.with_suffix(".open").exists():
            link.unlink()


def _delete(objects: Objects, names: Iterable[str], safe_since: float) -> None:
    for name in names:
        path = objects.folder / name[:2] / name[2:]
        with suppress(FileNotFoundError):
            if path.stat().st_mtime <= safe_since:
                path.unlink()


def _live(objects: Objects, histories: dict[Path, FileHistory]) -> set[str]:
    """What open sessions, kept worktrees and unfinished work need."""
    tips = {path.read_text().strip() for pattern in _TIPS for path in objects.home.glob(pattern)}
    blobs: set[str] = set()
    for history in histories.values():
        blobs |= _blobs(history.swap.edits if history.swap else ())
        blobs.update(write.before.blob for write in history.writes.values() if write.before)
        for blob in filter(objects.touch, _snapshots_before_command(history)):
            snapshot = Snapshot.decode(objects.get(blob))
            tips.add(snapshot.tree)
            blobs.update([blob], (version.blob for version in snapshot.ignored.files.values()))
    return blobs | _reachable(objects, tips)


def _snapshots_before_command(history: FileHistory) -> list[str]:
    """Return those of the workspace and of each added folder, for a command that has not ended."""
    command = history.command
    return [command.snapshot, *(blob for _, blob, _ in command.added)] if command else []


def _needs(history: FileHistory) -> list[_Need]:
    turns = [_Need(turn.at, _blobs(one.edit for one in turn.edits), turn.tree) for turn in list(history.turns.values())]
    return turns + [_Need(undo.at, _blobs(undo.edits)) for undo in list(history.undos.values())]


def _blobs(edits: Iterable[FileEdit]) -> set[str]:
    return {version.blob for edit in edits for version in (edit.before, edit.after) if version}


def _reachable(objects: Objects, tips: Iterable[str]) -> set[str]:
    feed = "".join(f"{tip}\n" for tip in tips if tip.isalnum()).encode()
    options = ("--objects", "--no-object-names", "--ignore-missing", "--missing=allow-any", "--stdin")
    return set(objects.git("rev-list", *options, feed=feed).decode().split()) if feed else set()


def _sizes(objects: Objects) -> dict[str, int]:
    sizes = {}
    for path in objects.folder.glob("??/*"):
        with suppress(FileNotFoundError):  # another session's draft
            sizes[path.parent.name + path.name] = os.path.getsize(path)
    return sizes
