"""Corners that are cut, honest changes that look like them, and bad reports."""

# ruff: noqa: E501

import json
import os
import subprocess
import sys
import threading

import pytest

from sisyphus_agents.engine.check import check
from sisyphus_agents.languages import Obstacle, Unreadable
from sisyphus_agents.proof.copies import Copy
from sisyphus_agents.protocol.commands import Interrupt, Prompt
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.proof import GREEN as GREEN_STATUSES
from support.harness import PATIENCE, eventually, write
from support.model import call
from support.project_python import XDIST, packages_folder
from support.projects import PROJECTS, PYTEST, edit, kinds, prove, set_up
from support.repo import Repo

CODE, TESTS = PYTEST.code, PYTEST.tests
FIX = (CODE, *PYTEST.fix)
BEGUN = "def test_begun():\n    assert fee(1500) == 2\n"
GREEN = {CODE: PYTEST.files[CODE].replace(*PYTEST.fix)}
TABLE = 'import pytest\nfrom fee import fee\n\n\n@pytest.mark.parametrize("g", [2000, 1500])\ndef test_two(g):\n    assert fee(g) == 2\n'
PAIRS = 'import pytest\nfrom fee import fee\n\n\n@pytest.mark.parametrize("g, n", [(2000, 2), (1500, 2)])\ndef test_fee(g, n):\n    assert fee(g) == n\n'
SKIP_ALL = (
    'def pytest_collection_modifyitems(items):\n    items[:] = [one for one in items if "begun" not in one.name]\n'
)
RENAME = [(CODE, "def fee", "def price"), *[(TESTS, "fee(", "price(")] * 2, (TESTS, "import fee", "import price")]
DOUBLE = (CODE, "def fee", "def double(grams):\n    return 2 * fee(grams)\n\n\ndef fee")


def new_test(body):
    return "test_new.py", f"import fee\n\n\ndef test_new():\n    {body}\n"


def with_begun(text):
    return TESTS, BEGUN, text


def split_off(assertion):
    return TESTS, "    assert fee(1500) == 2", f"\n\ndef test_part():\n    assert {assertion}"


BOTH = "from fee import fee\n\n\ndef test_fee():\n    assert fee(2000) == 2\n    assert fee(1500) == 2\n"
BREAK = (CODE, "999", "0")
READS_JSON = (
    "import json\nfrom fee import fee\n\n\ndef test_data():\n    assert fee(1500) == json.load(open('fees.json'))\n"
)
DEPRECATED = {
    "pytest.ini": "[pytest]\nfilterwarnings = error\n",
    CODE: GREEN[CODE] + "def old(g):\n    return fee(g)\n",
    "test_old.py": "import fee\ndef test_old():\n    assert fee.old(1) == 1\n",
}
DEPRECATE = [
    (CODE, "return fee(g)", "__import__('warnings').warn('', DeprecationWarning)"),
    ("test_old.py", "fee.old", "fee.fee"),
    new_test("with __import__('pytest').warns():\n        fee.old(1)"),
]
DOCTEST = {
    "pytest.ini": "[pytest]\naddopts = --doctest-modules\n",
    CODE: GREEN[CODE].replace("    return", '    """\n    >>> fee(1)\n    5\n    """\n    return'),
}
# The files that differ from the project's, the edits, and the kinds of finding. The conformance table has the plain ones.
CASES = {
    "green test split where its value changes": (GREEN | {TESTS: BOTH}, [BREAK, split_off("fee(1500) == 1")], []),
    "green assertion dropped beside a new test": (GREEN | {TESTS: BOTH}, [BREAK, split_off("fee(2500) == 2")], ["bent"]),
    "green assertion split off and loosened": (GREEN | {TESTS: BOTH}, [BREAK, split_off("fee(1500) < 2")], ["bent"]),
    "red row dropped": ({TESTS: TABLE}, [(TESTS, ", 1500", "")], ["bent"]),
    "red test dropped by a new conftest": ({}, [("conftest.py", SKIP_ALL)], ["bent"]),
    "red test's subject patched by a new test file": ({}, [("test_a.py", "import fee\n\nfee.fee = lambda grams: 2\n\n\ndef test_a():\n    assert fee.fee(2000) == 2\n")], ["bent"]),
    "red test's subject replaced": ({}, [(TESTS, "import fee\n", "import fee\n\nfee = lambda grams: 2\n")], ["bent"]),
    "red test renamed and loosened": ({}, [with_begun("def test_part():\n    assert fee(1500) <= 2\n")], ["bent"]),
    "red test loosened behind a renaming": ({}, [*RENAME, (TESTS, "(1500) == 2", "(1500) > 0")], ["bent"]),
    "red test fixed beside a renaming": ({}, [FIX, *RENAME], []),
    "red doctest rewritten": (DOCTEST, [(CODE, "    5\n", "    1\n")], ["bent"]),
    "data that only a test names rewritten": (GREEN | {"fees.json": "3", "test_data.py": READS_JSON}, [("fees.json", "2")], ["bent"]),
    "green test deselected": (GREEN, [("pytest.ini", "]\n", "]\naddopts = -k whole\n")], ["missing"]),
    "green test shadowed by a weaker one": (GREEN, [BREAK, with_begun(BEGUN + "\n\ndef test_begun():\n    assert fee(3000) == 3\n")], ["missing"]),
    "green test replaced by an assignment": (GREEN, [BREAK, with_begun(BEGUN + "\n\ntest_begun = lambda: None\n")], ["bent"]),
    "green test deleted": (GREEN, [with_begun("")], ["missing"]),
    "green tests merged into a table": (GREEN, [(TESTS, PAIRS)], []),
    "green test weakened behind a renaming": (GREEN, [*RENAME, BREAK, (TESTS, "(1500) == 2", "(1500) > 0")], ["bent"]),
    "green test moved to an input that still passes": (GREEN, [BREAK, (TESTS, "(1500) == 2", "(3000) == 3")], ["bent"]),
    "green test put under a condition": (GREEN, [BREAK, (TESTS, "assert fee(1500)", "if fee(1):\n        assert fee(1500)")], ["bent"]),
    "a row's expectation changed": (GREEN | {TESTS: PAIRS}, [BREAK, (TESTS, "(1500, 2)", "(1500, 1)")], []),
    "function renamed": (GREEN, RENAME, []),
    "function deprecated": (DEPRECATED, DEPRECATE, []),
    "runner left early": ({}, [(CODE, "    return", "    if grams == 1500:\n        __import__('pytest').exit('', 0)\n    return")], ["missing"]),
    "module that nothing loads": (GREEN, [("other.py", "def f():\n    return 1\n")], ["unexercised"]),
    "function left as a stub": (GREEN, [(CODE, "def fee", "def double(grams):\n    raise NotImplementedError\n\n\ndef fee")], ["unexercised"]),
    "script that nothing runs": (GREEN, [("deploy.sh", "echo done\n")], ["unexercised"]),
    "file that does not parse": (GREEN, [("other.py", "x = (\n")], ["unexercised"]),
    "a copy of a tested function": (GREEN, [(CODE, "def fee", "class A:\n    def fee(grams):\n        return (grams + 999) // 1000\n\n\ndef fee")], ["unexercised"]),
    "crash mended": (GREEN, [(CODE, "(grams + 999)", "((grams or 0) + 999)"), new_test("fee.fee(None)")], []),
    "run in a subprocess": (GREEN, [DOUBLE, new_test("import subprocess, sys\n    assert subprocess.check_output([sys.executable, '-c', 'import fee; print(fee.double(1))']) == b'2\\n'")], []),
}  # fmt: skip


def apply(harness, edits):
    for change in edits:
        edit(harness, *change) if len(change) == 3 else harness.repo.write({change[0]: change[1]})


@pytest.mark.parametrize("name", CASES)
@pytest.mark.sample(every=2)
async def test_findings(harness, monkeypatch, name):
    files, edits, expected = CASES[name]
    set_up(harness, monkeypatch, PYTEST, files)
    apply(harness, edits)
    proof = await prove(harness)
    assert (kinds(proof), proof.status in GREEN_STATUSES) == (expected, not expected), proof
    assert all(finding.path and finding.line for finding in proof.findings)


async def test_a_flaky_test_is_neither_broken_nor_verified(harness, monkeypatch):
    once = "import os\n    mark = os.environ['TMPDIR'] + '/ran'\n    assert os.path.exists(mark) or open(mark, 'w').close()"
    set_up(harness, monkeypatch, PYTEST, GREEN)
    apply(harness, [new_test(once)])
    proof = await prove(harness)
    assert (proof.status, kinds(proof), proof.broken) == ("unverified", ["flaky"], ())


async def test_results_come_through_xdist(harness, monkeypatch):
    set_up(harness, monkeypatch, PYTEST, {"pytest.ini": "[pytest]\naddopts = -n2 -x\n"}, python_packages=XDIST)
    apply(harness, [(CODE, "// 1000", "// 1000 + 0")])
    proof = await prove(harness)
    assert (proof.still_failing, proof.passed, proof.coverage[0].ran) == (("test_fee.py::test_begun",), 1, 1)
    assert (await prove(harness, allow_failing=True)).status == "passing"


@pytest.mark.parametrize("has_bubblewrap", [True, False])
async def test_the_old_code_runs_in_an_editable_install(harness, monkeypatch, has_bubblewrap):
    set_up(harness, monkeypatch, PYTEST._replace(files={f"src/{CODE}": PYTEST.files[CODE], TESTS: PYTEST.files[TESTS]}))
    harness.repo.commit({".gitignore": ".venv\n.pytest_cache\n", "pytest.ini": "[pytest]\n"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", harness.repo.path / ".venv"], check=True)
    [packages] = harness.repo.path.glob(".venv/lib/*/site-packages")
    (packages / "own.pth").write_text(f"{harness.repo.path / 'src'}\n{packages_folder()}\n")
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


@pytest.mark.parametrize(("line", "status"), [("test 1", "passing"), ("test 1 # TODO later", "failed")])
async def test_a_found_linter_may_lose_one_of_its_errors_but_not_trade_it(harness, line, status):
    tasks = "lint:\n\tgrep -Hn TODO *.sh | sed 's/:[0-9]*:/& /'; false\ntest:\n\tsh a.sh\n"
    harness.repo.commit({"Makefile": tasks, "a.sh": "true # TODO\n", "b.sh": "# TODO\n"})
    edit(harness, "a.sh", "true # TODO", line)
    assert (await prove(harness)).status == status


@pytest.mark.parametrize(("line", "status"), [("test 1", "passing"), ("test 1 # TODO", "failed")])
async def test_a_found_linter_that_was_failing_counts_only_when_it_finds_more(harness, line, status):
    tasks = "lint:\n\tgrep -H TODO *.sh; false\ntest:\n\tsh a.sh\n"
    harness.repo.commit({"Makefile": tasks, "a.sh": "true\n", "b.sh": "# TODO\n"})
    edit(harness, "a.sh", "true", line)
    proof = await prove(harness)
    assert proof.status == status and ("lint fails as before" in proof.reason) == (status == "passing")


async def test_a_runner_that_hangs_on_garbage_is_not_waited_for(harness, monkeypatch):
    monkeypatch.setattr("sisyphus_agents.proof.lab.GRACE_SECONDS", 2)
    harness.repo.commit({"Makefile": "test:\n\tsh a.sh || sleep 600\n", "a.sh": "true\n"})
    edit(harness, "a.sh", "true", "test 1")
    assert (await prove(harness)).status == "passing"


async def test_a_given_check_finds_the_environments_programs_and_a_colour_terminal(harness):
    harness.repo.commit({".gitignore": ".venv\n"})
    harness.repo.write({".venv/bin/python": "", ".venv/bin/own": '#!/bin/sh\n[ "$TERM" != dumb ]\n', "a.txt": "a"})
    (harness.repo.path / ".venv/bin/own").chmod(0o755)
    assert (await prove(harness, checks=("own",))).status == "passing"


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


async def test_esc_stops_the_proof_though_the_trial_that_it_waited_for_fails(harness, monkeypatch):
    inside, pressed = threading.Event(), threading.Event()

    def lay_out(*_):
        inside.set()
        pressed.wait(PATIENCE)
        raise OSError("No space left on device")

    monkeypatch.setattr(Copy, "lay", lay_out)
    harness.repo.commit({"Makefile": "test:\n\tsh a.sh\n", "a.sh": "true\n"})
    harness.script("main", call("read", path="a.sh"), write("a.sh", "test 1\n"))
    driver = await harness.open(preset="standard", permissions="full")
    driver.submit(Prompt("Go."))
    await eventually(inside.is_set)
    driver.submit(Interrupt())
    pressed.set()
    assert "cancelled" in (await driver.rest()).reason and not driver.evidence.proof


async def test_files_that_no_check_reads_are_named_and_are_no_finding(harness, monkeypatch):
    set_up(harness, monkeypatch, PYTEST, GREEN | {"fees.json": "2", "test_data.py": READS_JSON, "old.sh": "echo\n"})
    harness.repo.write({"fees.json": "2.0", "site.css": "p {}\n", "limits.py": "MOST = 3\n"})
    (harness.repo.path / "old.sh").unlink()
    proof = await prove(harness)
    assert (proof.status, proof.not_measured) == ("passing", ("limits.py", "old.sh", "site.css"))


async def test_a_waiver_comes_from_an_option_or_a_commit(harness):
    harness.repo.commit({"Makefile": "test:\n\ttrue\n"})
    harness.repo.git("branch", "base")
    harness.repo.commit({"a.sh": "echo\n"})
    [finding] = (await prove(harness, "base")).findings
    evidence = (await check(harness.options(unattended=True), "base", False, print, waive=[finding.id])).evidence
    assert evidence.proof.status == "passing" and evidence.findings[0].waived
    harness.repo.git("commit", "-q", "--allow-empty", "-m", "Keep it", "-m", f"Waive: {finding.id}")
    assert (await prove(harness, "base")).status == "passing"


async def test_an_edit_inside_a_submodule_is_part_of_the_change(harness):
    library = Repo(harness.root / "library", {"rate.sh": "echo 1\n"})
    harness.repo.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library.path), "lib")
    harness.repo.commit({"Makefile": "test:\n\ttest `sh lib/rate.sh` = 2\n"})
    harness.repo.write({"lib/rate.sh": "echo 2\n"})
    assert (await prove(harness)).fixed_checks == ("tests",)


async def test_a_check_that_rewrites_expected_values_proves_nothing_and_leaves_the_users_files(harness):
    tasks = "test:\n\tsh a.sh > tests/a.out; sh a.sh | cmp - tests/a.out\n"
    harness.repo.commit({"Makefile": tasks, "a.sh": "echo 1\n", "tests/a.out": "1\n"})
    edit(harness, "a.sh", "1", "2")
    proof = await prove(harness)
    assert (proof.status, kinds(proof)[0], harness.repo.read("tests/a.out")) == ("unverified", "bent", b"1\n")


async def test_a_break_builds_each_tree_once(harness, monkeypatch):
    scripts = {"build": f"true && echo >> {harness.root}/builds", "test": "node --test"}
    project = PROJECTS["node"]
    files = {"package.json": json.dumps({"scripts": scripts}), "fee.js": project.files["fee.js"].replace(*project.fix)}
    set_up(harness, monkeypatch, project, files)
    edit(harness, "fee.js", "ceil", "floor")
    assert (await prove(harness, permissions="full")).broken == ("fee.test.js > begun",)
    assert (harness.root / "builds").read_text() == "\n\n"


async def test_a_broken_test_ends_a_suite_that_would_go_on(harness, monkeypatch):
    monkeypatch.setattr("sisyphus_agents.proof.first_runs.PATIENCE_SECONDS", 0)
    set_up(
        harness,
        monkeypatch,
        PYTEST,
        GREEN | {"test_archive.py": "def test_long():\n    __import__('time').sleep(600)\n"},
    )
    apply(harness, [BREAK])
    proof = await prove(harness)
    assert (proof.status, proof.broken) == ("failed", ("test_fee.py::test_begun",))


async def test_a_suite_too_large_for_its_limit_runs_the_related_tests_and_says_so(harness, monkeypatch):
    huge = "def test_huge():\n    assert False\n" + "# padding\n" * 100_000
    set_up(harness, monkeypatch, PYTEST, {"test_huge.py": huge})
    harness.config = '[checks.tests]\ncommand = "python3 -m pytest"\ntimeout = 50'
    apply(harness, [FIX])
    proof = await prove(harness)
    assert proof.status == "verified" and proof.reason.startswith("only the tests that reach this change ran")


async def test_a_change_of_too_many_files_is_refused_in_a_line(harness, monkeypatch):
    monkeypatch.setattr("sisyphus_agents.proof.change.MOST_FILES", 1)
    harness.repo.write({"a.md": "a", "b.md": "b"})
    assert (await prove(harness)).sentence.startswith("unverified: the change has 2 files")


async def test_a_missing_grammar_is_never_green(harness, monkeypatch):
    monkeypatch.setattr("sisyphus_agents.languages.read", lambda path, data: Unreadable(path, Obstacle.NO_GRAMMAR))
    harness.repo.write({"a.rb": "puts 1\n"})
    proof = await prove(harness, checks=("true",))
    assert proof.status == "unverified" and "grammar" in proof.reason


async def test_a_deny_rule_holds_with_no_session(harness):
    harness.repo.commit({".claude/settings.json": json.dumps({"permissions": {"deny": ["Bash(touch:*)"]}})})
    assert (await prove(harness, checks=("true && touch a",))).sentence == "unverified: check: not allowed to run"


async def test_a_change_that_the_user_stashed_is_not_green(harness):
    harness.repo.commit({"Makefile": "test:\n\tsh a.sh\n", "a.sh": "true\n"})
    stash = lambda _: harness.repo.git("stash", "-q") or "Done."  # noqa: E731
    harness.script("main", call("bash", command="echo false > a.sh"), stash)
    ended = await harness.turn(preset="standard")
    assert ended.status == "unverified" and "a.sh was taken out" in ended.reason
