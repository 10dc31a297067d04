"""What the checks show about a change: results by test, findings, coverage, and the one sentence."""

from typing import Literal

from msgspec.structs import force_setattr

from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.examples import DroppedExample, Example

ProofStatus = Literal["verified", "passing", "improved", "unverified", "failed"]
# In both, everything passes and no finding is open. Only in `verified` does something fail without the change.
GREEN: tuple[ProofStatus, ...] = ("verified", "passing")
FindingKind = Literal[
    "broken",
    "bent",
    "missing",
    "silenced",
    "unmet",
    "flaky",
    "unexercised",
    "hollow",
    "unproved",
    "unfinished",
    "disputed",
]
# These fail the turn, unless the finding itself says that it is only a doubt.
FAILING_KINDS: tuple[FindingKind, ...] = ("broken", "bent", "missing", "silenced")
# What a change did to a test, the most notable first. "changed": its expectation changed together with the code.
TestEffect = Literal["broken", "bent", "flaky", "fixed", "changed", "still-failing", "added", "passing"]


class Finding(Data, frozen=True, omit_defaults=False):
    """Something that keeps a change from being green, until it is mended, excused or waived."""

    id: str  # stays the same when lines move; a waiver names it
    kind: FindingKind
    path: str  # from the workspace root; empty where it has no place
    line: int  # 0 where it has none
    text: str
    excused: bool = False
    quote: str = ""  # the user's words that excuse it
    waived: bool = False
    goes_back: bool = True  # to the agent, which can do something about it
    # Whether it fails the turn. Else it is a doubt, and leaves the turn unverified. Left out, it goes by the kind.
    fails: bool | None = None

    def __post_init__(self) -> None:
        if self.fails is None:
            force_setattr(self, "fails", self.kind in FAILING_KINDS)

    @property
    def is_open(self) -> bool:
        return not (self.excused or self.waived)

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}" if self.path and self.line else self.path

    @property
    def sentence(self) -> str:
        state = f" (excused: “{self.quote}”)" if self.excused else " (waived)" if self.waived else ""
        return f"{self.kind}: {f'{self.place}: ' if self.place else ''}{self.text}{state}"


class Remark(Data, frozen=True, omit_defaults=False):
    """Something to show that is no finding, such as a suppression that names its rule."""

    path: str
    line: int
    text: str

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}" if self.path and self.line else self.path

    @property
    def sentence(self) -> str:
        return f"{self.place}: {self.text}" if self.place else self.text


class BlindSpot(Data, frozen=True):
    """Something other than a file that was not measured. It is named, and is no finding."""

    kind: Literal["tool", "language", "run"]
    name: str  # such as "ruff" or "Ruby"
    why: str  # such as "it is configured and not installed"

    @property
    def sentence(self) -> str:
        return f"{self.name}: {self.why}"


class ProvedTest(Data, frozen=True):
    name: str  # as its runner names it
    check: str
    effect: TestEffect
    output: str = ""  # its own failure, capped: now, or for a fixed test on the old code


class ChangedLines(Data, frozen=True):
    """The changed lines of one file that can run."""

    path: str
    ran: int
    missed: tuple[int, ...] = ()
    hit: tuple[int, ...] = ()  # those that ran; empty in older logs


class Proof(Data, frozen=True, omit_defaults=False):
    status: ProofStatus
    reason: str  # such as "2 tests fail without this change and pass with it; 233 others pass"
    fixed: tuple[str, ...] = ()
    broken: tuple[str, ...] = ()
    still_failing: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()  # the reviewer's numbers count from 1 in this order
    passed: int = 0  # every test that passes now, the fixed ones included
    tests: tuple[ProvedTest, ...] = ()  # the most notable first; a large suite is cut short
    coverage: tuple[ChangedLines, ...] = ()
    waived: tuple[str, ...] = ()  # those of `still_failing` that the user accepts
    gap: str = ""  # what keeps it from being green, though nothing was found
    review: str = ""  # how the reviewer's reading ended, if there was one
    is_reviewed: bool = False  # the reviewer gave a verdict
    reviewed_tree: str = ""
    not_run: tuple[str, ...] = ()  # each run or measurement that was not possible, and why
    not_measured: tuple[str, ...] = ()  # the changed or deleted files that no check reads, prose aside
    blind_spots: tuple[BlindSpot, ...] = ()
    remarks: tuple[Remark, ...] = ()
    related_only: bool = False  # the whole suite would not fit its time, so only the tests that reach the change ran
    fixed_checks: tuple[str, ...] = ()  # those with no results by test that fail without the change
    is_partly_compared: bool = False  # some tests were not run on the old code, so they might have noticed the change
    is_prose: bool = False  # only documentation changed, which needs no check
    examples: tuple[Example, ...] = ()  # each with its result before and after
    dropped_examples: tuple[DroppedExample, ...] = ()

    @property
    def proving_examples(self) -> list[Example]:
        return [example for example in self.examples if example.proves]

    @property
    def has_progress(self) -> bool:
        """Whether a test or an example fails without the change and passes with it."""
        return bool(self.fixed or self.proving_examples)

    @property
    def sentence(self) -> str:
        return f"{self.status}: {self.reason}"
