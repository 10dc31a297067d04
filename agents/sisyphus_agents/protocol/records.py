"""The values that events carry: plans, evidence, changes and git state."""

from typing import Literal

from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.files import Certainty, How
from sisyphus_agents.protocol.proof import Finding, FindingKind, Proof

MAIN = "main"  # the top agent's id; every other agent is a lane

Mode = Literal["read-only", "ask", "workspace", "full"]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
Status = Literal[
    "answered",
    "verified",
    "passing",
    "improved",
    "unverified",
    "error",
    "failed",
    "needs-approval",
    "limit",
    "interrupted",
]
LaneState = Literal["queued", "running", "waiting", "finished", "failed", "cancelled", "interrupted"]
LIVE: tuple[LaneState, ...] = ("queued", "running", "waiting")
# Who wrote a message to an agent: the user, its parent, a lane's or job's end, a rule that sends work back,
# or the program's background facts, which wake nobody and are not shown in the chat.
Source = Literal["user", "parent", "notice", "program", "context"]
ALREADY_PASSES = "already passes, so it proves nothing"
# What kept a check from giving a result of its own.
Obstacle = Literal["sandbox", "refused", "not-installed", "timeout", "no-report"]
PlanVerdict = Literal["PASS", "PASS-WITH-FIXES", "FAIL"]


class Step(Data, frozen=True):
    id: str
    title: str
    details: str = ""
    files: tuple[str, ...] = ()
    depends_on: tuple[str, ...] = ()
    category: str = ""
    check: str = ""
    trial: str = ""  # what its check gave when the plan was submitted
    done: bool = False
    lane: str = ""  # who works on it
    comment: str = ""  # the user's


class PlanDefect(Data, frozen=True):
    problem: str
    step: str = ""


class Review(Data, frozen=True):
    revision: int
    verdict: PlanVerdict | None  # None: the reviewer gave none, which is no pass
    findings: tuple[PlanDefect, ...] = ()


class Plan(Data, frozen=True):
    # Changes are locked in the first four stages.
    stage: Literal["analysing", "drafting", "reviewing", "awaiting", "approved", "done", "rejected"]
    request: str = ""
    reviewed: bool = False  # whether Metis and Momus take part
    analysis: str = ""
    revision: int = 0
    title: str = ""
    summary: str = ""
    steps: tuple[Step, ...] = ()
    reviews: tuple[Review, ...] = ()
    notes: tuple[str, ...] = ()  # the notepad: learnings passed on to later steps

    @property
    def locks(self) -> bool:
        return self.stage in ("analysing", "drafting", "reviewing", "awaiting")

    @property
    def open_steps(self) -> list[Step]:
        return [step for step in self.steps if not step.done] if self.stage == "approved" else []


class Todo(Data, frozen=True):
    text: str
    state: Literal["pending", "active", "done"] = "pending"


class Goal(Data, frozen=True):
    objective: str
    state: Literal["active", "paused", "blocked", "complete"]
    note: str = ""


class Check(Data, frozen=True):
    name: str
    command: str
    state: Literal["queued", "running", "passed", "failed", "blocked", "cancelled", "no-tests"]
    summary: str = ""  # such as "41 passed"
    exit_code: int | None = None
    output: str = ""  # capped; the end is always kept
    output_file: str = ""  # more of it, where it was capped
    seconds: float = 0.0
    tree: str = ""  # the snapshot that it ran on
    by_test: bool = False  # its runner reported each test; else it counts by its exit code
    already_failing: bool = False
    waived: bool = False
    obstacle: Obstacle | None = None  # `summary` says the same in words
    signature: str = ""  # tells this failure from another, where it counts by its exit code


class KnownCheck(Data, frozen=True):
    """One that would run, or that the user has dropped."""

    name: str
    command: str  # empty where it is dropped
    folder: str  # from the workspace root
    reason: str
    is_changed: bool = False  # by the user, from how it was found or configured


class Violation(Data, frozen=True):
    """A broken invariant, or a new language-server error."""

    id: str  # stable while the offending text stays; a waiver names it
    rule: str
    path: str
    line: int
    text: str
    waived: bool = False

    def as_finding(self, kind: FindingKind = "silenced") -> Finding:
        return Finding(self.id, kind, self.path, self.line, f"{self.rule}: {self.text}", waived=self.waived)


class Evidence(Data, frozen=True):
    checks: tuple[Check, ...] = ()
    violations: tuple[Violation, ...] = ()  # only in logs of format 1, which have no proof
    flags: tuple[str, ...] = ()  # such as a change to what defines the checks
    claimed: tuple[str, ...] = ()  # commands with which an agent tried its work; only as examples do they count
    stale: bool = False
    proof: Proof | None = None  # once the checks have ended

    @property
    def has_new_failure(self) -> bool:
        """Whether the change breaks a test or a check. No review can lift that."""
        failed = (check for check in self.checks if check.state == "failed")
        is_check_broken = any(not (check.already_failing or check.waived) for check in failed)
        return is_check_broken or bool(self.proof and self.proof.broken)

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.proof.findings if self.proof else tuple(one.as_finding() for one in self.violations)


class Change(Data, frozen=True):
    """A file that an agent changed in a turn."""

    path: str  # from the workspace root
    kind: Literal["added", "modified", "deleted"]
    by: str
    how: How = "tool"
    added: int = 0
    removed: int = 0
    certainty: Certainty = "seen"


class Restoration(Data, frozen=True):
    """What an undo, a redo or a rewind would do, or did."""

    title: str  # the prompt of its turn
    changes: tuple[Change, ...] = ()
    unsure: tuple[Change, ...] = ()  # left alone unless picked
    problems: tuple[str, ...] = ()  # what cannot be restored, and why
    stuck: bool = False  # no file can be restored for now, so the turn stays next in line
    conversation: bool = False  # the conversation moves too


class Attempt(Data, frozen=True):
    id: str  # of its lane
    model: str
    status: Status
    reason: str = ""
    others_passed: int = 0  # of the tests that the other attempts wrote
    others_failed: int = 0
    defects: int | None = None  # that the reviewer found; None where it did not read the change
    added: int = 0
    removed: int = 0


class TurnInfo(Data, frozen=True):
    number: int
    message: str  # the user's; empty where the program began the turn
    at: float
    seq: int  # of its first event


class GitFile(Data, frozen=True):
    path: str
    code: str  # M, A, D, R, U, or ? for untracked
    added: int = 0
    removed: int = 0


class GitStatus(Data, frozen=True):
    branch: str = ""
    notes: tuple[str, ...] = ()  # such as "detached HEAD", "no commits yet", "rebasing", "not a git repository"
    ahead: int = 0
    behind: int = 0
    files: tuple[GitFile, ...] = ()
    commits: tuple[str, ...] = ()  # "abc1234 Subject", newest first


class SessionInfo(Data, frozen=True):
    id: str
    title: str
    preset: str
    updated: float
    problem: str = ""  # why it cannot be opened
    excerpt: str = ""  # in a search, the words around the match


class Choice(Data, frozen=True):
    """A row of a picker: a preset, a model, a command, a skill or a server."""

    name: str
    description: str = ""
