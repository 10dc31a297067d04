import subprocess
import sys

import pytest

from sisyphus_agents.evidence.results import summarise

CARGO = "test result: ok. {} passed; 0 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.00s\n"


@pytest.mark.parametrize(
    ("output", "code", "text"),
    [
        ("\x1b[32m==== 41 passed, 2 warnings in 61.20s (0:01:01) ====\x1b[0m\r\n", 0, "41 passed"),
        ("1 failed, 2 passed, 1 skipped in 0.1s", 1, "1 failed, 2 passed, 1 skipped"),
        ("1 error in 0.1s", 2, "1 error"),
        ("..s    [100%]", 0, "2 passed, 1 skipped"),
        ("3 passed in 0.1s\nFound 2 errors in 1 file", 2, "2 errors"),
        ("Ran 5 tests in 0.1s\n\nFAILED (failures=1, skipped=1)", 1, "1 failed, 3 passed, 1 skipped"),
        ("Test Suites: 1 passed, 1 total\nTests:       1 failed, 3 passed, 4 total", 1, "1 failed, 3 passed"),
        ("Test Suites: 1 failed, 1 total\nTests:       0 total", 1, "exit code 1"),
        (" Test Files  1 passed (1)\n      Tests  7 passed (7)", 0, "7 passed"),
        ("  3 passing (4ms)", 0, "3 passed"),
        (CARGO.format(3) + CARGO.format(0), 0, "3 passed"),
        ("?   \tm/a\t[no test files]\nok  \tm/b\t0.1s", 0, ""),
        ("?   \tm/a\t[no test files]\nFAIL\tm/b [build failed]", 1, "exit code 1"),
        ("a.ts(1,2): error TS2322: no", 2, "1 error"),
        ("E   ModuleNotFoundError: No module named 'calc'\n1 error in 0.1s", 2, "1 error"),
        ("sh: 1: ./built: not found", 127, "exit code 127"),
        ("", 0, ""),
    ],
)
def test_what_ran_is_counted(output, code, text):
    summary = summarise("check", output, code)
    assert (summary.text, summary.no_tests, summary.could_not_run) == (text, False, False)


@pytest.mark.parametrize(
    ("output", "code"),
    [
        ("no tests ran in 0.01s", 5),
        ("no tests ran in 0.01s\nmake: *** [Makefile:2: test] Error 5", 2),
        ("2 skipped in 0.01s", 0),
        ("3 deselected in 0.01s", 5),
        ("Ran 0 tests in 0.000s\n\nOK", 0),
        ("Ran 2 tests in 0.000s\n\nOK (skipped=2)", 0),
        ("No tests found, exiting with code 1", 1),
        ("No test files found, exiting with code 0", 0),
        ("# tests 0\n# pass 0\n# fail 0", 0),
        ("?   \tm/a\t[no test files]\nok  \tm/b\t0.1s [no tests to run]", 0),
        (CARGO.format(0) * 2, 0),
    ],
)
def test_a_runner_that_ran_nothing_is_seen(output, code):
    assert summarise("check", output, code).no_tests


@pytest.mark.parametrize(
    ("output", "code", "name"),
    [
        ("/usr/bin/python3: No module named pytest", 1, "pytest"),
        ("bash: line 1: go: command not found", 127, "go"),
        ("> jest\n\nsh: 1: jest: not found", 127, "jest"),
        ("make: pytest: No such file or directory\nmake: *** [Makefile:2: test] Error 127", 2, "pytest"),
        ("error: no such command: `clippy`", 101, "clippy"),
    ],
)
def test_a_missing_runner_is_named(output, code, name):
    summary = summarise("check", output, code)
    assert summary.could_not_run and summary.text == f"{name} is not installed"


def test_the_signature_follows_the_failure_and_nothing_else(tmp_path):
    def signature(value, above=""):
        test = f"def test_a(tmp_path):\n    assert {value} == 0, (tmp_path, object())\n"
        (tmp_path / "test_a.py").write_text(above + test)
        command = [sys.executable, "-B", "-m", "pytest", "-q", f"--basetemp={tmp_path}/{len(above)}"]
        environment = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        return summarise("pytest", done.stdout, done.returncode).signature

    assert signature(1) == signature(1, "def test_new():\n    pass\n") != signature(2)
