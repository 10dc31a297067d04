"""What has passed between a worktree and its project without a commit, which git's own history cannot tell."""

import json
from pathlib import Path
from typing import Literal, TypeVar

import msgspec

from sisyphus_agents.changes.logs import HistoryReader
from sisyphus_agents.config.files import write_atomically
from sisyphus_agents.config.places import Places
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import UsageError

T = TypeVar("T")
TransferKind = Literal["start", "landing", "catch-up"]


class Transfer(Data, frozen=True):
    """A change that one side got from the other, so that the next merge must not count it as new.

    At the `start`, a worktree gets files that no commit holds, such as those of submodules.
    """

    kind: TransferKind
    before: str  # a tree
    after: str
    bases: tuple[str, ...]  # the merge bases at that time
    branch: str = ""  # what the project had checked out
    heads: tuple[str, ...] = ()
    session: str = ""  # the one that wrote the files, whose log tells whether that was undone
    turn: int = 0
    written: tuple[str, ...] = ()
    marked: tuple[str, ...] = ()  # the files that were given conflict markers
    replaces: tuple[int, ...] = ()  # the places in the history of the landings that the user had dropped whole


class BranchHistory(Data, frozen=True):
    made_from: str = ""  # the project's branch; empty for a detached HEAD, or where it is not known
    first_commit: str = ""
    transfers: tuple[Transfer, ...] = ()


def read_json(path: Path, kind: type[T]) -> T:
    """Read a worktree's record with the standard decoder, which takes file names that are not UTF-8."""
    try:
        return msgspec.convert(json.loads(path.read_bytes()), kind)
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise UsageError(f"The record of a worktree cannot be read: {error}.") from None


def write_json(path: Path, record: Data) -> None:
    write_atomically(path, json.dumps(msgspec.to_builtins(record)).encode())


def find_log(places: Places, session: str) -> Path | None:
    return next(places.sessions.parent.glob(f"*/{session}.jsonl"), None) if session else None


def undone_paths(places: Places, transfer: Transfer) -> set[str] | None:
    """Return the files of a transfer that were taken back or never written. None means that no log tells."""
    log = find_log(places, transfer.session)
    if not log:
        return None
    turn = HistoryReader(log).read().turns.get(transfer.turn)
    standing = {logged.edit.path for logged in turn.edits if not logged.taken_back} if turn else set()
    return set(transfer.written) - standing
