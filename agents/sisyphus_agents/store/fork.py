"""Starts a session from a copy of another's log."""

import time
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.config.files import write_atomically
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.branch import turns_of
from sisyphus_agents.store import index, log


def fork(origin: Path, path: Path, before_turn: int | None = None) -> None:
    header, *events = log.read(origin)
    if before_turn is not None:
        start = index.find_turn(turns_of(events), before_turn)
        later = [event for event in events if event.seq >= start.seq and _still_holds(event, start.at)]
        events = [event for event in events if event.seq < start.seq]
        events += [replace(event, conversation_at=0) if isinstance(event, ev.Restored) else event for event in later]
    events = [
        replace(one, name=f"{one.name} (fork)") if isinstance(one, ev.Named) and one.name else one for one in events
    ]
    last = max(event.seq for event in (header, *events))
    opening = replace(header, version=ev.FORMAT_VERSION, id=path.stem)
    closing = ev.Forked(origin.stem, seq=last + 1, at=time.time())
    write_atomically(path, b"".join(map(log.encode, [opening, *events, closing])), mode=0o600)


def _still_holds(event: ev.Event, cut_at: float) -> bool:
    """Later settings and undos do, and so do an earlier turn's files that a migration logged afterwards."""
    is_migrated = isinstance(event, ev.FileRecord) and bool(event.migrated)
    return isinstance(event, ev.Configured | ev.Named | ev.Restored) or (is_migrated and event.at < cut_at)
