"""What the hook remembers of another agent's conversation, from one call to the next."""

import fcntl
import hashlib
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from sisyphus_agents.changes.snapshots import Snapshot
from sisyphus_agents.config.files import write_atomically
from sisyphus_agents.protocol.data import Data

KEPT_SECONDS = 30 * 24 * 3600


class Moment(Data, frozen=True):
    """The workspace as one call of the hook found it."""

    snapshot: Snapshot
    reflog_mark: int


class Turn(msgspec.Struct):
    """From a prompt until the agent is let go."""

    start: Moment  # what has changed since is not in the log
    prompt: str  # until it is in the log, which masks secrets, or the agent stops
    transcript: str | None = None
    is_working: bool = True
    number: int = 0  # in the log, once it is there
    returns: int = 0  # how often the agent was sent back
    settled: list[str] = []  # the complaints that do not go back
    verdict: str = ""  # that the user has yet to be told

    def take_verdict(self) -> str:
        """Return the verdict that the user has yet to be told, which counts as told from then on."""
        verdict = self.verdict
        self.verdict = ""
        return verdict

    def was_active_since(self, nanoseconds: int) -> bool:
        """Say whether its agent has done something since then, and has not stopped. An interrupted one never does."""
        try:
            return self.is_working and os.stat(self.transcript or "").st_mtime_ns > nanoseconds
        except OSError:
            return False


class Conversation(msgspec.Struct):
    cwd: str  # where it began, since the agent's own folder follows each `cd`
    root: str
    log: str = ""  # the file name of its session, once it has changed something
    turn: Turn | None = None  # the latest
    owes_proof: bool = False  # the log has changes of a turn that never stopped
    problem: str = ""  # why its turns cannot be followed; the user is told once


class Conversations:
    """One file for each, which only the user can read."""

    def __init__(self, data: Path, agent: str, session_id: str) -> None:
        self.name = f"{agent}-{hashlib.sha256(ascii(session_id).encode()).hexdigest()[:16]}"
        self._path = data / "hooks" / f"{self.name}.json"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """A hook that is in both the user's settings and the project's is called twice at once."""
        self._path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._path.parent.mkdir(mode=0o700, exist_ok=True)
        with self._path.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def load(self) -> Conversation | None:
        return _read(self._path)

    def save(self, conversation: Conversation) -> None:
        content = json.dumps(msgspec.to_builtins(conversation)).encode()
        write_atomically(self._path, content, mode=0o600, durable=False)

    def other_turns_in(self, root: Path) -> list[Turn]:
        others = (_read(path) for path in self._path.parent.glob("*.json") if path != self._path)
        return [other.turn for other in others if other and other.turn and other.root == str(root)]

    def drop_old(self) -> None:
        for path in self._path.parent.iterdir():
            with suppress(FileNotFoundError):  # another call was quicker
                if path.stat().st_mtime < time.time() - KEPT_SECONDS:
                    path.unlink()


def _read(path: Path) -> Conversation | None:
    """Read by the standard decoder, which takes file names that are not UTF-8."""
    try:
        return msgspec.convert(json.loads(path.read_bytes()), Conversation)
    except (OSError, ValueError, msgspec.ValidationError):
        return None
