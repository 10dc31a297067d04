"""Where the request was to change what the code does, does anything show that it was changed?"""

from sisyphus_agents.proof.findings import finding
from sisyphus_agents.proof.inquiry import Answer, CouldNotJudge, Inquiry


async def analyse(inquiry: Inquiry) -> list[Answer]:
    change, intent = inquiry.change, inquiry.terms.intent
    has_changed_code = change.own_code or any(file.path in inquiry.files_run for file in change.changed_code)
    if intent not in ("fix", "implement") or inquiry.is_proved or not (has_changed_code and inquiry.checks):
        return []
    for check in inquiry.by_test:
        for test in inquiry.added_tests(check):
            if (check, test.name) in inquiry.compared:
                text = f"{test.name} passes without the change to the code too, and no test fails without it"
                return [finding("hollow", inquiry.place_of(test), text, about="passes without")]
    if intent != "fix" or any(run.failed and run.check.by_test for run in inquiry.runs.values()):
        return []
    if inquiry.is_partly_compared:
        return [CouldNotJudge("whether anything fails without this fix could not be tried")]
    text = "this is meant as a fix, and no test or check fails without it"
    return [finding("unproved", change.place, text, about="")]
