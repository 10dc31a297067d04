"""What our scripts do in the project's Python, whatever its settings."""

import pytest

from support.probing import states

PYTEST = "python -B -m pytest -q"
TWO = {"test_a.py": "def test_good():\n    pass\n\n\ndef test_bad():\n    assert 0\n"}


@pytest.mark.parametrize(
    "command",
    [
        "python -B -m pytest --disable-plugin-autoload -p no:cacheprovider -p no:terminal",
        f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {PYTEST} -p xdist -n 1",
    ],
    ids=["option", "variable"],
)
def test_a_pytest_that_loads_only_named_plugins_reports_by_test(probed, command):
    report = probed.run(command, TWO)
    assert states(report) == {"test_good": "passed", "test_bad": "failed"}
    assert (report.runners, report.problem) == (1, "")


def test_each_process_runs_the_source_as_it_is_then(probed):
    script = """
import pathlib, subprocess, sys
for value in "121":
    pathlib.Path("rate.py").write_text(f"RATE = {value}")
    subprocess.run([sys.executable, "-B", "-c", f"import rate; assert rate.RATE == {value}"], check=True)
"""
    test = f"def test_it():\n    exec({script!r})\n"
    report = probed.run(f"{PYTEST} --disable-plugin-autoload", {"test_a.py": test})
    assert states(report) == {"test_it": "passed"}
