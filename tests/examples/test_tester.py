"""The tester's examples: what they prove, what they stop, and how long they last."""

import pytest

from sisyphus_agents.engine import archive
from sisyphus_agents.protocol import commands as cmd
from sisyphus_agents.protocol import events as ev
from support.harness import intent, wait_until
from support.model import Failure, call
from support.parcels import (
    BUG,
    FIX,
    QUOTE,
    REQUEST,
    ROUNDED,
    change,
    example,
    examples,
    holds,
    open_kinds,
    proof_of,
    results,
    set_up,
)


@pytest.fixture(autouse=True)
def project(harness, monkeypatch):
    set_up(harness, monkeypatch)
    harness.script("tester", examples(example()), then=examples())


async def test_an_unmet_example_goes_back_with_its_output_and_its_mend_is_verified(harness):
    harness.script("main", [intent("fix"), *change(BUG, ROUNDED)], "Done.", change(ROUNDED, FIX))
    ended = await harness.turn(REQUEST)
    assert "AssertionError: 1" in harness.asked()[2].news and QUOTE in harness.asked()[2].news
    assert ended.reason == "1 example fails without this change and passes with it; smoke passed"
    assert results(harness) == [("tester", "failed", "passed")] and len(harness.asked("tester")) == 1
    assert harness.repo.git("status", "--porcelain") == " M fee.py\n"


async def test_it_goes_back_twice_at_most(harness):
    edits = [change("1000)", "1000) + 0") for _ in range(3)]
    harness.script(
        "main", [intent("fix"), *change(BUG, ROUNDED)], "Done.", edits[0], "Done.", edits[1], "No.", edits[2]
    )
    assert (await harness.turn(REQUEST)).status == "unverified"
    assert len(harness.last.all(ev.RoundStarted)) == 2 and "unmet" in open_kinds(harness)


async def test_the_tester_sees_the_old_code_by_any_path_and_writes_nothing(harness):
    whole_path = str(harness.repo.path / "fee.py")
    (harness.root / "alias").symlink_to(harness.repo.path)
    looks = [
        call("read", path="fee.py"),
        call("read", path=whole_path),
        call("read", path=str(harness.root / "alias/fee.py")),
        call("grep", pattern="return.*grams", path=str(harness.repo.path)),
        call("glob", pattern="*.py"),
        call("bash", command="cat fee.py; rm label.py"),
    ]

    def look_later(request):
        wait_until(lambda: harness.repo.has("extra.py"))
        return looks

    harness.script("tester", look_later, examples(example()))
    harness.script("main", [intent("fix"), *change(BUG, FIX), call("write", path="extra.py", content="RATE = 1\n")])
    assert (await harness.turn(REQUEST)).status == "verified"
    seen = harness.asked("tester")[1]
    assert seen.news.count(BUG) == 4 and FIX not in seen.text and "extra.py" not in seen.text
    assert harness.repo.has("label.py")


async def test_a_later_change_that_breaks_an_earlier_request_is_stopped_after_a_restart(harness):
    harness.script("main", [intent("fix"), *change(BUG, FIX)], "Done.", [intent(), *change(FIX, ROUNDED)])
    await harness.turn(REQUEST)
    harness.script("tester", examples(example()))  # it passes by now, and must not be lost for that
    assert (await harness.turn("Make it tidier.", latest=True)).status == "unverified"
    assert results(harness) == [("tester", "passed", "failed")]


async def test_check_runs_those_that_were_met_on_the_users_own_edit(harness):
    harness.script("main", [intent("fix"), *change(BUG, FIX)])
    await harness.turn(REQUEST)
    harness.repo.git("checkout", "fee.py")
    assert (await harness.turn("/check", latest=True)).status == "unverified" and open_kinds(harness) == {"unmet"}


async def test_after_a_rewind_it_holds_another_try_but_not_other_work(harness):
    harness.script("main", [intent("fix"), *change(BUG, FIX)])
    await harness.turn(REQUEST)
    archive.restore(harness.last.session.config.places, cmd.Rewind(1), harness.last.session.id)
    driver = await harness.open(resume=harness.last.session.id)
    harness.script("main", [intent("refactor"), *change("'a'", "'b'", "label.py")])
    assert (await driver.turn("Rename the label.")).status == "passing"
    harness.script("main", [intent("refactor"), *change(BUG, ROUNDED)])
    await driver.turn("Try the fee again.")
    assert open_kinds(harness) == {"unmet"}


async def test_the_user_can_waive_one(harness):
    harness.script("main", [intent(), *change(BUG, ROUNDED)])
    driver = await harness.open()
    await driver.turn(REQUEST)
    driver.submit(cmd.Waive(proof_of(harness).examples[0].finding))
    assert (await driver.next(ev.TurnEnded, 2)).status == "passing"


async def test_an_example_alone_verifies_a_project_with_no_check(harness):
    harness.config = ""
    harness.script("main", [intent("fix"), *change(BUG, FIX)])
    assert (await harness.turn(REQUEST)).reason == "1 example fails without this change and passes with it"


async def test_code_that_only_an_example_runs_counts_as_run(harness):
    new = "def express():\n    return 2\n\n\ndef spare():\n    return 3\n\n\ndef fee"
    harness.script("tester", examples(example('python3 -BS -c "import fee; assert fee.express() == 2"')))
    harness.script("main", [intent(), *change("def fee", new)])
    await harness.turn(REQUEST)
    assert [finding.text for finding in proof_of(harness).findings] == ["no test runs any changed line of spare"]


async def test_a_tester_that_fails_or_never_submits_blocks_nothing(harness):
    harness.script("main", [intent(), *change(BUG, ROUNDED)], "Done.", [intent(), *change(ROUNDED, FIX)])
    harness.script("tester", then=Failure(400, "no"))
    assert (await harness.turn(REQUEST)).status == "passing"
    harness.model.forget()
    harness.script("tester", *(call("glob", pattern=f"{number}*") for number in range(20)))
    assert (await harness.turn(REQUEST)).status == "passing" and len(harness.asked("tester")) == 9


async def test_a_question_starts_no_tester(harness):
    harness.script("main", intent("explain"))
    assert (await harness.turn("Why is fee(1200) 1?")).status == "answered" and not harness.asked("tester")


async def test_a_preset_with_no_intent_starts_it_at_the_first_edit_if_asked_to(harness):
    harness.config = f'examples = "always"\n{harness.config}'
    harness.script("main", change(BUG, FIX))
    assert (await harness.turn(REQUEST, preset="standard")).status == "verified"


async def test_attempts_share_one_set_and_are_ranked_by_it(harness):
    harness.config += '\n[attempts]\nmodels = ["local/model-0", "local/model-1"]'
    harness.script("tester", examples(example(), example(holds("fee(1) == 1"), "Every kilo begun counts")))
    harness.script("model-0", change(BUG, ROUNDED))
    harness.script("model-1", change(BUG, f"{FIX} + 0 * grams"))
    assert (await harness.turn(REQUEST, attempts=2)).status == "verified"
    assert harness.last.all(ev.AttemptsRanked)[-1].kept == "attempt-2" and len(harness.asked("tester")) == 1


async def test_a_landing_is_held_to_the_examples_of_its_worktree(harness):
    harness.script("main", [intent("fix"), *change(BUG, FIX)])
    await harness.turn(REQUEST, worktree="fees")
    task = harness.last.session.id
    driver = await harness.open()
    driver.submit(cmd.Land(task))
    assert (await driver.rest()).status == "verified" and results(harness) == [("tester", "failed", "passed")]
