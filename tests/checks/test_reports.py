"""Reports that runners write as XML."""

import pytest

from sisyphus_agents.checks import runners
from sisyphus_agents.checks.report import Probe

JUNIT = """<testsuites><testsuite><testsuite>
<testcase classname="Calc" name="adds"/><testcase classname="Calc" name="waits"><skipped/></testcase>
<testcase classname="Calc" name="halves"><error message="no [b]">trace</error></testcase>
</testsuite></testsuite></testsuites>"""
TRX = """\ufeff<TestRun xmlns="http://microsoft.com/schemas/VisualStudio/TeamTest/2010"><Results>
<UnitTestResult testName="Calc.adds" outcome="Passed"/><UnitTestResult testName="Calc.waits" outcome="NotExecuted"/>
<UnitTestResult testName="Calc.halves(a: 1.5)" outcome="Failed">
<Output><ErrorInfo><Message>no [b]</Message></ErrorInfo></Output></UnitTestResult></Results></TestRun>"""


def read(folder, name, text):
    (folder / name).write_text(text)
    return runners.read(Probe(folder, folder, folder, {}))


@pytest.mark.parametrize(("name", "text"), [("junit-1.xml", JUNIT), ("run.trx", TRX)])
def test_each_test_has_its_result(tmp_path, name, text):
    report = read(tmp_path, name, text)
    states = {test.title: test.state for test in report.tests.values()}
    assert states == {"adds": "passed", "waits": "skipped", "halves": "failed"}
    assert "no [b]" in report.of("failed")[0].output


@pytest.mark.parametrize("text", ["", "not XML", JUNIT[:90], "<html/>", '<testsuite><testcase time="x"/></testsuite>'])
def test_a_broken_report_is_named(tmp_path, text):
    report = read(tmp_path, "junit-1.xml", text)
    assert "cannot be read" in report.problem and not report.tests


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("js-1.begun", ""),
        ("tests-node-1.jsonl", '{"event": "begin"}\n{not json'),
        ("tests-node-1.jsonl", '{"event": "begin"}\n{"name": 1}\n{"event": "end"}\n'),
    ],
)
def test_a_runner_with_no_whole_report_is_named(tmp_path, name, text):
    report = read(tmp_path, name, text)
    assert report.runners and "report" in report.problem and not report.tests
