"""A test that hangs on the old code has failed there."""

from sisyphus_agents.checks.report import Report
from sisyphus_agents.checks.report import TestResult as Result
from sisyphus_agents.proof.analyses import fixed
from sisyphus_agents.proof.run import Run
from sisyphus_agents.protocol.records import Check


def test_the_tests_that_waited_behind_it_are_not_counted_as_fixed():
    first = Result("fee.TestFirst", "passed", title="TestFirst")
    second = Result("fee.TestSecond", "passed", title="TestSecond")
    report = Report(runners=1)
    report.note_unfinished(first.name)
    old = Run(Check("tests", "go test", "failed", obstacle="timeout"), report)
    assert list(fixed._failures_in(old, [first, second])) == [first]
