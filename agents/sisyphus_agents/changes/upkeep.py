"""Completes the journals of turns that were killed, and keeps the store of checkpoints within bounds."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from sisyphus_agents.changes.checkpoints import (
    Entry,
    Lost,
    Running,
    Step,
    Undone,
    Writing,
    append,
    read,
    try_lock,
)
from sisyphus_agents.changes.objects import Objects
from sisyphus_agents.changes.snapshots import NoSnapshot, Snapshots

KEPT_TURNS = 100
HISTORY_BYTES = 1_000_000_000  # beyond what the files as they stand take
PRUNE_SECONDS = 600  # how often at most, and how long an object is safe after its last use


def recover(snapshots: Snapshots) -> None:
    for journal in sorted(snapshots.state.glob("*.open")):
        if (lock := try_lock(journal)) is None:
            continue
        try:
            if journal.exists():
                append(journal, *_unrecorded(snapshots, journal))
                journal.replace(journal.with_suffix(".turn"))
                journal.with_suffix(".died").unlink(missing_ok=True)
        finally:
            os.close(lock)


def _unrecorded(snapshots: Snapshots, journal: Path) -> list[Entry]:
    running, writing, recorded = Running(), dict[str, Writing](), dict[str, Step]()
    for entry in read(journal):
        if isinstance(entry, Running):
            running, recorded = entry, {}
        elif isinstance(entry, Writing):
            writing[entry.path] = entry
        elif isinstance(entry, Step):
            writing.pop(entry.path, None)
            recorded[entry.path] = entry
    found = [
        Step(path, entry.before, snapshots.objects.capture(snapshots.root / path), entry.by, "tool")
        for path, entry in writing.items()
    ]
    entries: list[Entry] = []
    if running.since:
        try:
            pairs = snapshots.between(running.since, snapshots.take())
            pairs = snapshots.repository.without_checkouts(pairs, running.mark, snapshots.objects)
        except (NoSnapshot, OSError) as error:
            pairs, entries = {}, [Lost(f"What the interrupted command changed is not known: {error}.")]
        for path, (before, after) in pairs.items():
            if path not in writing:
                before = recorded[path].after if path in recorded else before
                found.append(Step(path, before, after, running.by, running.how))
    stamp = journal.with_suffix(".died")
    died = (stamp if stamp.exists() else journal).stat().st_mtime_ns
    for step in found:
        later = step.after and os.lstat(snapshots.root / step.path).st_ctime_ns > died
        if step.before != step.after:
            entries.append(Step(step.path, step.before, step.after, step.by, "background") if later else step)
    return [*entries, Running()]


def prune(snapshots: Snapshots) -> None:
    """Drops the oldest turns, then every object that nothing needs."""
    objects, stamp, horizon = snapshots.objects, snapshots.objects.home / "pruned", time.time() - PRUNE_SECONDS
    due = stamp.exists() and stamp.stat().st_mtime <= horizon
    if due or not stamp.exists():
        stamp.touch()
    if not due:
        return
    for session in objects.home.glob("sessions/*"):
        if session.stat().st_mtime <= horizon and (lock := try_lock(session)) is not None:
            shutil.rmtree(session, ignore_errors=True)
            os.close(lock)
    for index in objects.home.glob("roots/*/index"):
        index.unlink(missing_ok=True)  # it may name objects that are about to go
    if snapshots.last:
        snapshots.share_index()
    tips = {path.read_text().strip() for path in (*objects.home.glob("sessions/*/HEAD"), *objects.home.glob("bases/*"))}
    needed: set[str] = set()
    for journal in objects.home.glob("roots/*/*.open"):
        entries = read(journal)
        needed |= _blobs(entries)
        tips.update(entry.since.tree for entry in entries if isinstance(entry, Running) and entry.since)
    feed = "".join(f"{tip}\n" for tip in tips if tip.isalnum()).encode()
    if feed:
        options = ("--objects", "--no-object-names", "--ignore-missing", "--missing=allow-any", "--stdin")
        needed.update(objects.git("rev-list", *options, feed=feed).decode().split())
    stored = _stored(objects)
    size = 0
    for age, journal in enumerate(sorted(objects.home.glob("roots/*/*.turn"), key=lambda p: p.name, reverse=True)):
        blobs = _blobs(read(journal)) - needed
        size += journal.stat().st_size + sum(stored[blob].st_size for blob in blobs if blob in stored)
        if age and (age >= KEPT_TURNS or size > HISTORY_BYTES):
            journal.unlink()
        else:
            needed |= blobs
    for name in stored.keys() - needed:
        path = objects.folder / name[:2] / name[2:]
        with suppress(FileNotFoundError):
            if path.stat().st_mtime <= horizon:
                path.unlink()


def _stored(objects: Objects) -> dict[str, os.stat_result]:
    stored = {}
    for path in objects.folder.glob("??/*"):
        with suppress(FileNotFoundError):  # another session's draft
            stored[path.parent.name + path.name] = path.stat()
    return stored


def _blobs(entries: list[Entry]) -> set[str]:
    steps = [entry for entry in entries if isinstance(entry, Step)]
    steps += [step for entry in entries if isinstance(entry, Undone) for step in entry.steps]
    versions = [entry.before for entry in entries if isinstance(entry, Writing)]
    versions += [version for step in steps for version in (step.before, step.after)]
    return {version.blob for version in versions if version}
