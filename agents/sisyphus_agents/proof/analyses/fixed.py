"""Does anything fail without the change? That is what tells `verified` from `passing`."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from sisyphus_agents.checks.report import Selection, TestResult
from sisyphus_agents.checks.spec import CheckSpec
from sisyphus_agents.proof import known_results
from sisyphus_agents.proof.inquiry import Answer, Inquiry
from sisyphus_agents.proof.roles import Role
from sisyphus_agents.proof.run import Run, is_selected, select
from sisyphus_agents.proof.scenario import Again, Control, NewTestsOnOldCode

# Unless a fix is sought, what did not change is tried on the old code only for this share of the checks' time,
# or for these seconds if that is more.
_SPARE_SHARE = 0.1
_SPARE_SECONDS = 1.0
# A runner's start is not counted up to this, so that a busy machine gives a small project the same verdict.
_START_SECONDS = 8.0


async def analyse(inquiry: Inquiry) -> list[Answer]:
    """Note the tests that fail on the old code, or if there are none, the first other check that does."""
    if any(effect == "broken" for effect, _ in inquiry.effects.values()):
        return []
    scenario = NewTestsOnOldCode(inquiry.change)
    if not scenario.overlay:
        return []
    passing = [check for check in inquiry.checks if inquiry.runs[check].passed and check not in inquiry.by_test]
    untried = [check for check in passing if not await known_results.passed_on_old_code(inquiry, check)]
    async with inquiry.linting_meanwhile(_likely_to_be_tried(inquiry, untried), scenario):
        for check in inquiry.by_test if inquiry.change.changed_code else ():
            await _try_tests(inquiry, check)
    for check in untried:
        if not inquiry.is_proved:
            await _try_check(inquiry, check)
    return []


def _likely_to_be_tried(inquiry: Inquiry, checks: list[CheckSpec]) -> list[CheckSpec]:
    """Return the quick ones, unless a test is expected to prove the change, which makes them needless."""
    if inquiry.terms.intent == "fix" or inquiry.change.tests.files:
        return []
    return [check for check in checks if inquiry.runs[check].check.seconds <= _spare_seconds(inquiry)]


async def try_on_old_code(inquiry: Inquiry, check: CheckSpec, tests: Sequence[TestResult]) -> None:
    """Run these passing tests on the old code, and note those that fail there as fixed."""
    untried = [test for test in tests if (check, test.name) not in inquiry.compared]
    scenario = NewTestsOnOldCode(inquiry.change)
    if not untried or not scenario.overlay:
        return
    is_all = len(untried) == len(inquiry.runs[check].report.tests)
    selection = None if is_all else select(untried)
    old = await inquiry.run(check, scenario, selection)
    if old is None:
        inquiry.is_partly_compared = True
        return
    inquiry.compared.update((check, test.name) for test in untried)
    failures = _failures_in(old, untried)
    telling = [test for test, failure in failures.items() if _tells_of_the_change(inquiry, test, failure, old)]
    is_doubtful = _may_miss_their_neighbours(inquiry, telling, selection)
    if is_doubtful or _may_be_an_accident(inquiry, check, [failures[test] for test in telling]):
        telling = await _passing_on_the_new_code(inquiry, check, telling, selection or select(telling))
    for test in telling:
        inquiry.note(check, test, "fixed", failures[test].output)


def _failures_in(old: Run, tests: list[TestResult]) -> dict[TestResult, TestResult]:
    """Return how each of these tests failed there. Those that waited behind a test that hung have not."""
    hung = [test for test in tests if test.name == old.report.unfinished]
    if hung and not old.report.tests:
        tests = hung
    return {test: failure for test in tests if (failure := old.failure_of(test))}


def _may_miss_their_neighbours(inquiry: Inquiry, tests: list[TestResult], selection: Selection | None) -> bool:
    """Say whether these are all old tests, which may fail only because the tests before them were left out."""
    return selection is not None and not any(_is_edited(inquiry, test) for test in tests)


def _may_be_an_accident(inquiry: Inquiry, check: CheckSpec, failures: list[TestResult]) -> bool:
    """Say whether nothing ties these failures to the change: the run broke down, or no such test runs changed code."""
    if inquiry.lab.left_out:  # a test may fail for want of that
        return True
    if not inquiry.change.tests.files and not any(failure.title for failure in failures):
        return True
    report = inquiry.runs[check].report
    reaching = _reaching(inquiry, inquiry.runs[check], failures)
    return not reaching and all(failure.name in report.tests for failure in failures)


async def _passing_on_the_new_code(
    inquiry: Inquiry, check: CheckSpec, tests: list[TestResult], selection: Selection
) -> list[TestResult]:
    """Run them in the same way on the new code. They may have failed for being in a copy, or without the others."""
    if not tests:
        return []
    control = await inquiry.run(check, Control() if inquiry.lab.site.in_place else Again(), selection)
    passing = [test for test in tests if control and not control.failure_of(test)]
    inquiry.is_partly_compared |= len(passing) < len(tests)
    return passing


def _tells_of_the_change(inquiry: Inquiry, test: TestResult, failure: TestResult, old: Run) -> bool:
    """A test fails on the old code for no reason of its own if it only follows a renaming, or its neighbour does."""
    changed_tests = inquiry.change.tests
    pair = changed_tests.by_new_result(test)
    if pair and pair.is_edited:
        return pair.is_rewritten
    has_own_result = bool(failure.title)
    if not old.report.tests:  # a compiler stopped them all, perhaps over a changed test or setting
        return not (changed_tests.paths or inquiry.change.having(Role.SETTINGS))
    loads_changed_tests = test.file in changed_tests.paths if test.file else bool(changed_tests.paths)
    return has_own_result or not loads_changed_tests


async def _try_tests(inquiry: Inquiry, check: CheckSpec) -> None:
    run = inquiry.runs[check]
    passing = run.report.of("passed")
    if inquiry.change.tests.files:
        await try_on_old_code(inquiry, check, _touched(inquiry, passing))
    if inquiry.is_proved and not run.failed:
        return
    others = _reaching(inquiry, run, [test for test in passing if (check, test.name) not in inquiry.compared])
    is_needed = inquiry.terms.intent == "fix" or run.failed
    if not is_needed:
        others = await known_results.not_seen_on_old_code(inquiry, check, others)
    chosen = others if is_needed else _affordable(inquiry, run, others)
    inquiry.is_partly_compared |= len(chosen) < len(others)
    await try_on_old_code(inquiry, check, chosen)


def _touched(inquiry: Inquiry, tests: list[TestResult]) -> list[TestResult]:
    """Return those that the change edits, and those that are named after data that it changes."""
    changed_tests = inquiry.change.tests
    data = {PurePosixPath(file.path).name.partition(".")[0] for file in changed_tests.support}
    return [
        test
        for test in tests
        if is_selected(test, changed_tests.new_selection)
        or _is_edited(inquiry, test)
        or not data.isdisjoint(re.findall(r"[\w-]+", test.name))
    ]


def _is_edited(inquiry: Inquiry, test: TestResult) -> bool:
    """A title that is made at run time may be one of a changed test."""
    pair = inquiry.change.tests.by_new_result(test)
    return pair.is_edited if pair else test.file in inquiry.change.tests.paths


def _reaching(inquiry: Inquiry, run: Run, tests: list[TestResult]) -> list[TestResult]:
    """Return those that may run the changed code. The runner knows that only of the lines inside functions."""
    reaching = run.report.reaching
    is_all_in_functions = all(
        file.changes and file.changes.functions and not file.changes.outside_lines and file.path in run.report.lines
        for file in inquiry.change.changed_code
    )
    if not reaching:
        return tests
    measured = [test for test in tests if test.name in reaching]
    is_run_outside_tests = not reaching <= run.report.tests.keys()
    if is_all_in_functions and not is_run_outside_tests:
        return measured
    return measured + [test for test in tests if test.name not in reaching]


def _affordable(inquiry: Inquiry, run: Run, tests: list[TestResult]) -> list[TestResult]:
    every = run.report.tests.values()
    overhead = max(0.0, run.check.seconds - _START_SECONDS - sum(test.seconds for test in every)) / len(every)
    spare = _spare_seconds(inquiry)
    chosen = []
    for test in tests:
        if test.seconds + overhead <= spare:
            spare -= test.seconds + overhead
            chosen.append(test)
    can_be_chosen_singly = all(test.file for test in tests)
    return chosen if can_be_chosen_singly or len(chosen) == len(tests) else []


async def _try_check(inquiry: Inquiry, check: CheckSpec) -> None:
    """Run a check with no results by test on the old code, if it is quick or is likely to prove the change."""
    run = inquiry.runs[check]
    may_run_tests = inquiry.may_run_tests(check)
    if may_run_tests and check.kind == "tests" and not inquiry.change.changed_code:
        return
    is_cheap = run.check.seconds <= _spare_seconds(inquiry) + (_START_SECONDS if may_run_tests else 0)
    has_new_tests = may_run_tests and bool(inquiry.change.tests.files)
    if not (is_cheap or has_new_tests or inquiry.terms.intent == "fix"):
        inquiry.is_partly_compared |= may_run_tests
        return
    old = await inquiry.run(check, NewTestsOnOldCode(inquiry.change))
    if old is None:
        inquiry.is_partly_compared = True
    elif old.failed and _is_more_than_a_renaming(inquiry) and not await inquiry.fails_in_any_copy(check):
        inquiry.fixed_checks.append(check)


def _is_more_than_a_renaming(inquiry: Inquiry) -> bool:
    """Tests that only follow a renaming fail on the old code, which proves nothing."""
    edited = [pair for pair in inquiry.change.tests.pairs if pair.is_edited and pair.new]
    return not edited or any(pair.is_rewritten for pair in edited)


def _spare_seconds(inquiry: Inquiry) -> float:
    return max(_SPARE_SECONDS, _SPARE_SHARE * sum(run.check.seconds for run in inquiry.runs.values()))
