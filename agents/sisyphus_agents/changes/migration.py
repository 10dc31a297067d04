"""Moves the checkpoint journals of format 1, one file a turn, into the logs of the sessions that they belong to.

Each record names the entry that it came from, and a journal is deleted last, so a kill at any point loses nothing.
"""

import json
import math
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from sisyphus_agents.changes.logs import locked, own_journal, register
from sisyphus_agents.changes.snapshots import Snapshot, Snapshots
from sisyphus_agents.config.places import Places
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.branch import turns_of
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.files import FileEdit
from sisyphus_agents.protocol.text import headline
from sisyphus_agents.store import log
from sisyphus_agents.store.homes import home_of
from sisyphus_agents.store.journal import Journal


@dataclass
class _LoggedTurn:
    log: Path
    number: int
    title: str
    began: float
    ended: float
    next_began: float


def migrate(snapshots: Snapshots) -> None:
    """The caller holds the lock of recovery."""
    state = snapshots.state
    turns = list(_logged_turns(snapshots.places)) if snapshots.root == snapshots.places.project else []
    journals: dict[Path | None, Journal] = {}
    for path in sorted([*state.glob("*.turn"), *state.glob("*.open")]):
        with locked(path) as is_free, suppress(UsageError):  # the earlier release may still have it, or its log, open
            if not is_free:
                continue
            entries = _entries(path)
            title = next((entry["title"] for entry in entries if entry["type"] == "began"), "")
            nanoseconds = int(path.name.partition("-")[0])
            turn = _likeliest(turns, title, nanoseconds / 10**9)
            if (key := turn.log if turn else None) not in journals:
                journals[key] = Journal(key, visitor=True) if key else own_journal(state)
            checkpoint = ev.TurnCheckpoint(turn.number if turn else nanoseconds, title, at=nanoseconds / 10**9)
            _move(snapshots, path, entries, journals[key], checkpoint)
    (state / "check-outputs").unlink(missing_ok=True)


def _move(
    snapshots: Snapshots, path: Path, entries: list[dict[str, Any]], journal: Journal, checkpoint: ev.TurnCheckpoint
) -> None:
    def commit(records: dict[str, ev.FileRecord]) -> None:
        named = [
            replace(one, migrated=f"{path.stem}:{key}", at=one.at or checkpoint.at) for key, one in records.items()
        ]
        journal.commit(*(one for one in named if one.migrated not in journal.state.files.migrated))

    def of_type(kind: str) -> list[dict[str, Any]]:
        return [entry for entry in entries if entry["type"] == kind]

    link, turn = register(snapshots.state, journal.path), checkpoint.turn
    folders = tuple(folder for entry in of_type("folders") for folder in entry["made"])
    lost = tuple(entry["problem"] for entry in of_type("lost"))
    if path.suffix == ".open":
        killed = path.with_suffix(".died") if path.with_suffix(".died").exists() else path
        link.with_suffix(".open").touch()
        os.utime(link.with_suffix(".open"), ns=(killed.stat().st_mtime_ns,) * 2)
    # What came after the last snapshot is logged after it, as recovery expects.
    last = max((index for index, entry in enumerate(entries) if entry["type"] == "running"), default=0)
    records: dict[str, ev.FileRecord] = {"turn": checkpoint}
    records["edits"] = ev.EditsRecorded(turn, _edits(entries[:last]), folders, lost)
    if path.suffix == ".open" and entries and (running := entries[last]).get("since"):
        blob = snapshots.objects.put(msgspec.convert(running["since"], Snapshot).encode())
        how, opened = running.get("how", "command"), running["since"]["time"] / 10**9
        records["command"] = ev.CommandPending(turn, blob, running["by"], how, running.get("mark", 0), opened)
    records["later edits"] = ev.EditsRecorded(turn, _edits(entries[last:]))
    latest = {entry["path"]: entry for entry in entries if entry["type"] in ("writing", "step")}
    for number, entry in enumerate(latest.values() if path.suffix == ".open" else ()):
        if entry["type"] == "writing":
            records[f"write {number}"] = msgspec.convert(
                entry | {"type": "write_pending", "turn": turn}, ev.WritePending
            )
    commit(records)
    if len(of_type("undone")) > len(of_type("redone")):
        undone = of_type("undone")[-1]
        edits = _edits(undone["steps"])
        paths = {edit.path for edit in edits}
        taken = tuple(one.index for one in journal.state.files.turns[turn].edits if one.edit.path in paths)
        removed, made, at = tuple(undone["removed"]), tuple(undone["made"]), undone["time"] / 10**9
        commit({"undone": ev.Undone(checkpoint.title, (turn,), taken, removed, made, edits=edits, at=at)})
    path.unlink()
    path.with_suffix(".died").unlink(missing_ok=True)


def _entries(path: Path) -> list[dict[str, Any]]:
    entries = []
    for line in path.read_bytes().split(b"\n"):
        with suppress(ValueError):  # torn by a crash or a full disk
            entries.append(json.loads(line))
    return [entry for entry in entries if isinstance(entry, dict) and "type" in entry]


def _edits(entries: list[dict[str, Any]]) -> tuple[FileEdit, ...]:
    return tuple(msgspec.convert(entry, FileEdit) for entry in entries if entry["type"] == "step")


def _logged_turns(places: Places) -> Iterator[_LoggedTurn]:
    """Of every session in the workspace or a folder inside it."""
    for path in places.data.glob("sessions/*/*.jsonl"):
        with suppress(UsageError):  # its turns are kept without a session
            if not home_of(places, path).cwd.is_relative_to(places.root):
                continue
            events = list(log.read(path))
            turns = turns_of(events)
            ends = [event.at for event in events if isinstance(event, ev.TurnEnded)]
            for turn, next_began in zip(turns, [*(turn.at for turn in turns[1:]), math.inf], strict=False):
                ended = next((at for at in ends if at >= turn.at), turn.at)
                yield _LoggedTurn(path, turn.number, headline(turn.message), turn.at, ended, next_began)


def _likeliest(turns: list[_LoggedTurn], title: str, at: float) -> _LoggedTurn | None:
    """Format 1 named no session, so a turn is known by its time and its title."""
    around = [turn for turn in turns if turn.began - 0.001 <= at < turn.next_began]
    fitting = [turn for turn in around if turn.title == title or at <= turn.ended]
    return max(fitting, key=lambda turn: (turn.title == title, at <= turn.ended, turn.began), default=None)
