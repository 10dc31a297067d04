"""pytest and unittest, as they really behave."""

import time

import pytest

from sisyphus_agents.checks.report import only
from sisyphus_agents.checks.runners import failures_so_far
from support.probing import states

PYTEST = "python -B -m pytest -q"
UNITTEST = "python -B -m unittest"
BOTH = pytest.mark.parametrize("command", [PYTEST, UNITTEST], ids=["pytest", "unittest"])


def case(**bodies):
    methods = "".join(f"    def test_{name}(self):\n        {body}\n" for name, body in bodies.items())
    return f"import os, time, unittest\nclass T(unittest.TestCase):\n{methods}"


THREE = {"test_a.py": case(a="pass"), "test_b.py": case(b="assert 0"), "test_c.py": case(c="pass")}
ODD = """
import pytest
def test_skips_a_row(subtests):
    for row in (1, 2):
        with subtests.test(row=row):
            if row == 2:
                pytest.skip()
def test_fails_a_row(subtests):
    with subtests.test():
        assert 0
@pytest.mark.xfail
def test_known():
    assert 0
def test_shaky():
    pass
"""
RERUNS = """
import copy, pytest
@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if item.name == "test_shaky" and call.when == "call":
        first_try = copy.copy(report)
        first_try.outcome = "rerun"
        item.ihook.pytest_runtest_logreport(report=first_try)
    return report
"""


def test_subtests_reruns_and_expected_failures(probed):
    report = probed.run(PYTEST, {"test_odd.py": ODD, "conftest.py": RERUNS})
    assert {test.title: (test.state, test.is_xfail, test.was_retried) for test in report.tests.values()} == {
        "test_skips_a_row": ("passed", False, False),
        "test_fails_a_row": ("failed", False, False),
        "test_known": ("skipped", True, False),
        "test_shaky": ("passed", False, True),
    }


def test_unittests_subtests_and_expected_failures(probed):
    source = case(row="with self.subTest(): self.skipTest('')", bad="with self.subTest(): 1 / 0", known="1 / 0", so="0")
    for name in ("known", "so"):
        source += f"unittest.expectedFailure(T.test_{name})\n"
    report = probed.run(UNITTEST, {"test_a.py": source})
    assert states(report) == {"test_row": "passed", "test_bad": "failed", "test_known": "skipped", "test_so": "failed"}
    assert report.of("skipped")[0].is_xfail


@pytest.mark.parametrize("options", ["--lf", "--sw", "--ff -x", "-n 1 --maxfail 1"])
def test_a_run_is_whole_whatever_an_earlier_one_found(probed, options):
    files = THREE | {
        "pytest.ini": f"[pytest]\naddopts = {options}\n",
        ".pytest_cache/v/cache/lastfailed": '{"test_b.py::T::test_b": true}',
    }
    report = probed.run(PYTEST, files)
    assert list(states(report).items()) == [("test_a", "passed"), ("test_b", "failed"), ("test_c", "passed")]


def test_switches_that_rewrite_snapshots_are_off(probed):
    files = {
        "conftest.py": "def pytest_addoption(parser):\n    parser.addoption('--update-goldens', action='store_true')\n",
        "test_a.py": "import os\ndef test_a(request):\n"
        "    assert not (request.config.option.update_goldens or os.environ.get('UPDATE_SNAPSHOTS'))\n",
    }
    report = probed.run(f"UPDATE_SNAPSHOTS=1 {PYTEST} --update-goldens", files)
    assert states(report) == {"test_a": "passed"} and report.proves_nothing is None


def test_a_case_with_a_random_id_is_known_again_and_an_edited_one_is_not(probed):
    source = """
import os, pytest
@pytest.mark.parametrize("name", [os.urandom(8).hex()])
def test_random(name): pass
@pytest.mark.parametrize("name", ["%s"])
def test_edited(name): pass
"""
    random, edited = probed.run(PYTEST, {"test_a.py": source % "old"}).tests.values()
    later = probed.run(PYTEST, {"test_a.py": source % "new"})
    assert later.result(random).name != random.name
    assert later.result(edited) is None


@BOTH
def test_given_files_run_first(probed, command):
    report = probed.run(command, THREE, first=["test_c.py", "test_b.py"])
    assert list(states(report)) == ["test_c", "test_b", "test_a"]


def test_a_selection_leaves_out_what_the_project_does(probed):
    files = {f"{folder}/test_{folder}.py": case(**{folder: "pass"}) for folder in ("unit", "live")}
    report = probed.run(f"{PYTEST} unit", files | {"unit/test_other.py": "1 / 0"}, selection=only(files))
    assert states(report) == {"test_unit": "passed"}


@BOTH
def test_a_test_that_hangs_fails_alone(probed, command):
    files = {"test_a.py": case(a="while True: pass", b="pass")}
    report = probed.run(command, files, test_seconds=1)
    assert states(report) == {"test_a": "failed", "test_b": "passed"}
    assert "stopped after 1 s" in report.of("failed")[0].output


@BOTH
def test_a_failure_shows_during_the_run_and_the_unfinished_test_after_it(probed, command):
    process = probed.start(command, {"test_a.py": case(a="assert 0", b="open('begun', 'w'); time.sleep(600)")})
    while process.poll() is None and not (probed.root / "begun").exists():
        time.sleep(0.02)
    failures = failures_so_far(probed.probe)
    report = probed.kill(process)
    assert [test.title for test in failures] == ["test_a"]
    assert report.unfinished.endswith("test_b") and "test_b" in report.problem


@pytest.mark.parametrize(
    ("command", "flaw"),
    [
        ("UPDATE_GOLDEN=1 true", "rewrites-snapshots"),
        ("true --update-snapshots", "rewrites-snapshots"),
        ("true --only-failures", "picks-tests"),
        ("UPDATE_GOLDEN=0 true -u", None),
    ],
)
def test_a_runner_that_cannot_be_put_right_proves_nothing(probed, command, flaw):
    assert probed.run(command).proves_nothing == flaw
