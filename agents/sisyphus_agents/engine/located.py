"""Where a stored session works today: its folder, wherever that has gone, and its worktree if it has one."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.changes.branches import Branch
from sisyphus_agents.changes.relinking import relink_worktrees
from sisyphus_agents.config.places import Places
from sisyphus_agents.engine.adoption import adopt
from sisyphus_agents.protocol.board import Card
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.text import encodable
from sisyphus_agents.store import index
from sisyphus_agents.store.homes import Home, home_of


def places_of(places: Places, log: Path) -> Places:
    """Return a session's places, given those of the folder where the user is. Raises UsageError.

    If the session's folder is gone, so is the `root` of these.
    """
    own = places if log.parent == places.sessions else _project_places(places, log)
    relink_worktrees(own)
    name = index.header(log).worktree
    return Branch(own, name).places if name else own


def find_to_resume(places: Places, id: str) -> Path:
    """Find one of this folder's sessions, also if it was begun while the folder lay elsewhere. Raises UsageError."""
    try:
        log = index.find_anywhere(places, id)
    except UsageError:
        return index.find(places, id)  # its refusal speaks of this folder
    if log.parent == places.sessions:
        return log
    own = _project_places(places, log, resumes=True)
    if own.cwd == places.cwd:
        return log
    if os.path.isdir(own.cwd):
        raise UsageError(encodable(f"This folder has no session {id!r}. It belongs to {own.cwd}; resume it there."))
    raise _lost(log, own.cwd)


def at_present_folders(places: Places, cards: Sequence[Card]) -> list[Card]:
    """Return these cards with the folder where each session's project is now, as far as that is known."""
    logs = {log.stem: log for log in places.data.glob("sessions/*/*.jsonl")}
    folders: dict[Path, str] = {}  # by the folder of the logs
    placed = []
    for card in cards:
        with suppress(UsageError, KeyError):  # it is damaged, or has just been deleted
            log = logs[card.id]
            if log.parent not in folders:
                folders[log.parent] = encodable(str(_present_folder(home_of(places, log))))
            card = replace(card, cwd=folders[log.parent])
        placed.append(card)
    return placed


def _present_folder(home: Home) -> Path:
    if home.project and not home.project.is_in_place and (renamed := home.project.renamed_to()):
        return renamed / home.subfolder
    return home.cwd


def _project_places(here: Places, log: Path, *, resumes: bool = False) -> Places:
    home = home_of(here, log)
    found = here.at(_present_folder(home))
    # Where a project has gone from inside another repository, that one is what is found.
    if found.sessions == log.parent and os.path.isdir(found.root if found.store == home.store else found.cwd):
        return found
    if adopted := adopt(here.outside_worktree(), log, home, resumes=resumes):
        return adopted
    if os.path.lexists(home.root):  # another project lies there now
        raise _lost(log, home.cwd)
    return Places(home.cwd, home.root, here.config, here.data, store=home.store)


def _lost(log: Path, cwd: Path) -> UsageError:
    return UsageError(
        encodable(
            f"The project of session {log.stem} is no longer at {cwd}, and this folder is not known to be it. "
            f"Run this where the project is now. `sisyphus export {log.stem}` prints the session."
        )
    )
