"""Is each failure the change's doing, an old one, or a flaky one?"""

from sisyphus_agents.checks.report import TestResult
from sisyphus_agents.checks.spec import CheckSpec
from sisyphus_agents.proof import known_results
from sisyphus_agents.proof.findings import finding
from sisyphus_agents.proof.inquiry import Answer, Inquiry
from sisyphus_agents.proof.run import ENOUGH_FAILURES, Run, select
from sisyphus_agents.proof.scenario import Again, Before
from sisyphus_agents.protocol.proof import Remark

_MOST_LISTED = 50  # a broken test cannot be waived, so it needs no finding of its own


async def analyse(inquiry: Inquiry) -> list[Answer]:
    """Run what fails on the old code too, and return the tests that the change broke and those that are flaky."""
    failed = [check for check in inquiry.checks if inquiry.runs[check].failed]
    suites = [check for check in failed if inquiry.runs[check].check.by_test]
    others = await _set_aside_known_failures(inquiry, [check for check in failed if check not in suites])
    scenario = Before(inquiry.change)
    before = {}
    async with inquiry.linting_meanwhile(others, scenario):
        for check in suites:
            before[check] = await inquiry.run(check, scenario, select(inquiry.runs[check].report.of("failed")))
    for check in others:
        await _compare_failure(inquiry, check)

    answers: list[Answer] = []
    for check in suites:  # nothing runs beside a second try, which load could disturb
        answers += await _sort_failures(inquiry, check, before[check])
    for check in inquiry.checks:
        for test in inquiry.runs[check].report.of("passed"):
            if test.was_retried:
                answers.append(Remark(*inquiry.place_of(test), f"{test.name} passed only when its runner tried again"))
    return answers


async def _set_aside_known_failures(inquiry: Inquiry, failed: list[CheckSpec]) -> list[CheckSpec]:
    """Return those that must be run on the old code. A configured check counts however it ended there."""
    unknown = []
    for check in failed:
        if check.configured:
            continue
        if await known_results.failed_in_the_same_way(inquiry, check):
            inquiry.failing_as_before.append(check)
        else:
            unknown.append(check)
    return unknown


async def _compare_failure(inquiry: Inquiry, check: CheckSpec) -> None:
    scenario = Before(inquiry.change)
    before = await inquiry.run(check, scenario) if scenario.overlay else None
    if before and inquiry.runs[check].fails_as(before, check):
        inquiry.failing_as_before.append(check)


async def _sort_failures(inquiry: Inquiry, check: CheckSpec, before: Run | None) -> list[Answer]:
    """Note each failing test as still failing, flaky or broken, and return findings for the last two."""
    failing = inquiry.runs[check].report.of("failed")
    new_failures = []
    for test in failing:
        if _state_in(before, test) == "failed":
            inquiry.note(check, test, "still-failing", test.output)
        else:
            new_failures.append(test)
    again = await _try_again(inquiry, check, new_failures) if new_failures else None

    flaky: list[Answer] = []
    broken: list[Answer] = []
    for test in new_failures:
        if _state_in(again, test) == "passed":
            inquiry.note(check, test, "flaky", test.output)
            text = f"{test.name} failed, and passed when it was run again"
            flaky.append(finding("flaky", inquiry.place_of(test), text, about=test.name))
            continue
        inquiry.note(check, test, "broken", test.output)
        if len(broken) < _MOST_LISTED:
            fails = "fails" if test.title else "does not load"
            how = f"passed before and {fails} now" if _state_in(before, test) == "passed" else fails
            broken.append(finding("broken", inquiry.place_of(test), f"{test.name} {how}", about=test.name))
    return broken + flaky


def _state_in(run: Run | None, test: TestResult) -> str:
    """Return a test's state in another run, or nothing if it was not in it."""
    same = run.report.same_test(test) if run else None
    return same.state if same else ""


async def _try_again(inquiry: Inquiry, check: CheckSpec, failures: list[TestResult]) -> Run | None:
    """Run a few of the failures a second time, and all of them unless each of those few fails again."""
    few = failures[:ENOUGH_FAILURES]
    again = await inquiry.run(check, Again(), select(few))
    if again is None or len(few) == len(failures) or all(again.failure_of(test) for test in few):
        return again
    return await inquiry.run(check, Again(), select(failures))
