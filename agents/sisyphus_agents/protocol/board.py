"""A session as the board and `sisyphus sessions` show it."""

from collections.abc import Sequence
from typing import Literal

from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.events import Asked
from sisyphus_agents.protocol.proof import Proof
from sisyphus_agents.protocol.records import Status
from sisyphus_agents.protocol.text import at_most, encodable

SessionState = Literal["waiting", "working", "idle", "closed"]  # the most pressing first


class Card(Data, frozen=True):
    id: str
    title: str
    preset: str
    updated: float
    state: SessionState
    status: Status | None  # of its latest turn, once that has ended
    cwd: str
    reason: str = ""  # the verdict in a sentence, or what it waits for
    asked: Asked | None = None
    files: int = 0
    added: int = 0
    removed: int = 0
    changed_at: float = 0.0  # when an agent last changed a file
    cost: float | None = None
    worktree: str = ""
    landing: Literal["", "unlanded", "landed", "gone"] = ""
    problem: str = ""  # why it cannot be opened


class TurnOutcome(Data, frozen=True):
    session: str
    status: Status
    text: str = ""
    reason: str = ""
    cost: float | None = None
    proof: Proof | None = None


class WorktreeState(Data, frozen=True):
    """What landing a session's worktree would do."""

    name: str
    root: str  # the workspace that it would land in
    cwd: str
    paths: tuple[str, ...] = ()  # that would change
    conflicts: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()  # made or changed in it, and never landed

    @property
    def conflict_text(self) -> str:
        return (
            f"Nothing was landed, because these have changed on both sides, in the same places: {some(self.conflicts)}."
        )

    @property
    def ignored_text(self) -> str:
        return f"Not landed, since git ignores them or they are huge: {some(self.ignored)}." if self.ignored else ""

    @property
    def nothing_text(self) -> str:
        return f"The worktree {self.name} holds nothing to land. {self.ignored_text}".strip()

    @property
    def loss_text(self) -> str:
        """What deleting it would lose; empty where that is nothing."""
        lost = (*self.paths, *self.conflicts, *self.ignored)
        return f"The worktree {self.name} holds work that is not landed: {some(lost)}." if lost else ""


def some(paths: Sequence[str]) -> str:
    return encodable(", ".join(at_most(20, list(paths))))
