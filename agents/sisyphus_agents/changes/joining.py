"""Makes one store of two: that of a project from before it moved, and the one that it began at its new place."""

import shutil
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from sisyphus_agents.changes.logs import locked, register
from sisyphus_agents.changes.objects import Objects
from sisyphus_agents.changes.snapshots import state_folder
from sisyphus_agents.config.files import read_toml, unwritable, write_toml
from sisyphus_agents.config.places import Places
from sisyphus_agents.config.stores import TRUST_FILE, Stores
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.store.homes import session_folders


def join_stores(newer: Places, older: Places) -> None:
    """Make the older store the folder's own, with all that the newer one holds. Raises UsageError.

    Contents are copied before any log moves, and the newer store is deleted last, so a kill loses nothing.
    """
    if any(newer.project_data.glob("branch-records/*.json")):
        raise UsageError(
            "This project has sessions from before it moved, and worktrees from since. "
            "Land or discard those worktrees, and then try again."
        )
    moves = {
        log: older.store.sessions(older.data, subfolder) / log.name
        for folder, subfolder in session_folders(newer).items()
        for log in folder.glob("*.jsonl")
    }
    with ExitStack() as stack:
        for log in moves:
            if not stack.enter_context(locked(log)):
                raise UsageError(
                    f"Close session {log.stem} first: this project's earlier sessions must be joined to it."
                )
        try:
            _join(newer, older, moves)
        except OSError as error:
            raise unwritable(older.project_data, error) from None


def _join(newer: Places, older: Places, moves: dict[Path, Path]) -> None:
    _copy_contents(Objects(newer), Objects(older))
    for settings in newer.project_data.glob("*.toml"):
        if settings.name != TRUST_FILE:
            target = older.project_data / settings.name
            write_toml(target, _joined(read_toml(target), read_toml(settings)))
    Stores(older.data).assign(older.store, older.root)
    for log, target in moves.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        register(state_folder(older, older.root), target)
        log.rename(target)
    if (newer.project_data / TRUST_FILE).exists():  # it was given to this very folder
        older.project_data.mkdir(parents=True, exist_ok=True)
        (newer.project_data / TRUST_FILE).rename(older.project_data / TRUST_FILE)
        if (notes := newer.project_data / "watched").exists():
            shutil.copytree(notes, older.project_data / notes.name, dirs_exist_ok=True)
    shutil.rmtree(Objects(newer).home, ignore_errors=True)
    for settings in newer.project_data.glob("*.toml"):
        settings.unlink()


def _copy_contents(source: Objects, target: Objects) -> None:
    if not source.folder.exists():
        return
    had_contents = target.folder.exists()
    target.prepare()
    if not had_contents:
        target.set_horizon(source.horizon())
    for stored in source.folder.glob("??/*"):
        copy = target.folder / stored.relative_to(source.folder)
        if not copy.exists():
            copy.parent.mkdir(exist_ok=True)
            shutil.copy(stored, draft := copy.with_name(f"tmp_{copy.name}"))
            draft.replace(copy)


def _joined(older: dict[str, Any], newer: dict[str, Any]) -> dict[str, Any]:
    """Lists, such as that of approvals, are added up. Of any other value the newer holds."""
    lists = {key: older[key] + value for key, value in newer.items() if isinstance(older.get(key), list)}
    return older | newer | lists
