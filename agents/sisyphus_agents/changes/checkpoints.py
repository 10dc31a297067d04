"""The journal of what agents changed in each turn, which outlives the process that wrote it."""

import fcntl
import json
import os
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

import msgspec

from sisyphus_agents.changes.objects import Objects, Pair, Version
from sisyphus_agents.changes.snapshots import Snapshot
from sisyphus_agents.protocol.data import Tagged
from sisyphus_agents.protocol.records import Change
from sisyphus_agents.protocol.text import encodable
from sisyphus_agents.workspace.processes.crash_cleanup import CrashCleanup

How = Literal["tool", "command", "background"]
# The moment of our death tells a cut-off command's changes from the user's later ones. A cut-off write leaves a draft.
_AFTER_DEATH = ': > "$0"; for folder; do rm -f -- "$folder"/.sisyphus-????????.tmp; done'


class Began(Tagged, frozen=True):
    title: str


class Step(Tagged, frozen=True):
    """One change to one file."""

    path: str  # from the root; absolute for a file outside it
    before: Version | None
    after: Version | None
    by: str
    how: How


class Writing(Tagged, frozen=True):
    """A file tool is about to write. Its Step follows, unless the process dies."""

    path: str
    before: Version | None
    by: str


class Running(Tagged, frozen=True):
    """Whatever differs from `since` is this agent's. With no snapshot: nothing runs any more."""

    since: Snapshot | None = None
    by: str = ""
    how: How = "command"
    mark: int = 0


class Folders(Tagged, frozen=True):
    made: tuple[str, ...]


class Lost(Tagged, frozen=True):
    """Something that undo cannot bring back."""

    problem: str


class Undone(Tagged, frozen=True):
    steps: tuple[Step, ...]  # what the undo itself did, which a redo takes back
    removed: tuple[str, ...]  # folders
    made: tuple[str, ...]
    time: int


class Redone(Tagged, frozen=True):
    pass


Entry = Began | Step | Writing | Running | Folders | Lost | Undone | Redone


def _encode(entries: Iterable[Entry]) -> bytes:
    # The standard encoder escapes file names that are not UTF-8. A line starts with its break, to end a torn one.
    return "".join("\n" + json.dumps(msgspec.to_builtins(entry)) for entry in entries).encode()


def append(journal: Path, *entries: Entry) -> None:
    with open(journal, "ab") as file:
        file.write(_encode(entries))
        file.flush()
        os.fsync(file.fileno())


def read(journal: Path) -> list[Entry]:
    entries: list[Entry] = []
    for line in journal.read_bytes().split(b"\n"):
        try:
            entries.append(msgspec.convert(json.loads(line), Entry))
        except (ValueError, msgspec.ValidationError):
            continue  # torn by a crash or a full disk
    return entries


def try_lock(path: Path) -> int | None:
    """A descriptor that holds the lock until it is closed, or None if a live process has it."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        return None
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


class Journal:
    """A turn that is writing: NAME.open, which becomes NAME.turn. Its locks die with the process."""

    def __init__(self, state: Path, title: str) -> None:
        state.mkdir(parents=True, exist_ok=True)
        self.path = state / f"{time.time_ns()}-{os.getpid()}.open"
        draft = self.path.with_suffix(".draft")
        append(draft, Began(title))
        self._locks = [os.open(state, os.O_RDONLY), os.open(draft, os.O_RDONLY)]
        for lock in self._locks:
            fcntl.flock(lock, fcntl.LOCK_SH)
        draft.replace(self.path)
        self.cleanup = CrashCleanup(_AFTER_DEATH, self.path.with_suffix(".died"))

    def close(self) -> None:
        try:
            self.cleanup.dismiss()
            self.path.replace(self.path.with_suffix(".turn"))
        finally:
            for lock in self._locks:
                os.close(lock)


def by_path(steps: Iterable[Step]) -> dict[str, list[Step]]:
    grouped: dict[str, list[Step]] = {}
    for step in steps:
        grouped.setdefault(step.path, []).append(step)
    return dict(sorted(grouped.items()))


def runs(steps: Sequence[Step]) -> list[Pair]:
    """One file's steps, joined wherever nobody else came between. Those that cancel out are dropped."""
    joined: list[Pair] = []
    for step in steps:
        before = joined.pop()[0] if joined and joined[-1][1] == step.before else step.before
        if before != step.after:
            joined.append((before, step.after))
    return joined


def take_back(objects: Objects, steps: Sequence[Step], current: Version | None) -> Version | None:
    """A file as it would be without these steps. Raises Conflict."""
    for before, after in reversed(runs(steps)):
        current = objects.merge(after, current, before, adjoining=True)
    return current


def describe(steps: Sequence[Step], pair: Pair, hunks: str) -> Change:
    last = next((step for step in reversed(steps) if step.how != "background"), steps[-1])
    kind: Literal["added", "modified", "deleted"] = "added" if not pair[0] else "modified" if pair[1] else "deleted"
    return Change(encodable(last.path), kind, last.by, last.how, hunks.count("\n+"), hunks.count("\n-"))
