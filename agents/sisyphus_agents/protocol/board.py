"""A session as the board and `sisyphus sessions` show it."""

from collections.abc import Sequence
from typing import Literal

from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.diffs import FileDiff
from sisyphus_agents.protocol.events import Asked
from sisyphus_agents.protocol.proof import Proof
from sisyphus_agents.protocol.records import Status
from sisyphus_agents.protocol.text import at_most, count, encodable

SessionState = Literal["waiting", "working", "idle", "closed"]  # the most pressing first


class Shipment(Data, frozen=True):
    branch: str
    commit: str
    address: str = ""  # of its pull request


class Card(Data, frozen=True):
    id: str
    title: str
    preset: str
    updated: float
    state: SessionState
    status: Status | None  # of its whole change, unless its latest turn was cut off or has not ended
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
    landed_status: Status | None = None  # of the proof in the project, at its latest landing
    shipment: Shipment | None = None  # if all of its change is pushed
    done: str = ""  # what it has done, where that is known and the user has given it no name
    ran_in: str = ""  # the other agent whose turns these are
    problem: str = ""  # why it cannot be opened

    @property
    def heading(self) -> str:
        return self.done or self.title or self.id

    @property
    def has_worktree(self) -> bool:
        return bool(self.worktree) and self.landing != "gone"


class SessionChange(Data, frozen=True):
    """A session's whole change, with its verdict."""

    diffs: tuple[FileDiff, ...]  # the first has no path, if there are findings in none of the files
    status: Status
    reason: str
    comments: tuple[str, ...] = ()  # those that are not sent yet, as they were kept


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
    withheld: tuple[str, ...] = ()  # landed before, and taken out again by the user
    folder: str = ""  # the worktree's own
    branch: str = ""  # that the workspace has checked out; empty for a detached HEAD
    made_from: str = ""  # the branch that the worktree was made from, where that is known
    cut_off: str = ""  # how its work was stopped before the end, if it was

    @property
    def destination(self) -> str:
        return f"the branch {self.branch}" if self.branch else "a detached HEAD"

    @property
    def landed_text(self) -> str:
        files = count(len(self.paths), "file")
        return f"Landed {files} of {self.name} on {self.destination}, uncommitted. `sisyphus undo` takes that back."

    @property
    def warnings(self) -> list[str]:
        """What the user may not expect of this landing."""
        warnings = []
        if self.made_from and self.made_from != self.branch:
            warnings.append(
                f"The worktree {self.name} was made from {self.made_from}, but this folder is on {self.destination}. "
                f"Only the worktree's own work is brought, and no commit of {self.made_from}."
            )
        if self.cut_off:
            warnings.append(f"The work may be half done: {self.cut_off}.")
        return warnings

    @property
    def conflict_text(self) -> str:
        return f"Nothing was landed on {self.destination}, because the two sides conflict in {some(self.conflicts)}."

    @property
    def omissions(self) -> list[str]:
        """What the worktree holds that a landing does not bring, and why."""
        omissions = []
        if self.ignored:
            omissions.append(f"Not landed, since each is ignored, huge or a submodule's commit: {some(self.ignored)}.")
        if self.withheld:
            omissions.append(f"Not landed again, since you took them out after a landing: {some(self.withheld)}.")
        if omissions:
            omissions.append(f"They stay in {self.folder}.")
        return omissions

    @property
    def nothing_text(self) -> str:
        return " ".join([f"The worktree {self.name} holds nothing to land on {self.destination}.", *self.omissions])

    @property
    def loss_text(self) -> str:
        """What deleting it would lose; empty where that is nothing."""
        lost = (*self.paths, *self.conflicts, *self.ignored, *self.withheld)
        return f"The worktree {self.name} holds work that is not landed: {some(lost)}." if lost else ""


def some(paths: Sequence[str]) -> str:
    return encodable(", ".join(at_most(20, list(paths))))
