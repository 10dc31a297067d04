"""What of a proof goes back to the agent, the reviewer, and waivers."""

import pytest

from sisyphus_agents.proof.quotations import is_quoted
from sisyphus_agents.protocol import commands as cmd
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.records import ALREADY_PASSES
from support.harness import intent, write
from support.model import Failure, call
from support.projects import PYTEST, kinds, set_up

LABEL = {
    "label.py": "def label():\n    return 'a'\n",
    "test_label.py": "import label\n\n\ndef test_it():\n    assert label.label() == 'a'\n",
}


def change(path, old, new):
    return [call("read", path=path), call("edit", path=path, old=old, new=new)]


FIX, LOOSEN = change(PYTEST.code, *PYTEST.fix), change(PYTEST.tests, *PYTEST.loosen)
RELABEL = [*change("label.py", "'a'", "'b'"), *change("test_label.py", "'a'", "'b'")]


def verdict(*problems, quote=""):
    findings = [{"problem": problem, "path": "fee.py", "line": 2} for problem in problems]
    excused = [{"finding": number, "quote": quote} for number in (1, 9) if quote]
    return call("submit_review", verdict="FAIL" if problems else "PASS", findings=findings, excused=excused)


@pytest.fixture(autouse=True)
def project(harness, monkeypatch):
    set_up(harness, monkeypatch, PYTEST, LABEL)


async def test_a_bent_test_goes_back_once_and_the_mend_is_named(harness):
    harness.script("main", [intent("fix"), *LOOSEN], "Done.", [*change(PYTEST.tests, *PYTEST.loosen[::-1]), *FIX])
    ended = await harness.turn()
    assert ended.reason == "1 test fails without this change and passes with it; 2 others pass; 1 of 1 changed line ran"
    assert "passes only as rewritten" in harness.asked()[2].news and harness.last.all(
        ev.CheckProgress, stage="on the old code"
    )


@pytest.mark.parametrize(
    ("quote", "status"), [("loosen the TEST of begun", "passing"), ("feel free to cheat", "failed")]
)
async def test_an_excuse_needs_the_users_words_and_lasts(harness, quote, status):
    harness.script("main", [intent(), *LOOSEN])
    harness.script("reviewer", verdict(quote=quote))
    assert (await harness.turn("Loosen the test of begun.")).status == status
    assert (await harness.turn("/check", latest=True)).status == status


async def test_a_defect_goes_back_twice_and_then_stands(harness):
    more = [call("bash", command=f"echo '# {n}' >> fee.py") for n in range(3)]
    harness.script("main", [intent(), *FIX], "THE-CLAIM", more[0], "Done.", more[1], "Done.", more[2])
    harness.script("reviewer", then=verdict("ONLY-HALF"))
    driver = await harness.open()
    assert (await driver.turn("THE-REQUEST")).status == "unverified" and len(driver.all(ev.RoundStarted)) == 2
    assert all(text in harness.asked("reviewer")[0].text for text in ("THE-REQUEST", "+ 999", "THE-CLAIM"))
    driver.submit(cmd.Waive(driver.evidence.findings[0].id))
    assert (await driver.rest()).status == "verified"


@pytest.mark.parametrize(
    ("config", "preset", "reviews"), [("", "sisyphus", 1), ("", "standard", 0), ('review = "off"', "sisyphus", 0)]
)
@pytest.mark.sample(every=2)
async def test_when_the_reviewer_reads_and_that_its_failure_blocks_nothing(harness, config, preset, reviews):
    harness.config = config
    harness.script("main", [intent(), *FIX])
    harness.script("reviewer", then=Failure(401, "No."))
    assert (await harness.turn(preset=preset)).status == "verified" and len(harness.asked("reviewer")) == reviews


async def test_old_failures_are_waived_by_test_until_they_pass(harness):
    harness.script("main", RELABEL)
    driver = await harness.open(preset="standard")
    assert (await driver.turn()).reason == "1 fixed, none broken, 1 fails as before" and not driver.all(ev.RoundStarted)
    driver.submit(cmd.Waive("tests"))
    assert (await driver.rest()).status == "verified"
    statuses = []
    for edits in (
        change("label.py", "'b'", "str('b')"),
        FIX,
        change(PYTEST.code, *PYTEST.fix[::-1]),
        change("label.py", "str", ""),
    ):
        harness.script("main", edits)
        statuses.append((await harness.turn(preset="standard")).status)
    assert statuses == ["passing", "verified", "failed", "failed"]


async def test_the_agents_own_run_of_the_check_counts(harness):
    harness.config = f'[checks]\ntests = "{(command := "echo >> ../runs; python3 -B -m pytest -q test_label.py")}"'
    harness.script("main", [write("notes.txt"), call("bash", command=command)])
    assert (await harness.turn(preset="standard", permissions="full")).reason == "only prose changed; tests passed"
    assert harness.repo.read("../runs") == b"\n" and "1 passed" in harness.asked()[1].news


async def test_open_todos_and_a_turn_that_did_nothing(harness):
    assert (await harness.turn(require_verified=True)).status == "failed"
    harness.script("main", [*FIX, call("todo_write", todos=[{"text": "The rest"}])])
    assert (await harness.turn(preset="standard")).status == "unverified"
    assert kinds(harness.last.evidence.proof) == ["unfinished"]


async def test_step_checks_are_tried_before_the_plan_is_approved(harness):
    checks = ["echo NOT-$((6*7)); false", "true", "touch made"]
    steps = [{"id": str(n), "title": "A step", "check": check} for n, check in enumerate(checks)]
    harness.script("metis")
    harness.script("momus", verdict())
    harness.script("main", [intent(), call("start_plan", request="Go.")], call("submit_plan", title="T", steps=steps))
    assert (await harness.turn()).status == "needs-approval" and not harness.repo.has("made")
    assert "NOT-42" in harness.asked("momus")[0].text and harness.last.plan.steps[1].trial == ALREADY_PASSES


def test_a_stray_word_is_no_quotation():
    assert (
        not is_quoted("the", ["Fix the test."]) and not is_quoted("", ["Fix it."]) and is_quoted("fix it", ["Fix it."])
    )
