"""What earlier proofs saw of the old code, which therefore need not be run again.

Memory can only spare a run that would show no difference. It never proves a change, and never blames one.
"""

from sisyphus_agents.checks.report import TestResult
from sisyphus_agents.checks.spec import CheckSpec
from sisyphus_agents.proof.change import Change
from sisyphus_agents.proof.inquiry import Inquiry
from sisyphus_agents.proof.roles import Role
from sisyphus_agents.proof.scenario import Base, Before, NewTestsOnOldCode


async def failed_in_the_same_way(inquiry: Inquiry, check: CheckSpec) -> bool:
    """Say whether a check's present failure was seen without the change."""
    signature = inquiry.runs[check].check.signature
    before = Before(inquiry.change)
    if not (signature and before.overlay):
        return False
    outcomes = [await inquiry.lab.recall(check, scenario) for scenario in (before, Base(inquiry.change))]
    return any(outcome.signature == signature for outcome in outcomes)


async def passed_on_old_code(inquiry: Inquiry, check: CheckSpec) -> bool:
    """Say whether a check was seen to pass on the old code, with the tests and settings that it has now."""
    change = inquiry.change
    if inquiry.terms.intent == "fix":  # the bug may have come from outside since then
        return False
    if (await inquiry.lab.recall(check, NewTestsOnOldCode(change))).passed:
        return True
    # New tests that a linter passes now would add nothing to it on the old code, but they might to a type checker.
    has_other_tests = bool(change.tests.files) and (check.kind != "lint" or inquiry.may_run_tests(check))
    if has_other_tests or change.having(Role.SETTINGS):
        return False
    return (await inquiry.lab.recall(check, Base(change))).passed


async def not_seen_on_old_code(inquiry: Inquiry, check: CheckSpec, tests: list[TestResult]) -> list[TestResult]:
    """Leave out the tests that were seen to pass on the old code, in the form that they have now."""
    change = inquiry.change
    on_old_code = await inquiry.lab.recall(check, NewTestsOnOldCode(change))
    unseen = [test for test in tests if not on_old_code.has_passed(test)]
    if not unseen:
        return []
    before = await inquiry.lab.recall(check, Base(change))
    unchanged = set(_written_as_before(change, unseen))
    return [test for test in unseen if not (test in unchanged and before.has_passed(test))]


def _written_as_before(change: Change, tests: list[TestResult]) -> list[TestResult]:
    """Return the tests whose own text the change has left alone. A change to what they all rest on leaves none."""
    # An edited test may be inherited in another file, so it is known by its title alone.
    edited_titles = {pair.new.test.title for pair in change.tests.pairs if pair.new and pair.is_edited}
    selected = change.tests.new_selection.values()
    has_changed_helpers = any(titles is None or not titles <= edited_titles for titles in selected)
    if has_changed_helpers or change.tests.support or change.having(Role.SETTINGS, Role.BUILD):
        return []
    may_hold_doctests = {file.path for file in change.files if file.role is not Role.TEST}
    return [test for test in tests if test.title not in edited_titles and test.file not in may_hold_doctests]
