"""What the reviewer is told, so that it can be fair."""

import pytest

from sisyphus_agents.protocol import commands as cmd
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol import queries
from sisyphus_agents.protocol.diffs import ChangedFile, Scope
from support.harness import eventually, intent, write
from support.model import call
from support.parcels import BUG, FILES, FIX, REQUEST, change, set_up


@pytest.fixture(autouse=True)
def project(harness, monkeypatch):
    set_up(harness, monkeypatch)


def brief(harness, number=-1):
    return harness.asked("reviewer")[number].body["messages"][-1]["content"]


async def test_it_has_the_plan_the_users_comment_and_refusal_and_the_authors_commands(harness):
    plan = call("submit_plan", title="Round up", steps=[{"id": "1", "title": "THE-STEP"}])
    work = [*change(BUG, FIX), call("bash", command="echo THE-PROBE"), call("complete_step", id="1")]
    leave = call("bash", command="touch THE-OUTSIDE", unsandboxed=True)
    harness.script("main", call("start_plan", request="Fees"), plan, leave, work)
    harness.config = f'review = "always"\n{harness.config}'
    driver = await harness.open(preset="standard")
    driver.submit(cmd.Prompt(REQUEST))
    await eventually(lambda: driver.plan and driver.plan.stage == "awaiting")
    driver.submit(cmd.DecidePlan(driver.plan.revision, "approve", "THE-COMMENT"))
    driver.submit(cmd.Answer((await driver.next(ev.Asked)).id, "deny", "THE-REASON"))
    await driver.rest()
    for part in ("THE-STEP", "THE-COMMENT", "THE-OUTSIDE", "THE-REASON", "THE-PROBE"):
        assert part in brief(harness)


async def test_a_follow_up_is_sent_without_what_was_read_but_with_its_defects_and_reverts(harness):
    table = "".join(f"RATE_{number} = {number}\n" for number in range(500))
    found = call("submit_review", verdict="FAIL", findings=[{"problem": "THE-DEFECT"}])
    harness.script("reviewer", then=found)
    harness.script("main", [intent(), write("rates.py", table), *change(BUG, FIX)])
    driver = await harness.open()
    await driver.turn(REQUEST)
    drawn = await driver.session.answer(queries.DiffOfFile(Scope(), ChangedFile("fee.py")))
    await driver.submit(cmd.RevertHunks(Scope(), drawn.file, (drawn.hunks[0].id,)))
    harness.script("main", [intent(), *change("RATE_7 = 7", "RATE_7 = 70", "rates.py")])
    await driver.turn("Make the seventh 70.")
    assert "RATE_300" in brief(harness, 0) and "RATE_300" not in brief(harness)
    assert "+RATE_7 = 70" in brief(harness) and "THE-DEFECT" in brief(harness)
    assert f"-    return {FIX}" in brief(harness).partition("What the user reverted")[2]


async def test_a_revert_is_still_told_after_a_green_turn(harness):
    harness.script("reviewer", then=call("submit_review", verdict="PASS"))
    harness.script("main", [intent(), write("UNWANTED.md", "THE-UNWANTED\n"), *change(BUG, FIX)])
    driver = await harness.open()
    await driver.turn(REQUEST)
    drawn = await driver.session.answer(queries.DiffOfFile(Scope(), ChangedFile("UNWANTED.md")))
    await driver.submit(cmd.RevertHunks(Scope(), drawn.file, (drawn.hunks[0].id,)))
    for old, new in ((FIX, f"({FIX})"), (f"({FIX})", FIX)):
        harness.script("main", [intent(), *change(old, new)])
        assert (await driver.turn("Tidy it.")).status == "passing"
    assert "-THE-UNWANTED" in brief(harness).partition("What the user reverted")[2]


@pytest.mark.parametrize("ending", ["true", "git commit -qam Merge"])
async def test_the_other_side_of_a_merge_is_not_shown_as_the_authors_work(harness, ending):
    repo = harness.repo
    repo.git("checkout", "-qb", "other")
    repo.commit({"label.py": "def label():\n    return 'THEIRS'\n", "fee.py": FILES["fee.py"].replace(BUG, "2")})
    repo.git("checkout", "-q", "main")
    repo.commit({"fee.py": FILES["fee.py"].replace(BUG, f"{BUG} + 0")})
    settle = [call("read", path="fee.py"), write("fee.py", FILES["fee.py"].replace(BUG, FIX))]
    harness.script("main", [intent(), call("bash", command="git merge other"), *settle, call("bash", command=ending)])
    await harness.turn("Merge the other branch.", permissions="full")
    assert f"+    return {FIX}" in brief(harness) and "THEIRS" not in brief(harness)
    assert "What a merge brought" in brief(harness)
