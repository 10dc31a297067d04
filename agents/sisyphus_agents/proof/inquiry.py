"""What every analysis is given, and what it may answer."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

from msgspec.structs import replace

from sisyphus_agents.checks.report import Report, Selection, TestResult
from sisyphus_agents.checks.spec import CheckSpec
from sisyphus_agents.proof.change import Change
from sisyphus_agents.proof.examples.judging import HeldTo, Judged
from sisyphus_agents.proof.examples.runner import ExampleRunner
from sisyphus_agents.proof.findings import Place
from sisyphus_agents.proof.lab import Lab, NotRun
from sisyphus_agents.proof.launch import cancel_all
from sisyphus_agents.proof.locating import place_of_test
from sisyphus_agents.proof.run import Run
from sisyphus_agents.proof.scenario import Control, Scenario
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.proof import BlindSpot, Finding, Remark, TestEffect
from sisyphus_agents.protocol.records import Check

_EXAMPLES_TRIED = 6


class Terms(Data, frozen=True):
    """What is asked of a change, besides its checks."""

    intent: str = ""  # such as "fix"; empty where nobody has said
    is_anybodys: bool = False  # it is not an agent's turn, so a suppression that names its rule is only shown
    allows_failing: bool = False  # what failed before the change is waived
    afresh: bool = False  # no earlier run is used again
    rewritten_by_checks: Collection[str] = ()  # the files that checks have changed in the project's own folder
    # Is called once the checks have passed, since a tester may be writing examples until then.
    examples: Callable[[], Awaitable[HeldTo]] | None = None


@dataclass(frozen=True)
class CouldNotJudge:
    """A question that had to be answered, and could not be. It keeps the change from being green."""

    why: str


@dataclass(frozen=True)
class NotMeasured:
    path: str


Answer = Finding | Remark | BlindSpot | NotMeasured | CouldNotJudge


@dataclass
class Inquiry:
    change: Change
    terms: Terms
    lab: Lab
    runs: Mapping[CheckSpec, Run]  # on the project as it stands
    vouched: Collection[str]  # the files that a configured check covers
    show: Callable[[Check], None]
    # What the analyses have learnt so far.
    findings: list[Finding] = field(default_factory=list)
    effects: dict[tuple[CheckSpec, str], tuple[TestEffect, str]] = field(default_factory=dict)  # with an output
    fixed_checks: list[CheckSpec] = field(default_factory=list)
    failing_as_before: list[CheckSpec] = field(default_factory=list)
    compared: set[tuple[CheckSpec, str]] = field(default_factory=set)  # the tests that were run on the old code
    is_partly_compared: bool = False
    files_run: set[str] = field(default_factory=set)
    not_run: list[str] = field(default_factory=list)
    judged: Judged = field(default_factory=Judged)  # the examples

    @property
    def checks(self) -> list[CheckSpec]:
        """Those that ran to a result."""
        ended = ("passed", "failed", "no-tests")
        return [check for check, run in self.runs.items() if run.check.state in ended and not run.check.obstacle]

    @property
    def by_test(self) -> list[CheckSpec]:
        return [check for check in self.checks if self.runs[check].check.by_test]

    @property
    def running_code(self) -> list[CheckSpec]:
        """Those that may run the project's code. A build counts only where nothing else does."""
        return [check for check in self.checks if self.may_run_tests(check)] or self.builds

    @property
    def builds(self) -> list[CheckSpec]:
        return [check for check, run in self.runs.items() if check.kind == "build" and run.passed]

    @property
    def is_proved(self) -> bool:
        """Whether something fails without the change."""
        return self.is_proved_by_checks or any(example.proves for example in self.judged.examples)

    @property
    def is_proved_by_checks(self) -> bool:
        """Whether a test or a check of the project's own fails without the change."""
        return bool(self.fixed_checks) or any(effect in ("fixed", "changed") for effect, _ in self.effects.values())

    def may_run_tests(self, check: CheckSpec) -> bool:
        return check.kind_shown_by(self.runs[check].report) in ("tests", "unknown")

    def effect_on(self, check: CheckSpec, test: TestResult) -> TestEffect | None:
        return self.effects.get((check, test.name), (None, ""))[0]

    def note(self, check: CheckSpec, test: TestResult, effect: TestEffect, output: str) -> None:
        self.effects[check, test.name] = effect, output

    async def run(self, check: CheckSpec, scenario: Scenario, selection: Selection | None = None) -> Run | None:
        """Run a check on another tree. Where that is not possible, return None and note why."""
        current = self.runs[check].check
        self.show(replace(current, state="running"))
        try:
            # A package's tests may load what its neighbours built.
            return await self.lab.run(check, scenario, selection, self.builds if self.may_run_tests(check) else ())
        except NotRun as reason:
            self.not_run.append(f"{check.name} {scenario.stage}: {reason}.")
            return None
        finally:
            self.show(current)

    @asynccontextmanager
    async def linting_meanwhile(self, checks: Sequence[CheckSpec], scenario: Scenario) -> AsyncIterator[None]:
        """Run the linters and type checkers among these on a tree beside the block, so that `run` finds them done."""
        spare_cores = asyncio.Semaphore(max(2, os.cpu_count() or 1) - 1)

        async def run_ahead(check: CheckSpec) -> None:
            async with spare_cores:
                await self.run(check, scenario)

        linters = [check for check in checks if check.kind in ("lint", "types") and not self.may_run_tests(check)]
        if any(check.kind == "build" for check in self.runs):  # it would write files while they read them
            linters = []
        tasks = [asyncio.create_task(run_ahead(check)) for check in linters]
        try:
            yield
            await asyncio.gather(*tasks)
        finally:
            await cancel_all(tasks)

    async def failing_example(self, scenario: Scenario) -> Run | None:
        """Return the failure of the first example that passes on the new code and not on this tree, as a run."""
        met = [example for example in self.judged.examples if example.after == "passed"]
        if not met:
            return None
        runner = ExampleRunner(self.lab)
        with suppress(NotRun):
            tree = await runner.tree(scenario)
            for example in sorted(met, key=lambda example: not example.proves)[:_EXAMPLES_TRIED]:
                trial = await runner.run(example.procedure, tree)
                if trial.state == "failed":  # also by hanging, as it does where a worker thread has crashed
                    return Run(Check(example.name, example.procedure.text, "failed", output=trial.output), Report())
        return None

    async def fails_in_any_copy(self, check: CheckSpec, selection: Selection | None = None) -> bool:
        """Say whether a failure on another tree says nothing, because an unchanged copy fails too."""
        control = await self.run(check, Control(), selection)
        return control is None or control.is_worse_than(self.runs[check])

    def added_tests(self, check: CheckSpec) -> Iterator[TestResult]:
        """Yield the results of the tests that are new. A renamed test is not."""
        for test in self.runs[check].report.tests.values() if self.change.tests.added else ():
            pair = self.change.tests.by_new_result(test)
            if pair and not pair.old:
                yield test

    def place_of(self, test: TestResult) -> Place:
        """Return where a test is written, or else where the change begins."""
        return place_of_test(self.change, test) or self.change.place


class Allowance:
    """Limits the runs that one analysis spends on telling things apart. The first is always allowed."""

    _LEAST_SECONDS = 30.0

    def __init__(self, inquiry: Inquiry, checks: Sequence[CheckSpec], runs: int) -> None:
        usual_seconds = sum(inquiry.runs[check].check.seconds for check in checks)
        self._deadline = time.monotonic() + max(self._LEAST_SECONDS, usual_seconds / 2)
        self._runs = runs

    def take(self) -> bool:
        self._runs -= 1
        return self._runs >= 0 and time.monotonic() < self._deadline
