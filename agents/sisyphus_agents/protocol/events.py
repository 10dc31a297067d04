"""Everything that happens in a session. The log is these, a JSON line each, without the transient ones."""

from typing import Literal

from sisyphus_agents.protocol.data import Tagged, kinds_of
from sisyphus_agents.protocol.examples import DroppedExample, Example
from sisyphus_agents.protocol.files import FileEdit, How, Version
from sisyphus_agents.protocol.messages import Image, ReplyPart, Usage
from sisyphus_agents.protocol.processes import CommandEnd, JobInfo
from sisyphus_agents.protocol.records import (
    Attempt,
    Change,
    Effort,
    Evidence,
    GitStatus,
    Goal,
    KnownCheck,
    LaneState,
    Mode,
    Plan,
    Source,
    Status,
    Todo,
)

FORMAT_VERSION = 3
BY_USER = "user"  # the `within` of a command that the user ran with `!`


class Event(Tagged, frozen=True, kw_only=True):
    seq: int = 0  # counts from 1 in the log; 0 on an event that is only shown
    at: float = 0.0  # Unix time


class Transient(Event, frozen=True):
    """Shown live and never logged."""


# The session


class SessionStarted(Event, frozen=True):
    version: int
    id: str
    cwd: str
    worktree: str = ""  # the name of the one that it works in; `cwd` is then where it was started
    in_background: bool = False  # it was sent to its worktree as a task, so `-c` passes over it
    ran_in: str = ""  # another agent's name, where `sisyphus hook` logs the turns of that


class Configured(Event, frozen=True):
    """The settings in force: at each opening, and whenever one changes."""

    preset: str
    model: str
    permissions: Mode
    sandbox: str = ""  # its name; empty where none works
    default_model: str = ""  # the one that the config gave the preset; a choice of another holds until this changes
    effort: Effort | None = None  # the user's choice for the top agent
    folders: tuple[str, ...] = ()  # added to the workspace


class Named(Event, frozen=True):
    name: str  # empty: it goes by its first message again


class RightsChanged(Event, frozen=True):
    may_write: bool
    reason: str  # a few words, for the header
    intent: str = ""


class Notice(Event, frozen=True):
    """A line for the user that no model sees."""

    text: str
    level: Literal["info", "warning", "error"] = "info"
    agent: str = ""


# Turns


class TurnStarted(Event, frozen=True):
    turn: int
    command: str = ""  # what the user asked for, where the turn begins with the program's own work


class RoundStarted(Event, frozen=True):
    """The program sent the top agent back to work."""

    round: int
    cap: int
    reason: str


class TurnEnded(Event, frozen=True):
    """Comes again, without text, when a waiver or a new run of the checks revises the status."""

    status: Status
    text: str = ""  # the top agent's last message
    reason: str = ""
    bad_citations: tuple[str, ...] = ()  # each `path:line` of the text that does not exist


# An agent's conversation; `agent` is MAIN or a lane's id


class MessageQueued(Event, frozen=True):
    """Waits for the agent's next step. It joins the conversation on MessageDelivered."""

    agent: str
    id: int
    source: Source
    text: str
    images: tuple[Image, ...] = ()
    label: str = ""  # a line that stands for the text on screen


class MessageDelivered(Event, frozen=True):
    agent: str
    id: int


class MessageWithdrawn(Event, frozen=True):
    agent: str
    id: int


class Requesting(Transient, frozen=True):
    """A request leaves. Deltas of an earlier attempt are void."""

    agent: str
    model: str


class Delta(Transient, frozen=True):
    agent: str
    kind: Literal["text", "reasoning", "call"]  # for a call, the text is the tool's name
    text: str


class Retrying(Event, frozen=True):
    agent: str
    attempt: int
    of: int
    delay: float
    reason: str


class Replied(Event, frozen=True):
    """A whole reply, which replaces its deltas."""

    agent: str
    model: str
    parts: tuple[ReplyPart, ...]
    usage: Usage
    cost: float | None  # USD; None where the price is unknown
    window: int


class Charged(Event, frozen=True):
    """What a request used that gave no whole reply."""

    agent: str
    model: str
    usage: Usage
    cost: float | None


class ToolStarted(Event, frozen=True):
    agent: str
    call_id: str
    name: str
    summary: str  # its main argument, on one line
    within: str = ""  # the call whose script made this one; the model sees only that call's result


class CallOutput(Transient, frozen=True):
    """The last lines of a running call's command. Each replaces the one before."""

    agent: str
    call_id: str
    text: str


class ToolFinished(Event, frozen=True):
    agent: str
    call_id: str
    text: str
    ok: bool = True
    images: tuple[Image, ...] = ()
    diff: str = ""  # unified, for the screen
    within: str = ""
    seen: dict[str, str] | None = None  # the digest of each file that the agent now knows, where that is new
    kept: str = ""  # for the user's own words, the heading under which they outlast a compaction
    ran: CommandEnd | None = None  # for the screen


class Compacted(Event, frozen=True):
    """The history shrank. The log keeps all of it."""

    agent: str
    pruned: int = 0  # in this many of the oldest messages, long results and images became a stub
    dropped: int = 0  # this many of the oldest messages became `summary`
    summary: str = ""
    clipped: int = 0  # whatever is left was cut to this many bytes a text
    spared: tuple[int, ...] = ()  # these messages were neither pruned nor cut
    withheld: tuple[int, ...] = ()  # the provider refuses these messages, so a stub stands for each


class TodosChanged(Event, frozen=True):
    agent: str
    todos: tuple[Todo, ...]


# Lanes


class LaneStarted(Event, frozen=True):
    id: str
    name: str  # of its agent file
    parent: str
    model: str
    task: str
    writes: bool = False
    category: str = ""
    effort: str = ""
    forked: int = 0  # how many of the parent's messages it starts with
    isolated: bool = False
    group: str = ""  # a workflow's phase
    label: str = ""  # a word for its work, by which it is shown and can be addressed


class LaneChanged(Event, frozen=True):
    id: str
    state: LaneState
    reason: str = ""  # why it ended so, or the phase that it is in
    report: str = ""


class JobsChanged(Transient, frozen=True):
    """All that run, and the latest that ended."""

    jobs: tuple[JobInfo, ...]


# What waits for the user


class Asked(Event, frozen=True):
    id: int
    agent: str
    kind: Literal["permission", "question"]
    title: str
    detail: str = ""
    syntax: Literal["", "diff", "bash"] = ""  # of the detail
    options: tuple[str, ...] = ()  # a question's; free text is always possible
    remember: str = ""  # what "session" and "project" would cover; empty where only "once" is offered
    call_id: str = ""


class Answered(Event, frozen=True):
    id: int
    choice: Literal["once", "session", "project", "deny", "absent", "void"]
    text: str = ""

    @property
    def granted(self) -> bool:
        return self.choice in ("once", "session", "project")


# Plan, evidence and files; each carries the whole new value


class PlanChanged(Event, frozen=True):
    plan: Plan


class PlanDecided(Event, frozen=True):
    revision: int
    decision: Literal["approve", "reject", "revise"]
    comment: str = ""
    as_message: bool = False  # no call was waiting for it, so it follows as a message of the user's


class GoalChanged(Event, frozen=True):
    goal: Goal | None


class EvidenceChanged(Event, frozen=True):
    evidence: Evidence


class Waived(Event, frozen=True):
    """The user accepts these findings, or these tests or checks that were failing before the change."""

    what: Literal["finding", "test", "check"]
    ids: tuple[str, ...]  # a finding's id, a test's name, or a check's folder and command
    signature: str = ""  # a check is waived only for the failure that has this one


class WaiversLapsed(Event, frozen=True):
    """These waived tests pass now, so a later failure of theirs counts."""

    tests: tuple[str, ...]


class Excused(Event, frozen=True):
    """The reviewer found that the user asked for what a finding tells of."""

    finding: str
    quote: str  # the user's words


class ExamplesJudged(Event, frozen=True):
    """These examples are run after each change from now on, and those do not count."""

    kept: tuple[Example, ...] = ()
    dropped: tuple[DroppedExample, ...] = ()


class ChecksKnown(Transient, frozen=True):
    checks: tuple[KnownCheck, ...]


class CheckProgress(Transient, frozen=True):
    """A check is running."""

    name: str
    seconds: float
    output: str  # its end
    test: str = ""  # the one that it is on, where the runner tells
    stage: str = ""  # empty for the check itself, else which comparison this is, such as "on the old code"


class AttemptsRanked(Event, frozen=True):
    """The best first."""

    attempts: tuple[Attempt, ...]
    kept: str = ""  # the one whose change is in the workspace


class FilesChanged(Event, frozen=True):
    """All that agents have changed in the current turn."""

    changes: tuple[Change, ...]


class Landed(Event, frozen=True):
    """The session's worktree was merged into its project, and this is the verdict there."""

    status: Status
    reason: str = ""


class Shipped(Event, frozen=True):
    """The session's change is in this commit, which was proved and is to be pushed. It comes again once it is."""

    branch: str
    target: str  # the branch that it is to be merged into
    commit: str
    base: str  # the commit that it was compared with
    edits: int  # how many of the session's edits it holds, counted from the first
    evidence: Evidence
    is_pushed: bool = False
    address: str = ""  # of its pull request


class GitChanged(Transient, frozen=True):
    status: GitStatus


class Remembered(Event, frozen=True):
    """A feature's own durable state, as JSON text. The last value of a key holds; nothing shows it."""

    key: str
    value: str


# The record of what happened to files, as increments. `store/file_history.py` folds it.


class FileRecord(Event, frozen=True, kw_only=True):
    escaped: bool = False  # some path in it is not UTF-8, and is written as NUL and its bytes in hex
    migrated: str = ""  # the entry of format 1 that it was made from


class TurnCheckpoint(FileRecord, frozen=True):
    """Comes before anything that may write in a turn."""

    turn: int
    title: str
    tree: str = ""  # the workspace when the turn began; empty with no snapshot


class EditsRecorded(FileRecord, frozen=True):
    turn: int
    edits: tuple[FileEdit, ...] = ()
    folders: tuple[str, ...] = ()  # that were made
    lost: tuple[str, ...] = ()  # what undo cannot bring back, in words for the user
    removed_folders: tuple[str, ...] = ()  # that were empty


class WritePending(FileRecord, frozen=True):
    """A file tool is about to write. Its edit follows, unless the process is killed."""

    turn: int
    path: str
    before: Version | None
    by: str


class CommandPending(FileRecord, frozen=True):
    """This agent's processes may be writing. With no snapshot: nothing runs any more."""

    turn: int = 0
    snapshot: str = ""  # the blob that describes it
    by: str = ""
    how: How = "command"
    reflog_size: int = 0  # marks how far the log of HEAD's moves had come
    opened: float = 0.0
    added: tuple[tuple[str, str, int], ...] = ()  # each added folder, with its snapshot and that mark
    snapshot_time: int = 0  # in nanoseconds
    write_logs: tuple[str, ...] = ()  # the folders in which the processes record their writes
    is_seen: bool = False  # they all do; else whatever differs from the snapshot is the agent's


class SwapPending(FileRecord, frozen=True):
    """These edits are about to be made, all or none. With no edits: they were rolled back."""

    edits: tuple[FileEdit, ...] = ()
    folders: tuple[str, ...] = ()  # that they need and that are not there


class CheckWroteOutput(FileRecord, frozen=True):
    """A tree differs from an earlier one only by reports and build output, so the same results hold for both."""

    tree: str
    origin: str


class HeadMoved(FileRecord, frozen=True):
    head: str
    committed: tuple[str, ...] = ()  # files that agents changed and the user has since committed


class Restored(FileRecord, frozen=True, kw_only=True):
    edits: tuple[FileEdit, ...] = ()  # what it did to the files
    conversation_at: int = 0  # if not 0, the conversation is again as it was at this sequence number


class Undone(Restored, frozen=True):
    """An undo or a rewind."""

    title: str
    turns: tuple[int, ...] = ()
    taken: tuple[int, ...] = ()  # the edits that it took back, counted through the session from 0
    removed: tuple[str, ...] = ()  # folders
    made: tuple[str, ...] = ()


class Redone(Restored, frozen=True):
    undo: int  # the sequence number of the Undone
    left: tuple[str, ...] = ()  # the files that it could not bring back


class Forked(FileRecord, frozen=True):
    """Everything above was copied from another session."""

    origin: str


DURABLE = tuple(kind for kind in kinds_of(Event) if not issubclass(kind, Transient))
EVERY_KIND = tuple(kinds_of(Event))
FILE_RECORDS = tuple(kinds_of(FileRecord))
