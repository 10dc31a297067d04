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

_Entry = dict[str, Any]  # one line of a journal of format 1
_Records = dict[str, ev.FileRecord]  # by a name that is the same each time that a journal is moved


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
    snapshots: Snapshots, path: Path, entries: list[_Entry], journal: Journal, checkpoint: ev.TurnCheckpoint
) -> None:
    """Log the entries of one old journal, but for those that an earlier try logged, and then delete it."""

    def commit(records: _Records) -> None:
        named = [
            replace(record, migrated=f"{path.stem}:{name}", at=record.at or checkpoint.at)
            for name, record in records.items()
        ]
        journal.commit(*(record for record in named if record.migrated not in journal.state.files.migrated))

    link = register(snapshots.state, journal.path)
    was_killed = path.suffix == ".open"
    if was_killed:
        _mark_as_killed(link, path)
    commit(_records_of_turn(snapshots, entries, checkpoint, was_killed))
    undos = _of_type(entries, "undone")
    if len(undos) > len(_of_type(entries, "redone")):
        commit({"undone": _undo_record(undos[-1], journal, checkpoint)})
    path.unlink()
    path.with_suffix(".died").unlink(missing_ok=True)


def _mark_as_killed(link: Path, old_journal: Path) -> None:
    """Leave the mark by which recovery finds an unfinished turn, dated to when that turn was killed."""
    died = old_journal.with_suffix(".died")
    killed_at = (died if died.exists() else old_journal).stat().st_mtime_ns
    link.with_suffix(".open").touch()
    os.utime(link.with_suffix(".open"), ns=(killed_at, killed_at))


def _records_of_turn(
    snapshots: Snapshots, entries: list[_Entry], checkpoint: ev.TurnCheckpoint, was_killed: bool
) -> _Records:
    turn = checkpoint.turn
    folders = tuple(folder for entry in _of_type(entries, "folders") for folder in entry["made"])
    lost = tuple(entry["problem"] for entry in _of_type(entries, "lost"))
    # What came after the last snapshot is logged after it, as recovery expects.
    last = max((index for index, entry in enumerate(entries) if entry["type"] == "running"), default=0)
    records: _Records = {"turn": checkpoint}
    records["edits"] = ev.EditsRecorded(turn, _edits(entries[:last]), folders, lost)
    if was_killed and entries and entries[last].get("since"):
        records["command"] = _pending_command(snapshots, entries[last], turn)
    records["later edits"] = ev.EditsRecorded(turn, _edits(entries[last:]))
    if was_killed:
        records |= _pending_writes(entries, turn)
    return records


def _pending_command(snapshots: Snapshots, running: _Entry, turn: int) -> ev.CommandPending:
    blob = snapshots.objects.put(msgspec.convert(running["since"], Snapshot).encode())
    opened = running["since"]["time"] / 10**9
    return ev.CommandPending(turn, blob, running["by"], running.get("how", "command"), running.get("mark", 0), opened)


def _pending_writes(entries: list[_Entry], turn: int) -> _Records:
    """Return a record for each file whose last write was begun and not seen to end."""
    latest = {entry["path"]: entry for entry in entries if entry["type"] in ("writing", "step")}
    return {
        f"write {number}": msgspec.convert(entry | {"type": "write_pending", "turn": turn}, ev.WritePending)
        for number, entry in enumerate(latest.values())
        if entry["type"] == "writing"
    }


def _undo_record(undone: _Entry, journal: Journal, checkpoint: ev.TurnCheckpoint) -> ev.Undone:
    """The turn must be in the log already, since an undo names edits by their places there."""
    edits = _edits(undone["steps"])
    paths = {edit.path for edit in edits}
    logged_edits = journal.state.files.turns[checkpoint.turn].edits
    taken = tuple(logged.index for logged in logged_edits if logged.edit.path in paths)
    removed, made = tuple(undone["removed"]), tuple(undone["made"])
    return ev.Undone(checkpoint.title, (checkpoint.turn,), taken, removed, made, edits=edits, at=undone["time"] / 10**9)


def _of_type(entries: list[_Entry], kind: str) -> list[_Entry]:
    return [entry for entry in entries if entry["type"] == kind]


def _entries(path: Path) -> list[_Entry]:
    entries = []
    for line in path.read_bytes().split(b"\n"):
        with suppress(ValueError):  # torn by a crash or a full disk
            entries.append(json.loads(line))
    return [entry for entry in entries if isinstance(entry, dict) and "type" in entry]


def _edits(entries: list[_Entry]) -> tuple[FileEdit, ...]:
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
