import subprocess
import sys

import pytest

from sisyphus_agents.checks.results import summarise


@pytest.mark.parametrize(
    ("output", "code", "text"),
    [
        ("3 passed in 0.1s\nFound 2 errors in 1 file", 2, "2 errors"),
        ("a.ts(1,2): error TS2322: no", 2, "1 error"),
        ("sh: 1: ./built: not found", 127, "exit code 127"),
        ("", 0, ""),
    ],
)
def test_a_check_without_a_report_is_put_in_a_few_words(output, code, text):
    summary = summarise("check", output, code)
    assert (summary.text, summary.could_not_run) == (text, False)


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


def test_a_new_version_of_the_project_is_not_a_new_failure():
    old, new = (f"> shop@{version} lint\nNo such script" for version in ("1.9.0", "2.0.0-rc.1"))
    assert summarise("npm run lint", old, 1).signature == summarise("npm run lint", new, 1).signature
