"""Starts a session from a copy of another's log."""

import time
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.config.files import write_atomically
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.branch import turns_of
from sisyphus_agents.store import index, log


def fork(origin: Path, path: Path, before_turn: int | None = None) -> None:
    """Write a copy of a session's log to `path` as a session of its own: all of it, or up to a turn."""
    header, *events = log.read(origin)
    if before_turn is not None:
        events = _before_turn(events, before_turn)
    last = max(event.seq for event in (header, *events))
    opening = replace(header, version=ev.FORMAT_VERSION, id=path.stem)
    closing = ev.Forked(origin.stem, seq=last + 1, at=time.time())
    copied = [opening, *map(_renamed, events), closing]
    write_atomically(path, b"".join(map(log.encode, copied)), mode=0o600)


def _before_turn(events: list[ev.Event], turn: int) -> list[ev.Event]:
    """Return the events before a turn, and the later ones that still hold. None of those rewinds the conversation."""
    start = index.find_turn(turns_of(events), turn)
    earlier = [event for event in events if event.seq < start.seq]
    later = [event for event in events if event.seq >= start.seq and _still_holds(event, start.at)]
    return earlier + [replace(event, conversation_at=0) if isinstance(event, ev.Restored) else event for event in later]


def _renamed(event: ev.Event) -> ev.Event:
    return replace(event, name=f"{event.name} (fork)") if isinstance(event, ev.Named) and event.name else event


def _still_holds(event: ev.Event, cut_at: float) -> bool:
    """Later settings and undos do, and so do an earlier turn's files that a migration logged afterwards."""
    is_migrated = isinstance(event, ev.FileRecord) and bool(event.migrated)
    return isinstance(event, ev.Configured | ev.Named | ev.Restored) or (is_migrated and event.at < cut_at)
