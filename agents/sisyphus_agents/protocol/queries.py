"""Everything that a front end can ask to know. The type in brackets is that of the answer."""

from typing import Annotated, Any, Generic, TypeVar

from msgspec import Meta

from sisyphus_agents.protocol.board import Card, SessionChange, TurnOutcome, WorktreeState
from sisyphus_agents.protocol.commands import KeepComment, Rewind, Undo
from sisyphus_agents.protocol.context import InstructionFile, WindowUse
from sisyphus_agents.protocol.data import Tagged
from sisyphus_agents.protocol.diffs import ChangedFile, ChangeList, CommitPreview, FileDiff, Scope
from sisyphus_agents.protocol.events import Event
from sisyphus_agents.protocol.records import Choice, Restoration, SessionInfo

T = TypeVar("T")


class Query(Tagged, Generic[T], frozen=True):
    pass


# Of the open session


class Listing(Query[list[Choice]], frozen=True):
    kind: str  # slashes, commands (the user's own), presets, agents, models, skills or mcp


class ChangedFiles(Query[ChangeList], frozen=True):
    scope: Scope


class DiffOfFile(Query[FileDiff], frozen=True):
    scope: Scope
    file: ChangedFile


class FilesHolding(Query[list[str]], frozen=True):
    """The changed files that have a text, before or after."""

    scope: Scope
    text: str


class PreviewCommit(Query[CommitPreview], frozen=True):
    scope: Scope


class DraftCommit(Query[str], frozen=True):
    """A model's message for the commit that `PreviewCommit` describes."""

    scope: Scope


class Files(Query[list[str]], frozen=True):
    pass


class History(Query[list[Event]], frozen=True):
    """Logged events, with no wait for new ones."""

    after: int = 0
    limit: Annotated[int, Meta(ge=0)] | None = None


class Preview(Query[Restoration], frozen=True):
    request: Undo | Rewind


class CheckOutput(Query[str], frozen=True):
    name: str


class JobOutput(Query[str], frozen=True):
    """More of its end than `JobsChanged` holds. The agent can still read all that it has not yet."""

    id: str


class Window(Query[WindowUse], frozen=True):
    pass


class InstructionFiles(Query[list[InstructionFile]], frozen=True):
    """Those in force, and an AGENTS.md to begin where the project or the user has none."""


# With no session open


class FolderQuery(Query[T], frozen=True):
    """Is answered for the folder and the home of the options that go with it."""


class StoredSessions(FolderQuery[list[SessionInfo]], frozen=True):
    words: str = ""  # only those whose name or talk holds them all


class Presets(FolderQuery[tuple[list[Choice], list[str]]], frozen=True):
    """With the problems of agent files."""


class Board(FolderQuery[list[Card]], frozen=True):
    """The sessions of every folder: all that are open or unlanded, and the latest of the rest."""


class FindSession(FolderQuery[Card], frozen=True):
    """In any folder, as for each that follows."""

    id: str


class Export(FolderQuery[str], frozen=True):
    id: str


class Talk(FolderQuery[str], frozen=True):
    """What was said, as Markdown."""

    id: str
    words: str = ""  # only the messages that hold one of them


class SessionDiff(FolderQuery[list[FileDiff]], frozen=True):
    id: str


class SessionReview(FolderQuery[SessionChange], frozen=True):
    """Its diff, with its verdict and the comments that are not sent yet."""

    id: str


class UndoInSession(FolderQuery[Restoration], frozen=True):
    id: str
    request: Undo
    apply: bool = False  # else it is only a preview


class KeepSessionComment(FolderQuery[None], frozen=True):
    id: str
    command: KeepComment


class LatestOutcome(FolderQuery[TurnOutcome], frozen=True):
    id: str


class Fork(FolderQuery[str], frozen=True):
    """Makes a copy, and gives its id."""

    id: str
    before: int | None = None


class RenameSession(FolderQuery[None], frozen=True):
    id: str
    name: str


class DeleteSession(FolderQuery[str], frozen=True):
    """Says what it did."""

    id: str


class InspectWorktree(FolderQuery[WorktreeState], frozen=True):
    id: str
    even_if_gone: bool = False


class LandingConflicts(FolderQuery[list[str]], frozen=True):
    """The files in which landing its worktree would conflict."""

    id: str


class ClearWorktrees(FolderQuery[str], frozen=True):
    """Deletes those of every folder whose work is all landed or shipped, and says what it did."""


class DiscardWorktree(FolderQuery[str], frozen=True):
    """Says what it did."""

    id: str
    unlanded_too: bool = False


class CheckReady(FolderQuery[None], frozen=True):
    """Whether there is a model, with its key."""


class LacksKey(FolderQuery[bool], frozen=True):
    provider: str
    table: dict[str, Any] | None = None  # in place of the config's, here and below


class ListModels(FolderQuery[list[str]], frozen=True):
    provider: str
    table: dict[str, Any] | None = None
    key: str | None = None
    addressed: bool = False  # the user has chosen between the vendor and a gateway


class TryModel(FolderQuery[None], frozen=True):
    model: str
    table: dict[str, Any] | None = None
    key: str | None = None
    addressed: bool = False


class CheckKey(FolderQuery[None], frozen=True):
    """Whether it has the form of one."""

    provider: str
    key: str


class SaveKey(FolderQuery[str], frozen=True):
    """Gives where it is kept."""

    provider: str
    key: str
