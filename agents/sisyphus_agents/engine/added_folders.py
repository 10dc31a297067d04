"""More folders to work in: `--add-dir` and `/add-dir`."""

import os
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.config.paths import is_within, real_path
from sisyphus_agents.git.checkout.location import checkout_homes
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.records import MAIN
from sisyphus_agents.protocol.text import encodable
from sisyphus_agents.workspace.sandbox.policy import PROTECTED


def add(runtime: Runtime, written: str) -> None:
    """Raises UsageError."""
    if not _admit(runtime, folder := checked(runtime, written)):
        runtime.emit(ev.Notice(f"Agents can work in {folder} already."))
        return
    _announce(runtime)
    runtime.emit(ev.Notice(f"Agents can now work in {folder} too, and undo covers it."))
    if runtime.state.turn:  # before that, it is among the facts of the first request
        runtime.tell(MAIN, "context", f"The user added {folder}. You may change files there as in the workspace.")


def restore(runtime: Runtime, earlier: tuple[str, ...]) -> None:
    """Takes up those of a resumed session."""
    for name in earlier:
        try:
            if (folder := checked(runtime, name)) != Path(name):  # an agent may have put the link there
                raise UsageError(f"It now leads to {folder}.")
            _admit(runtime, folder)
        except UsageError as error:
            runtime.emit(ev.Notice(f"{name} is no longer added. {error}", "warning"))
    if runtime.config.folders:
        _announce(runtime)


def checked(runtime: Runtime, written: str) -> Path:
    """Return the real path of a folder that the user wants to add. Raises UsageError if it may not be added."""
    places = runtime.config.places
    if not written.strip() or "\0" in written or encodable(written) != written:
        raise UsageError("Name the folder to add, in plain text.")
    folder = real_path(places.outside_worktree().cwd / os.path.expanduser(written))
    if not os.path.exists(folder):
        raise UsageError(f"There is no folder {folder}.")
    if not os.path.isdir(folder):
        raise UsageError(f"{folder} is a file, not a folder.")
    if real_path(Path.home()).is_relative_to(folder):
        raise UsageError(f"{folder} holds all of your home folder. Add a narrower one.")
    if _is_guarded(runtime, folder):
        raise UsageError(f"{folder} cannot be added: it holds secrets, or controls what git or this program runs.")
    if places.origin and (folder.is_relative_to(places.origin) or places.origin.is_relative_to(folder)):
        raise UsageError(f"{folder} cannot be added: a worktree's changes reach {places.origin} only by landing.")
    return folder


def _is_guarded(runtime: Runtime, folder: Path) -> bool:
    places = runtime.config.places
    guarded = (real_path(places.config), real_path(places.data), *checkout_homes(places))
    guarded += runtime.workspace.secrets.places
    return any(is_within(folder, place) for place in guarded) or any(
        part.casefold() in PROTECTED for part in folder.parts
    )


def _admit(runtime: Runtime, folder: Path) -> bool:
    if any(map(folder.is_relative_to, (runtime.workspace.root, *runtime.config.folders))):
        return False
    runtime.workspace.ledger.watch(folder)
    runtime.config.folders.append(folder)
    return True


def _announce(runtime: Runtime) -> None:
    assert runtime.state.configured
    runtime.emit(replace(runtime.state.configured, folders=tuple(map(str, runtime.config.folders)), at=0.0))
