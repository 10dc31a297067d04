"""Tells a check's reports and build output from changes that call for another run."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from sisyphus_agents.changes.interval import Interval
from sisyphus_agents.changes.objects import Objects
from sisyphus_agents.changes.snapshots import Snapshot, Snapshots
from sisyphus_agents.protocol.files import Pair
from sisyphus_agents.store.file_history import FileHistory

_SOURCE = re.compile(r"\.(py|[cm]?[jt]sx?|vue|svelte|rs|go|rb|php|java|kt|swift|cs|c|cc|cpp|h|hpp|sh)$")
_STAMP = re.compile(rb"[0-9a-f]{7,}|\d+")


def is_only_output(interval: Interval, history: FileHistory) -> bool:
    """Say whether all that changed during a check is its output."""
    objects = interval.snapshots.objects
    edited = {logged.edit.path for logged in history.edits if logged.edit.how == "tool"}
    # Only a file that an earlier check changed too: else the user may have saved it meanwhile.
    stamped = {logged.edit.path for logged in history.edits if logged.edit.how == "check"} - edited
    rest = [path for path, pair in interval.pairs.items() if not (path in stamped and _is_new_stamp(objects, pair))]
    return _are_products(interval.snapshots, rest, interval.old, edited)


def _are_products(snapshots: Snapshots, paths: Collection[str], old: Snapshot, edited: Collection[str]) -> bool:
    if not snapshots.tracking.tracked().isdisjoint(paths) or any(path in edited for path in paths):
        return False
    sources = [path for path in paths if _SOURCE.search(path) and not _is_compiled(snapshots.root / path)]
    folders = {"", *snapshots.folders_in(old.tree)} if sources else set()
    return not any(os.path.dirname(path) in folders for path in sources)


def _is_new_stamp(objects: Objects, pair: Pair) -> bool:
    """Say whether two versions differ only in times, counters and hashes."""
    old, new = (version and _STAMP.sub(b"", objects.get(version.blob)) for version in pair)
    return old is not None and old == new


def _is_compiled(path: Path) -> bool:
    stem, _, kind = path.name.partition(".")
    beside = (path.with_name(f"{stem}.{suffix}") for suffix in ("ts", "tsx", "mts", "cts"))
    return bool(re.search(r"^d\.|jsx?$", kind)) and any(map(os.path.exists, beside))
