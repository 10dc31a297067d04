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
        # Migration logs a turn's files after later turns, so those records are picked by their time.
        events = [one for one in events if one.seq < start.seq or _is_migrated_from_before(one, start.at)]
    last = max(event.seq for event in (header, *events))
    opening = replace(header, version=ev.FORMAT_VERSION, id=path.stem)
    closing = ev.Forked(origin.stem, seq=last + 1, at=time.time())
    write_atomically(path, b"".join(map(log.encode, [opening, *events, closing])), mode=0o600)


def _is_migrated_from_before(event: ev.Event, time: float) -> bool:
    return isinstance(event, ev.FileRecord) and bool(event.migrated) and event.at < time
