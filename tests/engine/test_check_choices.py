"""The project's checks: put right from inside, and doing no harm."""

import pytest

from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.commands import Answer, Prompt, SetCheck
from support.harness import write
from support.model import call

READS = "grep -qx 2 calc.zz"


def propose(command=READS):
    return call("propose_check", name="tests", command=command, reason="Nothing else reads it.")


async def test_a_proposed_check_needs_the_user_and_is_then_remembered(harness):
    harness.script("main", [propose(), write("calc.zz", "2\n")])
    assert (await harness.turn(preset="standard", permissions="full")).status == "unverified"

    harness.script("main", propose())
    driver = await harness.open(preset="standard", latest=True)
    driver.submit(Prompt("Offer it again."))
    asked = await driver.next(ev.Asked, 2)
    assert asked.detail == READS
    driver.submit(Answer(asked.id, "once"))
    await driver.rest()
    await driver.close()

    harness.script("main", call("bash", command="echo 3 > calc.zz"))
    assert (await harness.turn(preset="standard")).status == "failed"
    assert harness.repo.git("status", "--porcelain") == "?? calc.zz\n"


async def test_an_added_check_vouches_only_for_what_it_reads(harness):
    harness.script("main", write("calc.zz", "2\n"))
    driver = await harness.open(preset="standard")
    await driver.turn("/check true")
    ended = await driver.turn()
    assert ended.status == "passing" and ended.reason.endswith("not measured: calc.zz")
    driver.submit(SetCheck(READS, "check"))
    await driver.next(ev.TurnEnded, status="verified")


async def test_a_build_that_stamps_a_tracked_file_can_be_verified(harness):
    harness.repo.commit({"Makefile": f"test:\n\techo $$(date +%N) > stamp.txt; {READS}\n", "stamp.txt": "none\n"})
    harness.script("main", write("calc.zz", "2\n"))
    assert (await harness.turn(preset="standard")).status == "verified"


async def test_a_blocked_check_leaves_no_half_made_environment(harness):
    harness.repo.commit({"Makefile": "test:\n\tmkdir .venv; touch $$HOME/none\n", ".gitignore": ".venv\n"})
    harness.script("main", write("calc.zz"))
    await harness.turn(preset="standard")
    if not harness.last.all(ev.Configured)[0].sandbox:
        pytest.skip("there is no sandbox")
    assert harness.last.evidence.checks[0].state == "blocked" and not (harness.repo.path / ".venv").exists()


async def test_a_check_that_was_red_is_known_as_such_in_the_first_turn(harness):
    harness.repo.commit({"Makefile": f"lint:\n\tfalse\ntest:\n\t{READS}\n"})
    harness.script("main", write("calc.zz", "2\n"))
    ended = await harness.turn(preset="standard")
    assert ended.status == "verified" and ended.reason.endswith("; lint fails as before, and is not counted")
    harness.repo.git("clean", "-fq")
    harness.script("main", write("calc.zz", "2\n"))
    assert (await harness.turn(preset="standard", allow_failing=True)).status == "verified"


def test_doctor_lists_the_checks_and_can_try_them(harness):
    harness.repo.commit({"Makefile": "test:\n\techo no luck; false\n"})
    ran = harness.sisyphus("doctor", "--try-checks")
    assert ran.code == 1 and "tests: make test (a task in Makefile)" in ran.stdout and "no luck" in ran.stdout
