"""Runs that cannot change the verdict are left out."""

import json

import pytest

from sisyphus_agents.engine.check import check
from sisyphus_agents.proof import first_runs, memory
from sisyphus_agents.proof.copies import Copy
from sisyphus_agents.protocol.commands import Prompt
from sisyphus_agents.protocol.events import CheckProgress
from support.harness import write
from support.model import call
from support.projects import PROJECTS, PYTEST, edit, kinds, prove, set_up

CODE = PYTEST.code
GREEN = {CODE: PYTEST.files[CODE].replace(*PYTEST.fix)}
# It fails on its first run only.
ONCE = """
def test_{name}():
    mark = os.environ["TMPDIR"] + "/{name}"
    assert os.path.exists(mark) or open(mark, "w").close()
"""
ALWAYS = "\ndef test_{name}():\n    assert False\n"


@pytest.mark.parametrize(("first", "broken", "flaky"), [(ALWAYS, 7, 0), (ONCE, 5, 2)], ids=["real", "flaky"])
async def test_a_few_failures_are_tried_again_and_the_rest_if_one_is_flaky(harness, monkeypatch, first, broken, flaky):
    set_up(harness, monkeypatch, PYTEST, GREEN)
    tests = [first, *[ALWAYS] * 5, ONCE]
    text = "".join(test.format(name=number) for number, test in enumerate(tests))
    (harness.repo.path / "test_many.py").write_text("import os\n" + text)
    proof = await prove(harness)
    assert (proof.status, len(proof.broken)) == ("failed", broken)
    assert sum(finding.kind == "flaky" for finding in proof.findings) == flaky


async def prove_and_list_other_trees(harness):
    events = []
    evidence = await check(harness.options(unattended=True), None, False, events.append)
    return evidence.proof, {event.stage for event in events if isinstance(event, CheckProgress) and event.stage}


async def test_old_code_that_was_just_proved_is_not_run_again(harness, monkeypatch):
    set_up(harness, monkeypatch, PYTEST, GREEN | {".gitignore": "rates.local\n"})
    harness.repo.write({"rates.local": "1"})
    await prove(harness)
    edit(harness, CODE, "grams + 999", "999 + grams")
    proof, other_trees = await prove_and_list_other_trees(harness)
    assert (proof.status, proof.is_partly_compared, other_trees) == ("passing", False, set())

    harness.repo.write({"rates.local": "2"})
    assert (await prove_and_list_other_trees(harness))[1] == {"on the old code"}
    monkeypatch.setattr(memory, "KEPT_SECONDS", 0)
    assert (await prove_and_list_other_trees(harness))[1] == {"on the old code"}


async def test_a_test_that_passed_on_the_old_code_is_tried_there_again_once_its_helper_changes(harness, monkeypatch):
    tests = "from fee import fee\nfrom conftest import CASES\n\n\n"
    tests += "def test_all():\n    assert all(fee(grams) == 2 for grams in CASES)\n"
    set_up(harness, monkeypatch, PYTEST, {PYTEST.tests: tests, "conftest.py": "CASES = [2000]\n"})
    assert (await prove(harness)).status == "passing"
    edit(harness, CODE, *PYTEST.fix)
    edit(harness, "conftest.py", "[2000]", "[2000, 1500]")
    assert (await prove(harness)).fixed == ("test_fee.py::test_all",)


async def test_only_the_very_failure_that_was_seen_on_the_old_code_counts_as_old(harness, monkeypatch):
    set_up(harness, monkeypatch, PYTEST, GREEN | {"ruff.toml": "", "other.py": "import os\n"})
    await prove(harness)
    edit(harness, CODE, "grams + 999", "999 + grams")
    proof, other_trees = await prove_and_list_other_trees(harness)
    assert (proof.status, other_trees) == ("passing", set())
    edit(harness, CODE, "def fee", "import sys\n\n\ndef fee")
    assert (await prove(harness)).status == "failed"


async def test_a_scripts_linter_is_left_out_where_only_some_tests_are_wanted(harness, monkeypatch):
    mocha = PROJECTS["mocha"]
    manifest = json.dumps({"scripts": {"test": "node node_modules/eslint/bin/eslint.js && mocha fee.test.js"}})
    set_up(
        harness, monkeypatch, mocha, {"package.json": manifest, mocha.code: mocha.files[mocha.code].replace(*mocha.fix)}
    )
    # It would keep the tests from running on the old code.
    linter = 'process.exit(require("fs").readFileSync("fee.js", "utf8").includes("ceil") ? 1 : 0);'
    harness.repo.write({"node_modules/eslint/bin/eslint.js": linter})
    edit(harness, mocha.code, "ceil", "floor")
    (found,) = (await prove(harness)).findings
    assert found.text == "fee.test.js > begun passed before and fails now"


GO_ENDLESS = """package fee

import (
	"testing"
	"time"
)

func TestZ(t *testing.T) { time.Sleep(time.Hour) }
"""
RUST_ENDLESS = """
#[test]
fn z() {
    loop {
        std::thread::park();
    }
}
"""


@pytest.mark.parametrize(
    ("name", "path", "endless"),
    [("go", "z_test.go", GO_ENDLESS), ("cargo", "src/lib.rs", RUST_ENDLESS)],
    ids=["go", "cargo"],
)
async def test_a_broken_test_ends_a_suite_that_would_go_on(harness, monkeypatch, name, path, endless):
    project = PROJECTS[name]
    files = {project.code: project.files[project.code].replace(*project.fix)}
    files[path] = files.get(path, "") + endless
    set_up(harness, monkeypatch, project, files)
    monkeypatch.setattr(first_runs, "PATIENCE_SECONDS", 0)
    edit(harness, project.code, *reversed(project.fix))
    proof = await prove(harness)
    assert (proof.status, kinds(proof)) == ("failed", ["broken"])
    assert proof.broken[0].lower().endswith("begun")


async def test_a_suite_that_leaves_out_the_related_tests_is_run_whole(harness, monkeypatch):
    files = {
        "pytest.ini": "[pytest]\ntestpaths = quick\n",
        "quick/test_other.py": "def test_other():\n    assert 1\n",
        "test_huge.py": "# padding\n" * 400_000,
    }
    set_up(harness, monkeypatch, PYTEST, GREEN | files)
    edit(harness, CODE, "grams + 999", "999 + grams")
    proof = await prove(harness)
    assert (proof.passed, proof.related_only) == (1, False)


async def test_a_turn_does_not_run_the_code_that_the_turn_before_proved(harness, monkeypatch):
    set_up(harness, monkeypatch, PYTEST, GREEN)
    first = GREEN[CODE].replace("grams + 999", "999 + grams")
    second = GREEN[CODE].replace("grams + 999", "grams + 1000 - 1")
    harness.script("main", call("read", path=CODE), write(CODE, first), "Done.", write(CODE, second), "Done.")
    trees = []
    lay = Copy.lay
    monkeypatch.setattr(Copy, "lay", lambda copy, *arguments: (trees.append(copy.key), lay(copy, *arguments)))
    driver = await harness.open(preset="standard", permissions="full")
    for _ in range(2):
        driver.submit(Prompt("Tidy it."))
        await driver.rest()
        assert (driver.evidence.proof.status, len(trees)) == ("passing", 1)
