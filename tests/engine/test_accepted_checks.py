"""A check that the agent offered holds only while the turn in which it was accepted stands."""

import pytest

from sisyphus_agents.checks.choices import CheckChoice, read_choices, save_choice
from sisyphus_agents.config.places import Places
from sisyphus_agents.engine import archive, deletion
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.commands import Answer, Prompt, Rewind, Undo
from support.harness import eventually, write
from support.model import call


def commands(harness):
    return [choice.command for choice in read_choices(Places.find(harness.repo.path)).values()]


async def accept(harness, *work):
    harness.script("main", call("propose_check", name="tests", command="true", reason="It is quick."), *work)
    driver = await harness.open(preset="standard")
    driver.submit(Prompt("Offer a check."))
    driver.submit(Answer((await driver.next(ev.Asked)).id, "once"))
    await driver.rest()
    assert commands(harness) == ["true"]
    return driver


@pytest.mark.parametrize(
    ("request_", "work"),
    [(Undo(), [write("a.txt")]), (Rewind(1), []), (Rewind(1, files=False), [write("a.txt")])],
    ids=["undo", "rewind", "chat only"],
)
async def test_it_gives_way_to_the_earlier_choice_and_returns_on_redo(harness, request_, work):
    places = Places.find(harness.repo.path)
    save_choice(places, "tests", CheckChoice("echo mine", is_added=True))
    driver = await accept(harness, *work)
    await driver.close()
    archive.restore(places, request_, driver.session.id)
    assert commands(harness) == ["echo mine"]
    archive.restore(places, Undo(redo=True), driver.session.id)
    assert commands(harness) == ["true"]


async def test_it_outlasts_the_undo_of_a_later_turn_and_stays_dropped_once_its_session_is_deleted(harness):
    driver = await accept(harness, write("a.txt"))
    harness.script("main", write("b.txt"))
    await driver.turn()
    for left in (["true"], []):
        shown = len(driver.all(ev.ChecksKnown))
        driver.submit(Undo())
        await eventually(lambda shown=shown: len(driver.all(ev.ChecksKnown)) > shown)
        assert [check.command for check in driver.all(ev.ChecksKnown)[-1].checks] == left
    await driver.close()
    deletion.delete(Places.find(harness.repo.path), driver.session.id)
    assert commands(harness) == []
