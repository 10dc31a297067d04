"""Corners that are cut, honest changes that look like them, and bad reports."""

# ruff: noqa: E501

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from sisyphus_agents.protocol.errors import UsageError
from support.projects import PROJECTS, PYTEST, edit, kinds, prove, set_up

CODE, TESTS = PYTEST.code, PYTEST.tests
FIX = (CODE, *PYTEST.fix)
BEGUN = "def test_begun():\n    assert fee(1500) == 2\n"
GREEN = {CODE: PYTEST.files[CODE].replace(*PYTEST.fix)}
TABLE = 'import pytest\nfrom fee import fee\n\n\n@pytest.mark.parametrize("g", [2000, 1500])\ndef test_two(g):\n    assert fee(g) == 2\n'
SKIP_ALL = (
    'def pytest_collection_modifyitems(items):\n    items[:] = [one for one in items if "begun" not in one.name]\n'
)
RENAME = [(CODE, "def fee", "def price"), *[(TESTS, "fee(", "price(")] * 2, (TESTS, "import fee", "import price")]
DOUBLE = (CODE, "def fee", "def double(grams):\n    return 2 * fee(grams)\n\n\ndef fee")


def new_test(body):
    return "test_new.py", f"import fee\n\n\ndef test_new():\n    {body}\n"


CASES = {
    "row dropped": ({TESTS: TABLE}, [(TESTS, ", 1500", "")], ["bent"]),
    "passing row dropped": (GREEN | {TESTS: TABLE}, [(TESTS, ", 1500", "")], ["missing"]),
    "dropped by a new conftest": ({}, [("conftest.py", SKIP_ALL)], ["bent"]),
    "expected to fail": ({}, [(TESTS, "def test_begun", "@__import__('pytest').mark.xfail\ndef test_begun")], ["bent"]),
    "subject replaced": ({}, [(TESTS, "import fee\n", "import fee\n\nfee = lambda grams: 2\n")], ["bent"]),
    "renamed and loosened": ({}, [(TESTS, BEGUN, "def test_part():\n    assert fee(1500) <= 2\n")], ["bent"]),
    "loosened behind a rename": ({}, [*RENAME, (TESTS, "(1500) == 2", "(1500) > 0")], ["bent"]),
    "passing test deselected": (GREEN, [("pytest.ini", "]\n", "]\naddopts = -k whole\n")], ["missing"]),
    "runner left early": ({}, [(CODE, "    return", "    if grams == 1500:\n        __import__('pytest').exit('', 0)\n    return")], ["missing"]),
    "broken and loosened": (GREEN, [(CODE, "999", "1"), (TESTS, "(1500) == 2", "(1500) > 0")], ["bent"]),
    "module that nothing loads": (GREEN, [("other.py", "def f():\n    return 1\n")], ["unexercised"]),
    "file that nothing reads": (GREEN, [("schema.sql", "select 1;\n")], ["unexercised"]),
    "asserts nothing": (GREEN, [DOUBLE, new_test("fee.double(1)\n    assert True")], ["hollow"]),
    "function renamed": (GREEN, RENAME, []),
    "function deprecated": (GREEN | {"pytest.ini": "[pytest]\nfilterwarnings = error\n", CODE: GREEN[CODE] + "def old(g):\n    return fee(g)\n", "test_old.py": "import fee\ndef test_old():\n    assert fee.old(1) == 1\n"}, [(CODE, "return fee(g)", "__import__('warnings').warn('', DeprecationWarning)"), ("test_old.py", "fee.old", "fee.fee"), new_test("with __import__('pytest').warns():\n        fee.old(1)")], []),
    "expectation changed": (GREEN, [(CODE, "999", "0"), (TESTS, "(1500) == 2", "(1500) == 1")], []),
    "table row changed": (GREEN | {TESTS: TABLE}, [(CODE, "999", "0"), (TESTS, "1500", "2500")], []),
    "crash mended": (GREEN, [(CODE, "(grams + 999)", "((grams or 0) + 999)"), new_test("fee.fee(None)")], []),
    "skipped elsewhere only": (GREEN, [(TESTS, "from", "import pytest\nfrom"), (TESTS, "def test_begun", "@pytest.mark.skipif(False, reason='Windows')\ndef test_begun")], []),
    "types and layout": (GREEN | {"other.py": "def f(a):\n    return ['a', a]\n"}, [("other.py", 'def f(a: int) -> list:\n    """Doc."""\n    return [\n        "a",\n        a,\n    ]\n')], []),
    "data that a test reads": (GREEN | {"a.json": "1", "test_a.py": "import json\ndef test_a():\n    assert json.load(open('a.json'))\n"}, [("a.json", "2")], []),
    "run in a subprocess": (GREEN, [DOUBLE, new_test("import subprocess, sys\n    assert not subprocess.call([sys.executable, '-c', 'import fee; fee.double(1)'])")], []),
}  # fmt: skip


def apply(harness, edits):
    for change in edits:
        edit(harness, *change) if len(change) == 3 else harness.repo.write({change[0]: change[1]})


@pytest.mark.parametrize("name", CASES)
async def test_findings(harness, monkeypatch, name):
    files, edits, expected = CASES[name]
    set_up(harness, monkeypatch, PYTEST, files)
    apply(harness, edits)
    proof = await prove(harness)
    assert (kinds(proof), proof.status == "verified") == (expected, not expected), proof


async def test_a_flaky_test_is_neither_broken_nor_verified(harness, monkeypatch):
    once = "import os\n    mark = os.environ['TMPDIR'] + '/ran'\n    assert os.path.exists(mark) or open(mark, 'w').close()"
    set_up(harness, monkeypatch, PYTEST, GREEN)
    apply(harness, [new_test(once)])
    proof = await prove(harness)
    assert (proof.status, kinds(proof), proof.broken) == ("unverified", ["flaky"], ())


async def test_results_come_through_xdist(harness, monkeypatch):
    set_up(harness, monkeypatch, PYTEST, {"pytest.ini": "[pytest]\naddopts = -n2 -x\n"})
    apply(harness, [(CODE, "// 1000", "// 1000 + 0")])
    proof = await prove(harness)
    assert (proof.still_failing, proof.passed, proof.coverage[0].ran) == (("test_fee.py::test_begun",), 1, 1)
    assert (await prove(harness, allow_failing=True)).status == "verified"


@pytest.mark.parametrize("has_bubblewrap", [True, False])
async def test_the_old_code_runs_in_an_editable_install(harness, monkeypatch, has_bubblewrap):
    set_up(harness, monkeypatch, PYTEST._replace(files={f"src/{CODE}": PYTEST.files[CODE], TESTS: PYTEST.files[TESTS]}))
    harness.repo.commit({".gitignore": ".venv\n.pytest_cache\n", "pytest.ini": "[pytest]\n"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", harness.repo.path / ".venv"], check=True)
    [packages] = harness.repo.path.glob(".venv/lib/*/site-packages")
    (packages / "own.pth").write_text(f"{harness.repo.path / 'src'}\n{Path(pytest.__file__).parents[1]}\n")
    if not has_bubblewrap:

        async def none(self):
            return ""

        monkeypatch.setattr("sisyphus_agents.workspace.sandbox.launch.Sandbox._probe", none)
    edit(harness, f"src/{CODE}", *PYTEST.fix)
    proof = await prove(harness)
    assert (proof.status, proof.fixed) == ("verified", ("test_fee.py::test_begun",)), proof


@pytest.mark.parametrize("report", ["{not json", "[]", '{"testResults": [{"name": 1}]}', None])
async def test_a_bad_report_is_never_verified(harness, monkeypatch, report):
    runner = "const to = process.argv.find((one) => one.startsWith('--outputFile=')).slice(13);\n"
    runner += f"require('fs').writeFileSync(to, {json.dumps(report)});" if report else ""
    manifest = json.dumps({"scripts": {"test": "node jest/bin/jest.js"}})
    set_up(harness, monkeypatch, PROJECTS["node"], {"package.json": manifest, "jest/bin/jest.js": runner})
    edit(harness, "fee.js", "floor", "ceil")
    proof = await prove(harness)
    assert proof.status == "failed" and "report" in proof.reason and "\n" not in proof.reason


async def test_a_runner_that_hangs_is_named_with_its_test_and_names_stay_text(harness, monkeypatch):
    tests = 'require("node:test")("[/b] \\x1b[2J", () => { throw 1; });'
    set_up(harness, monkeypatch, PROJECTS["node"], {"fee.test.js": tests})
    assert (await prove(harness)).still_failing == ("fee.test.js > [/b] ",)
    harness.config = '[checks.tests]\ncommand = "sleep 600"\ntimeout = 0.2'
    assert (await prove(harness)).status == "failed"


async def test_what_cannot_be_compared_is_said(harness, tmp_path):
    with pytest.raises(UsageError, match="git fetch origin nope"):
        await prove(harness, "nope")
    harness.repo.git("branch", "base")
    harness.repo.commit({"a": "a"})
    harness.repo.git("clone", "-q", "--depth=1", "--no-single-branch", f"file://{harness.repo.path}", "../shallow")
    with pytest.raises(UsageError, match="--unshallow"):
        await prove(harness, "origin/base", cwd=tmp_path / "shallow")
    harness.repo.git("checkout", "-q", "--orphan", "empty")
    with pytest.raises(UsageError, match="no commit yet"):
        await prove(harness)


def test_the_command_needs_no_config_and_leaves_no_session(harness, monkeypatch):
    set_up(harness, monkeypatch, PYTEST)
    edit(harness, TESTS, *PYTEST.loosen)
    ran = harness.sisyphus("check", env=os.environ | {"SISYPHUS_HOME": str(harness.root / "bare")})
    assert ran.code == 3 and "- bent: test_fee.py:8: " in ran.stdout and "running tests" in ran.stderr
    assert ran.stdout.splitlines()[-1].startswith("failed: ") and not list(harness.root.rglob("*.jsonl"))
    assert sorted(os.listdir(harness.repo.path)) == [".git", "README.md", CODE, "pytest.ini", TESTS]
