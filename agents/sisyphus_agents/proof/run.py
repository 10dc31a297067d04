"""One run of a check: how it ended, and what it says of each test."""

from collections.abc import Iterable

from msgspec.structs import replace

from sisyphus_agents.checks.report import Report, Selection, TestResult, TestState
from sisyphus_agents.checks.results import names_fewer_failures, summarise
from sisyphus_agents.checks.spec import CheckSpec
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.records import Check
from sisyphus_agents.workspace.shell import Finished

ENOUGH_FAILURES = 5  # where this many fail a second time, the break is real and the rest need no second run
_PYTEST_FOUND_NO_TESTS = 5


class Run(Data, frozen=True):
    check: Check
    report: Report
    selection: Selection | None = None  # None where every test was asked for
    rewritten: tuple[str, ...] = ()  # the project's files that it changed, where that is known

    @property
    def passed(self) -> bool:
        return self.check.state == "passed"

    @property
    def failed(self) -> bool:
        return self.check.state == "failed"

    @property
    def timed_out(self) -> bool:
        return self.check.obstacle == "timeout"

    @property
    def is_whole(self) -> bool:
        """Whether it gave a result for all that it was asked to run."""
        return not (self.report.problem or self.report.stopped_early or self.timed_out)

    def failure_of(self, test: TestResult) -> TestResult | None:
        """Return how a test of another run failed in this one. One that hung, or did not load, has failed."""
        result = self.report.result(test)
        if result:
            return result if result.state == "failed" else None
        if self.report.unfinished == test.name:
            return replace(test, state="failed", output="It did not finish.")
        if self.failed and not self.report.tests:
            return TestResult(test.name, "failed", output=self.check.output[-2000:])
        return None

    def fails_as(self, before: "Run", spec: CheckSpec) -> bool:
        """Say whether it fails as an earlier run did. A linter or a type checker may have lost some of its errors."""
        if not before.failed:
            return False
        if self.check.signature == before.check.signature:
            return True
        lists_every_error = spec.kind in ("lint", "types") and self.check.exit_code == before.check.exit_code
        return lists_every_error and names_fewer_failures(self.check.output, before.check.output)

    def is_worse_than(self, usual: "Run") -> bool:
        if not usual.failed:
            return self.failed or (usual.check.by_test and not self.passed)
        if not self.failed:
            return False
        if not usual.check.by_test:
            return self.check.signature != usual.check.signature
        return not self.check.by_test or any(self.failure_of(test) for test in usual.report.of("passed"))


def select(tests: Iterable[TestResult]) -> Selection:
    """Return the selection that runs these tests. One with no title stands for its whole file."""
    selection: dict[str, frozenset[str] | None] = {}
    titles: dict[str, set[str]] = {}
    for test in tests:
        titles.setdefault(test.file, set()).add(test.title)
    for file, own in titles.items():
        selection[file] = None if "" in own else frozenset(own)
    return selection


def is_selected(test: TestResult, selection: Selection | None) -> bool:
    if selection is None:
        return True
    chosen = [selection.get(test.file, frozenset())] if test.file else selection.values()
    return any(titles is None or test.title in titles for titles in chosen)


def judge(spec: CheckSpec, finished: Finished, report: Report, limit: float) -> Check:
    """Return a finished command as a check's result. Its report counts for more than its exit code."""
    exit_code = -1 if finished.exit_code is None else finished.exit_code
    summary = summarise(spec.command, finished.output, exit_code)
    check = Check(
        spec.name,
        spec.command,
        "failed" if exit_code else "passed",
        summary.text,
        finished.exit_code,
        finished.output,
        finished.output_file,
        round(finished.seconds, 2),
        signature=summary.signature,
    )
    if finished.timed_out:
        return _timed_out(check, report, limit)
    if finished.denied:
        return _stopped_by_the_sandbox(check, finished)
    if report.problem:
        words = summary.text if exit_code else report.problem
        return replace(check, state="failed", summary=words, obstacle="no-report")
    if report.of("failed") or (report.of("passed") and not exit_code):
        return _by_test(check, report)
    if summary.could_not_run and not spec.configured:
        return replace(check, state="blocked", obstacle="not-installed")
    if _ran_no_tests(finished, report):
        return replace(check, state="no-tests", summary="no tests ran" + (", all skipped" if report.tests else ""))
    return check


def _timed_out(check: Check, report: Report, limit: float) -> Check:
    where = f", in {report.unfinished}" if report.unfinished else ""
    return replace(check, summary=f"timed out after {limit:g} s{where}", obstacle="timeout")


def _stopped_by_the_sandbox(check: Check, finished: Finished) -> Check:
    why = finished.hidden.advice if finished.hidden else "stopped by the sandbox"
    return replace(check, state="blocked", summary=why, obstacle="sandbox")


def _by_test(check: Check, report: Report) -> Check:
    states: tuple[TestState, ...] = ("failed", "passed", "skipped")
    counts = {state: len(report.of(state)) for state in states}
    words = ", ".join(f"{number:,} {state}" for state, number in counts.items() if number)
    if report.stopped_early:
        words += ", and the rest did not run"
    return replace(check, state="failed" if counts["failed"] else "passed", summary=words, by_test=True)


def _ran_no_tests(finished: Finished, report: Report) -> bool:
    if not report.runners or report.of("passed"):
        return False
    through_make = f"Error {_PYTEST_FOUND_NO_TESTS}" in finished.output[-200:]
    return finished.exit_code in (0, _PYTEST_FOUND_NO_TESTS) or through_make
