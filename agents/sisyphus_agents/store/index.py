"""Finds and lists a folder's sessions."""

import re
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from sisyphus_agents.config.places import Places
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.records import SessionInfo, TurnInfo
from sisyphus_agents.protocol.text import as_typed, headline
from sisyphus_agents.store import log


def new_path(places: Places) -> Path:
    return places.sessions / f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}.jsonl"


def paths(places: Places) -> list[Path]:
    """Newest first."""
    return sorted(places.sessions.glob("*.jsonl"), key=lambda path: path.stat().st_mtime_ns, reverse=True)


def find(places: Places, id: str) -> Path:
    if len(matches := _called(paths(places), id)) != 1:
        what = "More than one session of this folder goes by" if matches else "This folder has no session"
        raise UsageError(f"{what} {id!r}. `sisyphus sessions` lists them.")
    return matches[0]


def find_anywhere(places: Places, id: str) -> Path:
    """This folder's come first."""
    for logs in (paths(places), places.sessions.parent.glob("*/*.jsonl")):
        if len(matches := _called(list(logs), id)) > 1:
            raise UsageError(f"More than one session goes by {id!r}. `sisyphus board` lists them.")
        if matches:
            return matches[0]
    raise UsageError(f"There is no session {id!r}. `sisyphus board` lists them.")


def _called(logs: list[Path], id: str) -> list[Path]:
    """By name, or by the start of the id. A name comes first, since a short one such as "2" begins every id."""
    if not id:  # as from a variable that was not set; it begins every id
        return []
    may_be_name = not re.match(r"\d{8}-\d", id)
    named = [path for path in logs if may_be_name and name_of(path).casefold() == id.casefold()]
    return named or [path for path in logs if path.stem.startswith(id)]


def name_of(path: Path) -> str:
    names = [""]
    with suppress(UsageError):  # a damaged log has none
        names += [event.name for event in log.LogReader(path, only=[ev.Named]).read() if isinstance(event, ev.Named)]
    return names[-1]


def naming(name: str) -> ev.Named:
    return ev.Named(headline(name))


def header(path: Path) -> ev.SessionStarted:
    first = next(log.read(path))
    assert isinstance(first, ev.SessionStarted)
    return first


def latest(places: Places) -> Path | None:
    return next((path for path in paths(places) if not describe(path).problem), None)


def find_turn(turns: Sequence[TurnInfo], number: int) -> TurnInfo:
    """In place of a turn that was rewound, the one that was taken instead."""
    if number > 0 and (turn := next((turn for turn in turns if turn.number >= number), None)):
        return turn
    known = f"Its last is {turns[-1].number}; `sisyphus rewind` lists them" if turns else "It has had none"
    raise UsageError(f"This session has no turn {number}. {known}.")


def describe(path: Path) -> SessionInfo:
    """Reads no further than the first prompt."""
    preset, title, updated = "", "", path.stat().st_mtime
    try:
        for event in log.read(path):
            if isinstance(event, ev.Configured):
                preset = event.preset
            elif isinstance(event, ev.TurnStarted) and event.command:
                title = headline(event.command)
                break
            elif isinstance(event, ev.MessageQueued) and event.source in ("user", "parent"):
                title = headline(event.label or as_typed(event.text))
                break
    except UsageError as error:
        return SessionInfo(path.stem, "", "", updated, problem=str(error))
    return SessionInfo(path.stem, title, preset, updated)
