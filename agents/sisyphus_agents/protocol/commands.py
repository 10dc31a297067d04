"""Everything that a front end can ask of a session."""

from typing import Literal

from sisyphus_agents.protocol.data import Tagged
from sisyphus_agents.protocol.diffs import ChangedFile, Scope
from sisyphus_agents.protocol.messages import Image
from sisyphus_agents.protocol.records import MAIN, Effort, Mode, Step

COMMENT_KEY = "comment:"


class Command(Tagged, frozen=True):
    pass


class Prompt(Command, frozen=True):
    """Opens a turn, steers a running agent or continues an ended lane.

    To the top agent, `/name argument` runs one of `Session.commands()`, and `@path` attaches a file or an image.
    """

    text: str
    agent: str = MAIN
    images: tuple[Image, ...] = ()


class Withdraw(Command, frozen=True):
    """Takes back a queued message."""

    id: int


class Interrupt(Command, frozen=True):
    everything: bool = False  # every lane too


class ContinueLane(Command, frozen=True):
    id: str | None = None  # None: every lane that was interrupted


class CancelLane(Command, frozen=True):
    id: str


class StopJobs(Command, frozen=True):
    id: str | None = None  # None: all that run in the background


class Answer(Command, frozen=True):
    """A question is answered by "once" and a text; with "deny" the text is the reason."""

    id: int
    choice: Literal["once", "session", "project", "deny"]
    text: str = ""


class DecidePlan(Command, frozen=True):
    revision: int
    decision: Literal["approve", "reject", "revise"]
    comment: str = ""


class EditPlan(Command, frozen=True):
    """The user's version of the steps, comments included. Any change but a comment makes a new revision."""

    revision: int
    steps: tuple[Step, ...]


class SetPlanMode(Command, frozen=True):
    on: bool


class SetModel(Command, frozen=True):
    model: str
    agent: str = ""  # the name of an agent file to pin; empty for the top agent
    save: bool = False  # for later sessions too


class SetPreset(Command, frozen=True):
    preset: str


class SetPermissions(Command, frozen=True):
    mode: Mode


class CycleMode(Command, frozen=True):
    """Steps through workspace, plan mode, ask and read-only. It never reaches `full`."""


class SetEffort(Command, frozen=True):
    effort: Effort | None  # the top agent's; None: as the config or its file says


class AddFolder(Command, frozen=True):
    """Lets agents work in one more folder."""

    path: str


class NameSession(Command, frozen=True):
    name: str


class AddInstruction(Command, frozen=True):
    """Adds a line to one of the `InstructionFiles`."""

    path: str
    line: str


class ReloadInstructions(Command, frozen=True):
    """The user has edited one of the `InstructionFiles`."""

    path: str


class RunChecks(Command, frozen=True):
    pass


class SetCheck(Command, frozen=True):
    """Adds a check to this project, or changes the one of that name. An empty command drops it."""

    command: str | None  # None: as it was found or configured
    name: str = ""


class Waive(Command, frozen=True):
    id: str  # a violation's id, or the name of an already failing check


class Undo(Command, frozen=True):
    redo: bool = False
    picked: tuple[str, ...] = ()  # paths among the unsure changes
    skip: bool = False  # passes over turns of which no file can be restored
    kept: tuple[str, ...] = ()  # paths to leave as they are


class Rewind(Command, frozen=True):
    """Goes back to just before a turn. A redo takes it back."""

    turn: int
    chat: bool = True
    files: bool = True
    picked: tuple[str, ...] = ()
    kept: tuple[str, ...] = ()


class KeepComment(Command, frozen=True):
    """Keeps a review comment that is not sent yet. It comes back as `Remembered`, under `COMMENT_KEY` and its id."""

    id: str
    comment: str  # as JSON text; empty once it is sent or deleted


class ReviewCommand(Command, frozen=True):
    """Unlike the others, it is answered only once it is done."""


class RevertHunks(ReviewCommand, frozen=True):
    """Refused whole if any of them has changed since it was read, as is the next."""

    scope: Scope
    file: ChangedFile
    hunks: tuple[str, ...]


class StageHunks(ReviewCommand, frozen=True):
    scope: Scope
    file: ChangedFile
    hunks: tuple[str, ...]
    staged: bool = True


class TakeBackRevert(ReviewCommand, frozen=True):
    """The latest that still stands."""


class Commit(ReviewCommand, frozen=True):
    message: str
    paths: tuple[str, ...] = ()  # are staged first


class Land(Command, frozen=True):
    """Brings the change of another session's worktree into this workspace, and proves it."""

    session: str


class RunShell(Command, frozen=True):
    """The user's own command, unsandboxed. It shows as a call of the tool `shell`, and the agent is told of it."""

    command: str
