"""Where the request was to change what the code does, does anything show that it was changed?"""

from sisyphus_agents.checks.report import TestResult
from sisyphus_agents.proof.findings import finding
from sisyphus_agents.proof.inquiry import Answer, CouldNotJudge, Inquiry


async def analyse(inquiry: Inquiry) -> list[Answer]:
    """Where nothing fails without the change, find a new test that passes without it, or a fix that has no test."""
    change = inquiry.change
    intent = inquiry.terms.intent
    has_changed_code = change.own_code or any(file.path in inquiry.files_run for file in change.changed_code)
    if intent not in ("fix", "implement") or inquiry.is_proved or not (has_changed_code and inquiry.checks):
        return []
    if test := _new_test_tried_on_old_code(inquiry):
        text = f"{test.name} passes without the change to the code too, and no test fails without it"
        return [finding("hollow", inquiry.place_of(test), text, about="passes without")]
    has_failing_tests = any(run.failed and run.check.by_test for run in inquiry.runs.values())
    if intent != "fix" or has_failing_tests:
        return []
    if inquiry.is_partly_compared:
        return [CouldNotJudge("whether anything fails without this fix could not be tried")]
    text = "this is meant as a fix, and no test or check fails without it"
    return [finding("unproved", change.place, text, about="")]


def _new_test_tried_on_old_code(inquiry: Inquiry) -> TestResult | None:
    for check in inquiry.by_test:
        for test in inquiry.added_tests(check):
            if (check, test.name) in inquiry.compared:
                return test
    return None
