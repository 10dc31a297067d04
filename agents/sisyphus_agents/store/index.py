"""Finds and lists a folder's sessions."""

import re
import secrets
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from sisyphus_agents.config.places import Places
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.commands import COMMENT_KEY
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.records import SessionInfo, TurnInfo
from sisyphus_agents.protocol.text import as_typed, headline
from sisyphus_agents.store import log

# A landing keeps a log beside those of the sessions, for its undo. It is no session, so no list has it.
_LANDING = "-landing"
_STORED_LANDING = re.compile(r"Land \S+")  # the command of its one turn, from when each landing was a session


def new_path(places: Places, *, is_landing: bool = False) -> Path:
    id = f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
    return places.sessions / f"{id}{_LANDING if is_landing else ''}.jsonl"


def screenshots_of(log: Path) -> Path:
    """Return the folder in which a session keeps the screenshots of pages."""
    return log.with_suffix(".screenshots")


def paths(places: Places) -> list[Path]:
    """Return the logs of this folder's sessions, newest first."""
    return _newest_first(places.sessions.glob("*.jsonl"))


def paths_everywhere(places: Places) -> list[Path]:
    """Return the logs of every folder's sessions, newest first."""
    return _newest_first(places.sessions.parent.glob("*/*.jsonl"))


def _newest_first(logs: Iterable[Path]) -> list[Path]:
    sessions = [path for path in logs if not path.stem.endswith(_LANDING)]
    return sorted(sessions, key=lambda path: path.stat().st_mtime_ns, reverse=True)


def find(places: Places, id: str) -> Path:
    if len(matches := _called(paths(places), id)) != 1:
        what = "More than one session of this folder goes by" if matches else "This folder has no session"
        raise UsageError(f"{what} {id!r}. `sisyphus sessions` lists them.")
    return matches[0]


def find_anywhere(places: Places, id: str) -> Path:
    """This folder's come first."""
    for listed in (paths, paths_everywhere):
        if len(matches := _called(listed(places), id)) > 1:
            raise UsageError(f"More than one session goes by {id!r}. `sisyphus board` lists them.")
        if matches:
            return matches[0]
    raise UsageError(f"There is no session {id!r}. `sisyphus board` lists them.")


def _called(logs: list[Path], id: str) -> list[Path]:
    """By name, by worktree, or else by the start of the id, since a short name such as "2" begins every id."""
    if not id:  # as from a variable that was not set; it begins every id
        return []
    if not re.match(r"\d{8}-\d", id):
        named = [path for path in logs if name_of(path).casefold() == id.casefold()]
        if matches := named or _latest_in_worktree(logs, id):
            return matches
    return [path for path in logs if path.stem.startswith(id)]


def _latest_in_worktree(logs: list[Path], name: str) -> list[Path]:
    """Return each folder's newest session in a worktree of this name."""
    by_folder: dict[Path, Path] = {}
    for path in logs:
        with suppress(UsageError):  # it is damaged
            if header(path).worktree == name:
                by_folder.setdefault(path.parent, path)
    return list(by_folder.values())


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


def last_spoken_in(places: Places) -> Path | None:
    """Return the conversation that the user last spoke in here, which is never a task sent to the background."""
    found = None
    found_at = 0.0
    for path in paths(places):
        if path.stat().st_mtime + 1 < found_at:  # a file's clock is coarser than that of events
            break
        with suppress(UsageError):  # it is damaged
            if not header(path).in_background and (spoken_at := _last_spoken_at(path)) > found_at:
                found = path
                found_at = spoken_at
    return found


def _last_spoken_at(path: Path) -> float:
    kinds: list[type[ev.Event]] = [ev.MessageQueued, ev.TurnStarted, ev.ToolStarted, ev.Remembered, ev.Forked]
    return max((event.at for event in log.LogReader(path, only=kinds).read() if _is_the_users(event)), default=0.0)


def _is_the_users(event: ev.Event) -> bool:
    match event:
        case ev.MessageQueued():
            return event.source == "user"
        case ev.TurnStarted():
            return bool(event.command) and not _STORED_LANDING.fullmatch(event.command)
        case ev.ToolStarted():
            return event.within == ev.BY_USER
        case ev.Remembered():
            return event.key.startswith(COMMENT_KEY)
    return isinstance(event, ev.Forked)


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
