"""Takes back the agents' changes of a turn, and puts them back, from the turn's journal."""

import asyncio
import os
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from sisyphus_agents.changes.checkpoints import (
    Began,
    Folders,
    Lost,
    Redone,
    Step,
    Undone,
    append,
    by_path,
    describe,
    read,
    runs,
    take_back,
    try_lock,
)
from sisyphus_agents.changes.objects import Conflict, Pair, remove_empty
from sisyphus_agents.changes.snapshots import Snapshots
from sisyphus_agents.changes.upkeep import recover
from sisyphus_agents.config.files import unwritable
from sisyphus_agents.config.paths import folders_of
from sisyphus_agents.config.places import Places
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.records import Change, Restoration
from sisyphus_agents.protocol.text import encodable


async def preview(places: Places, redo: bool = False) -> Restoration:
    """What `restore` would do. Each change is described as the agent made it."""
    return await asyncio.to_thread(_restore, places, redo, (), apply=False)


async def restore(places: Places, redo: bool = False, picked: Collection[str] = ()) -> Restoration:
    """Undoes the latest turn that changed files, or redoes the last one undone. `picked` names unsure files."""
    return await asyncio.to_thread(_restore, places, redo, picked, apply=True)


@dataclass
class _Turn:
    journal: Path
    title: str = ""
    steps: list[Step] = field(default_factory=list)
    folders: set[str] = field(default_factory=set)
    lost: list[str] = field(default_factory=list)
    undone: Undone | None = None

    @classmethod
    def load(cls, journal: Path) -> "_Turn":
        turn = cls(journal)
        for entry in read(journal):
            match entry:
                case Began():
                    turn.title = entry.title
                case Step():
                    turn.steps.append(entry)
                case Folders():
                    turn.folders.update(entry.made)
                case Lost():
                    turn.lost.append(entry.problem)
                case Undone():
                    turn.undone = entry
                case Redone():
                    turn.undone = None
        return turn


def _restore(places: Places, redo: bool, picked: Collection[str], apply: bool) -> Restoration:
    snapshots = Snapshots(places, places.root)
    try:
        with _alone(snapshots, "redo" if redo else "undo"):
            recover(snapshots)
            turn = _choose(snapshots.state, redo)
            sure, unsure, problems = _plan(snapshots, turn, picked)
            if apply:
                sure = _apply(snapshots, turn, sure, problems)
            changes, unpicked = _describe(snapshots, sure, redo), _describe(snapshots, unsure, redo)
            return Restoration(turn.title, changes, unpicked, tuple(dict.fromkeys(map(encodable, problems))))
    except OSError as error:
        raise unwritable(snapshots.state, error) from None


@contextmanager
def _alone(snapshots: Snapshots, verb: str) -> Iterator[None]:
    if not snapshots.state.exists():
        raise UsageError(f"There is nothing to {verb}: no turn has changed files in this folder.")
    if (lock := try_lock(snapshots.state)) is None:
        raise UsageError(f"A turn is changing files in this folder. Wait for it or stop it, then {verb}.")
    try:
        yield
    finally:
        os.close(lock)


def _choose(state: Path, redo: bool) -> _Turn:
    turns = map(_Turn.load, sorted(state.glob("*.turn"), reverse=True))
    if redo:
        if undone := {turn.undone.time: turn for turn in turns if turn.undone}:
            return undone[max(undone)]
        raise UsageError("There is nothing to redo: no turn in this folder is undone.")
    for turn in turns:
        if not turn.undone and (turn.lost or any(map(runs, by_path(turn.steps).values()))):
            return turn
    raise UsageError("There is nothing to undo: no earlier turn has changed files in this folder.")


def _plan(snapshots: Snapshots, turn: _Turn, picked: Collection[str]) -> tuple[list[Step], list[Step], list[str]]:
    """The steps to take, those to leave unless picked, and what cannot be done."""
    objects, root = snapshots.objects, snapshots.root
    sure, unsure, problems = [], [], [] if turn.undone else list(turn.lost)
    for path, steps in by_path(turn.undone.steps if turn.undone else turn.steps).items():
        chosen = [step for step in steps if step.how != "background" or encodable(path) in picked or turn.undone]
        try:
            current = objects.capture(root / path)
            if len(chosen) < len(steps):
                with suppress(Conflict):
                    if (whole := take_back(objects, steps, current)) != current:
                        unsure.append(Step(path, current, whole, steps[-1].by, "background"))
            target = take_back(objects, chosen, current)
        except Conflict:
            since = "the undo" if turn.undone else "the agent's change"
            problems.append(f"{path} stays as it is: it was changed again since {since}, and the two overlap.")
        except OSError as error:
            problems.append(f"{path} cannot be restored: {error.strerror or error}.")
        else:
            if target != current:
                sure.append(Step(path, current, target, chosen[-1].by, chosen[-1].how))
    return sure, unsure, problems


def _apply(snapshots: Snapshots, turn: _Turn, steps: list[Step], problems: list[str]) -> list[Step]:
    root, done = snapshots.root, []
    append(turn.journal)  # a store that cannot be written stops us before any file moves
    wanted = {folder for step in steps if step.after for folder in folders_of(step.path)}
    made = tuple(folder for folder in wanted if os.path.islink(root / folder) or not os.path.isdir(root / folder))
    spare = set(turn.undone.made if turn.undone else turn.folders)
    were = {folder for folder in spare if os.path.isdir(root / folder)}
    for step in sorted(steps, key=lambda step: step.after is not None):  # removals make room first
        try:
            snapshots.objects.place(root / step.path, step.after)
            done.append(step)
        except OSError as error:
            problems.append(f"{step.path} cannot be restored: {error.strerror or error}.")
    remove_empty(root, spare)
    if turn.undone:
        for folder in sorted(turn.undone.removed):
            with suppress(OSError):  # something else has taken its name
                (root / folder).mkdir()
        append(turn.journal, Redone())
    else:
        removed = tuple(folder for folder in were if not os.path.isdir(root / folder))
        append(turn.journal, Undone(tuple(done), removed, made, time.time_ns()))
    return sorted(done, key=lambda step: step.path)


def _describe(snapshots: Snapshots, steps: list[Step], redo: bool) -> tuple[Change, ...]:
    pairs: list[Pair] = [(step.before, step.after) if redo else (step.after, step.before) for step in steps]
    rows = zip(steps, pairs, snapshots.objects.hunks(pairs), strict=True)
    return tuple(describe([step], pair, hunks) for step, pair, hunks in rows)
