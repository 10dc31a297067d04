"""Naming, searching and deleting sessions."""

import pytest

from sisyphus_agents.changes.branches import Branch
from sisyphus_agents.config.places import Places
from sisyphus_agents.engine import archive, cards, deletion, landing
from sisyphus_agents.protocol.commands import NameSession, Undo
from sisyphus_agents.protocol.errors import Refusal, UsageError
from sisyphus_agents.store import index, search
from support.harness import write
from support.model import call


@pytest.fixture
def places(harness):
    return Places.find(harness.repo.path)


async def session(harness, text, *replies, **options):
    harness.script("main", *replies)
    await harness.turn(text, preset="standard", **options)
    return harness.last.session.id


async def test_search_finds_what_either_side_said_and_not_what_tools_gave(harness, places):
    first = await session(harness, "Look around", call("read", path="README.md"), 'The ÄRGER is in\n"fee(s)".')
    second = await session(harness, "Mend the fee", "Done.")
    await session(harness, "And the quince?", "Fine.", resume=first)

    def found(words):
        return [(one.id, one.excerpt) for one in archive.sessions(places, words)]

    assert found('ärger "FEE(') == [(first, 'The ÄRGER is in "fee(s)".')]
    assert found("look quince") == [(first, "And the quince?")]
    assert [id for id, _ in found("fee")] == [second, first] and [id for id, _ in found("")] == [first, second]
    assert search.talk(index.find(places, first), "QUINCE fine") == "**You:** And the quince?\n\n**Agent:** Fine."
    assert found("small project") == found("quince mend") == []


async def test_a_name_is_listed_and_serves_as_the_id(harness, places):
    old = await session(harness, "First", "Done.")
    driver = await harness.open(preset="standard")
    driver.submit(NameSession("2"))
    await driver.turn("Second")
    assert index.find(places, "2").stem == driver.session.id
    archive.rename(places, old, " Fee\nrounding\x1b[31m ")
    archive.rename(places, "2", "Later")
    await driver.turn("Third")
    assert driver.session.card().title == "Later"
    assert [card.title for card in cards.of_folder(places)] == ["Later", "Fee rounding"]
    assert index.name_of(index.find(places, archive.fork(places, "later"))) == "Later (fork)"
    assert (await harness.open(resume="fee ROUNDING")).session.id == old
    archive.rename(places, old, "")
    assert archive.sessions(places, "first")[0].title == "First"


async def test_deleting_spares_the_files_and_other_sessions(harness, places):
    first = await session(harness, "One", write("a.txt"), "Done.")
    with pytest.raises(UsageError, match="no session"):  # as from a variable that is not set
        deletion.delete(places, "")
    fork = archive.fork(places, first)
    driver = await harness.open(resume=first)
    with pytest.raises(Refusal, match="and then delete it"):
        deletion.delete(places, first)
    await driver.close()
    with pytest.raises(UsageError, match="whole id"):
        deletion.delete(places, first[:-1])
    cards.of_folder(places)
    deletion.delete(places, first)
    assert [path for path in places.data.rglob("*") if first in path.name] == []
    assert harness.repo.read("a.txt") and archive.restore(places, Undo(), fork).changes
    (places.sessions / "broken.jsonl").write_text("not a log")
    deletion.delete(places, "broken")
    assert [one.id for one in archive.sessions(places)] == [fork]


async def test_unlanded_work_is_never_deleted_with_a_session(harness, places):
    first = await session(harness, "One", write("a.txt"), "Done.", worktree="fees")
    fork, branch = archive.fork(places, first), Branch(places, "fees")
    deletion.delete(places, first)
    with pytest.raises(Refusal, match=r"not landed: a\.txt"):
        deletion.delete(places, fork)
    assert landing.inspect(places, fork).paths == ("a.txt",)
    (branch.root / "a.txt").unlink()
    assert "went with it" in deletion.delete(places, fork) and not branch.root.exists()
