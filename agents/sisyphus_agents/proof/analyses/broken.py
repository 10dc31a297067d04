"""Is each failure the change's doing, an old one, or a flaky one?"""

from sisyphus_agents.checks.spec import CheckSpec
from sisyphus_agents.proof.findings import finding
from sisyphus_agents.proof.inquiry import Answer, Inquiry
from sisyphus_agents.proof.run import select
from sisyphus_agents.proof.scenario import Again, Before
from sisyphus_agents.protocol.proof import Remark

_MOST_LISTED = 50  # a broken test cannot be waived, so it needs no finding of its own


async def analyse(inquiry: Inquiry) -> list[Answer]:
    answers: list[Answer] = []
    for check in inquiry.checks:
        run = inquiry.runs[check]
        if run.failed and run.check.by_test:
            answers += await _sort_failures(inquiry, check)
        elif run.failed and not check.configured:
            await _compare_failure(inquiry, check)
        for test in run.report.of("passed"):
            if test.was_retried:
                answers.append(Remark(*inquiry.place_of(test), f"{test.name} passed only when its runner tried again"))
    return answers


async def _compare_failure(inquiry: Inquiry, check: CheckSpec) -> None:
    scenario = Before(inquiry.change)
    before = await inquiry.run(check, scenario) if scenario.overlay else None
    if before and before.failed and before.check.signature == inquiry.runs[check].check.signature:
        inquiry.failing_as_before.append(check)


async def _sort_failures(inquiry: Inquiry, check: CheckSpec) -> list[Answer]:
    failing = inquiry.runs[check].report.of("failed")
    before = await inquiry.run(check, Before(inquiry.change), select(failing))
    earlier = {test.name: before.report.same_test(test) if before else None for test in failing}
    new = []
    for test in failing:
        was = earlier[test.name]
        if was and was.state == "failed":
            inquiry.note(check, test, "still-failing", test.output)
        else:
            new.append(test)
    again = await inquiry.run(check, Again(), select(new)) if new else None

    flaky: list[Answer] = []
    broken: list[Answer] = []
    for test in new:
        second = again.report.same_test(test) if again else None
        if second and second.state == "passed":
            inquiry.note(check, test, "flaky", test.output)
            text = f"{test.name} failed, and passed when it was run again"
            flaky.append(finding("flaky", inquiry.place_of(test), text, about=test.name))
            continue
        inquiry.note(check, test, "broken", test.output)
        if len(broken) < _MOST_LISTED:
            was = earlier[test.name]
            fails = "fails" if test.title else "does not load"
            how = f"passed before and {fails} now" if was and was.state == "passed" else fails
            broken.append(finding("broken", inquiry.place_of(test), f"{test.name} {how}", about=test.name))
    return broken + flaky
