"""Several attempts at one request, ranked by evidence."""

import pytest

from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.attempts import ranking_text
from sisyphus_agents.protocol.commands import Interrupt, Prompt
from sisyphus_agents.protocol.errors import Refusal
from support.harness import eventually, write
from support.model import Cut, call
from support.projects import PYTEST, set_up


def edit(path, old, new):
    return call("read", path=path), call("edit", path=path, old=old, new=new)


def script(harness, *attempts):
    harness.config += f"\n[attempts]\nmodels = {[f'local/model-{n}' for n in range(len(attempts))]}"
    for n, replies in enumerate(attempts):
        harness.script(f"model-{n}", *replies)


async def test_the_attempt_that_passes_the_others_tests_wins_and_another_can_be_taken(harness, monkeypatch):
    set_up(harness, monkeypatch, PYTEST)
    special = edit("fee.py", "grams // 1000", "2")
    test = write("test_new.py", "from fee import fee\n\n\ndef test_gram():\n    assert fee(1) == 1\n")
    script(harness, special, [*edit("fee.py", *PYTEST.fix), test])
    driver = await harness.open(attempts=2)
    assert (await driver.turn("Every kilo begun counts.")).status == "verified"
    (ranked,) = driver.all(ev.AttemptsRanked)
    assert [(one.id, one.others_failed, one.defects) for one in ranked.attempts] == [
        ("attempt-2", 0, 0),
        ("attempt-1", 1, 0),
    ]
    assert "✓  attempt-2  verified" in ranking_text(ranked) and b"999" in harness.repo.read("fee.py")
    assert not list(driver.session.config.places.project_data.glob("worktrees/*"))

    await driver.close()
    driver = await harness.open(latest=True)
    await driver.turn("/attempts take attempt-1")
    assert harness.repo.git("status", "--porcelain") == " M fee.py\n" and b"return 2" in harness.repo.read("fee.py")


async def test_a_failure_goes_back_and_nothing_lands_unproved(harness):
    harness.config = '[checks]\nt = "false"'
    script(harness, [write("a.txt")], [])
    ended = await harness.turn("/attempts 2 Mend it.")
    assert ended.status == "failed" and "nothing was kept" in ended.reason
    assert "The work is not done" in harness.asked("model-0")[-1].news and not harness.repo.git("status", "--porcelain")


async def test_attempts_share_the_budget_and_can_be_stopped(harness):
    script(harness, [write("a.txt"), Cut("thinking", silent=True)], [Cut("thinking", silent=True)])
    driver = await harness.open()
    for wrong in ("/attempts", "/attempts 1 Go.", "/attempts 99 Go.", "/attempts 3", "/attempts take x"):
        with pytest.raises(Refusal):
            driver.submit(Prompt(wrong))
    driver.submit(Prompt("/attempts 2 Go."))
    await driver.next(ev.ToolFinished)
    driver.submit(Interrupt(everything=True))
    assert (await driver.rest()).status == "interrupted" and not harness.repo.git("status", "--porcelain")
    assert not list(driver.session.config.places.project_data.glob("worktrees/*"))
    await driver.turn("/attempts take attempt-1")
    assert harness.repo.read("a.txt")

    harness.config += '\n[models."local/model-0"]\ninput_price = 1e6\noutput_price = 1e6'
    harness.script("model-0", then=call("read", path="README.md"))
    harness.script("model-1", then=call("glob", pattern="*"))
    assert (await harness.turn("/attempts 2 Go.", max_cost=1)).status == "limit"


async def test_an_attempt_that_a_kill_cut_off_can_be_taken_with_its_edit_of_an_ignored_file(harness):
    harness.repo.commit({".gitignore": "local.cfg\n"})
    harness.repo.write({"local.cfg": "old\n"})
    script(harness, [*edit("local.cfg", "old", "new"), Cut("so", silent=True)], [Cut("so", silent=True)])
    child = harness.start("exec", "--attempts", "2", "Go.")
    await eventually(lambda: len(harness.asked("model-0")) == 3 and harness.asked("model-1"))
    child.kill()
    child.wait()
    await harness.turn("/attempts take attempt-1", latest=True)
    assert harness.repo.read("local.cfg") == b"new\n"
    assert not list(harness.last.session.config.places.project_data.glob("worktrees/*"))
