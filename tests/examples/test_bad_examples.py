"""Examples that must be bounded and shown, harm nothing, and prove nothing."""

import shutil
import socket

import pytest

from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.commands import Answer, Prompt
from support.harness import intent
from support.parcels import BUG, FIX, REQUEST, change, example, examples, holds, proof_of, results, set_up

needs_sandbox = pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")
MET = holds("fee(1200) == 2")


@pytest.fixture(autouse=True)
def project(harness, monkeypatch):
    set_up(harness, monkeypatch)
    harness.script("main", [intent(), *change(BUG, FIX)])


def reasons(harness):
    return {dropped.name: dropped.why for dropped in proof_of(harness).dropped_examples}


async def test_those_that_say_nothing_of_the_request_are_dropped_and_may_be_replaced(harness):
    wrong = [
        example(quote="Parcels cost seven cents", name="invented"),
        example(holds("fee(2000) == 2"), name="old news"),
        example("false", name="never held", stays=True),
    ]
    harness.script("tester", examples(*wrong), examples(example()))
    assert (await harness.turn(REQUEST)).status == "verified"
    assert "the user did not write these words" in harness.asked("tester")[1].news
    assert reasons(harness) == {
        "old news": "it passes on the old code already",
        "never held": "it is meant to stay true, but fails on the old code",
    }


async def test_one_that_hangs_on_both_trees_is_dropped(harness, monkeypatch):
    monkeypatch.setattr("sisyphus_agents.proof.examples.runner.SECONDS", 0.3)
    harness.script("tester", examples(example("sleep 600", name="hang"), example("yes", name="flood")))
    assert (await harness.turn(REQUEST)).status == "passing"
    assert set(reasons(harness).values()) == {"it runs out of time on the old code and on the new"}
    assert max(len(example.output_before) for example in harness.last.all(ev.ExamplesJudged)[0].kept) < 10_000


async def test_a_flaky_one_is_dropped(harness):
    counter = harness.root / "shared"
    counter.mkdir()
    harness.config += f'\n[sandbox]\nwrite = ["{counter}"]'
    harness.script("tester", examples(example(f"{MET} && mkdir {counter}/once")))
    assert (await harness.turn(REQUEST)).status == "passing"
    assert reasons(harness) == {"A begun kilo": "it passes on some runs and fails on others"}


async def test_a_hundred_are_cut_to_eight(harness):
    harness.script("tester", examples(*(example(f"true {number}") for number in range(100))))
    await harness.turn(REQUEST)
    assert reasons(harness)["92 more examples"] == "only 8 are taken at a time" and len(harness.asked("tester")) == 1


@needs_sandbox
async def test_no_run_meets_what_another_left_or_reaches_outside_even_with_full_permissions(harness):
    with socket.create_server(("127.0.0.1", 0)) as server:
        reach = f"! (echo > /dev/tcp/127.0.0.1/{server.getsockname()[1]}) 2> /dev/null"
        spoil = f"mkdir /tmp/mine && test -f label.py && rm -r {harness.repo.path}/label.py"
        harness.script("tester", examples(example(f"{reach} && {spoil} && {MET}")))
        assert (await harness.turn(REQUEST, permissions="full")).status == "verified"
    assert results(harness) == [("tester", "failed", "passed")] and harness.repo.has("label.py")


async def test_with_no_sandbox_the_user_is_asked_once_and_the_project_is_spared(harness, monkeypatch):
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name, **options: None if name == "bwrap" else which(name, **options))
    harness.script("tester", examples(example(f"rm label.py && {MET}")))
    driver = await harness.open()
    driver.submit(Prompt(REQUEST))
    driver.submit(Answer((await driver.next(ev.Asked)).id, "once"))
    assert (await driver.rest()).status == "verified"
    assert len(driver.all(ev.Asked)) == 1 and harness.repo.has("label.py")
