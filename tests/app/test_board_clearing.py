"""A board that is worked through by key: titles, a filter, conflicts, comments, shipping and clearing."""

import asyncio
from contextlib import nullcontext

import pytest

from sisyphus_agents.config.places import Places
from sisyphus_agents.engine import cards, worktrees
from sisyphus_agents.engine.doctor import examine
from sisyphus_agents.engine.titles import deed_in
from sisyphus_agents.protocol.board import Card
from sisyphus_tui.app.dialogs.board_rows import held_still
from support.harness import eventually, write
from support.model import call
from support.other_agents import MENDED, RED_PROJECT, OtherAgent

pytestmark = pytest.mark.usefixtures("light_python")


@pytest.mark.parametrize(
    ("answer", "title"),
    [
        ("Done. **Added** `express()` to fee.py. All tests pass.", "Added express() to fee.py"),
        ("I've rounded each begun kilo up:\n- fee.py", "Rounded each begun kilo up"),
        ("fee() now refuses 30.5 kg.", "fee() now refuses 30.5 kg"),
        ("All tests pass now as they should.", ""),
        ("Tried three ways, and none works.", ""),
        ("Fixed it.", ""),
        ("", ""),
    ],
)
def test_a_title_is_taken_only_from_an_answer_that_says_what_was_done(answer, title):
    assert deed_in(answer) == title


def test_rows_keep_their_places_until_one_that_waits_may_be_lifted():
    a, b, c, new = (Card(id, "", "", 0, "waiting" if id == "c" else "closed", None, "") for id in ("a", "b", "c", "n"))
    assert held_still([a, b, c], [c, b, new, a], may_lift=False) == [new, a, b, c]
    assert held_still([a, b, c], [c, b, a], may_lift=True) == [c, a, b]


async def task(harness, name, path, answer="Done."):
    harness.script("main", call("bash", command=f"echo {name} > {path}"), answer)
    await harness.turn(f"Store the {name} somewhere safe.", preset="standard", worktree=name)


async def test_rows_are_filtered_warn_of_a_conflict_ship_and_clear(harness, launch, monkeypatch, tmp_path):
    harness.config = '[checks]\nt = "true"'
    harness.repo.git("clone", "-q", "--bare", ".", str(tmp_path / "remote.git"))
    harness.repo.git("remote", "add", "origin", str(tmp_path / "remote.git"))
    harness.repo.git("fetch", "-q")
    await task(harness, "plum", "README.md")
    await task(harness, "pear", "pear.md", "Put the pear in the cellar.")
    harness.repo.commit({"README.md": "The user's own words.\n"})
    places = Places.find(harness.repo.path)
    monkeypatch.setattr("sisyphus_tui.app.shipping._IN_VIEW", '"$@" </dev/null')
    async with launch(size=(80, 24)) as terminal:
        monkeypatch.setattr(terminal.app, "suspend", nullcontext)
        await terminal.press("f8")
        await terminal.see("Put the pear in the cellar", "Store the plum", "will conflict in README.md", "2 to land")
        await terminal.press("/", *"cellar pear")
        await terminal.lose("plum")
        await terminal.press("enter", "p")
        await terminal.see("shipped on pear")
        await terminal.press("escape", "c")
        await terminal.see("Deleted 1 worktree: pear.", "Store the plum")
        await terminal.lose("cellar")
    assert harness.repo.git("show", "origin/pear:pear.md") == "pear\n"
    [disk] = [found.text async for found in examine(harness.options()) if found.topic == "disk"]
    assert "MB in 1 worktree," in disk and worktrees.clear(places).endswith("not landed: plum.")


async def test_another_agents_turn_is_a_row_that_can_be_undone(harness, launch):
    await asyncio.to_thread(OtherAgent(harness.repo).turn, {"pear.md": "pear\n"}, "Store the pear somewhere safe.")
    async with launch() as terminal:
        await terminal.press("f8")
        await terminal.see("Store the pear", "Claude Code")
        await terminal.press("u")
        await terminal.see("[x]", "pear.md")
        await terminal.press("enter")
        await terminal.see("its change was undone")
    assert not harness.repo.has("pear.md")


async def test_a_follow_up_leaves_the_row_verified_and_its_diff_takes_comments(harness, launch):
    harness.repo.commit(RED_PROJECT)
    harness.script("main", "Hello.", call("read", path="fee.py"), write("fee.py", MENDED), "Done.", "It rounds up.")
    driver = await harness.open(preset="standard")
    for words in ("Hi", "Round each begun kilo up.", "What does it do?"):
        await driver.turn(words)
    await driver.close()
    [card] = cards.of_folder(Places.find(harness.repo.path))
    assert (card.heading, card.status) == ("Round each begun kilo up.", "verified")

    async with launch() as terminal:
        await terminal.press("f8")
        await terminal.see("✓ verified")
        await terminal.press("d")
        await terminal.see("✓ +", "1 test fails without this change")
        await terminal.press("c")
        await terminal.see("Comment on fee.py")
        await terminal.submit("why 999?")
        await terminal.see("1 comment")
        await eventually(lambda: b"why 999?" in driver.session.log.read_bytes())
        await terminal.press("escape")
        await terminal.see("Board")
        await terminal.press("d")
        await terminal.see("why 999?")
        await terminal.press("S")
        await terminal.until(lambda: "why 999?" in harness.asked()[-1].news)
