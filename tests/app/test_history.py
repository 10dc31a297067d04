"""Rewind, redo and fork in the app."""

import pytest

from support.harness import write
from support.model import call


async def two_turns(harness, terminal):
    for fruit in ("apple", "cherry"):
        harness.script("main", write(f"{fruit}.txt"), f"The {fruit} is in.")
        await terminal.submit(f"Add the {fruit}.")
        await terminal.see(f"The {fruit} is in.")
        await terminal.until(lambda: not terminal.view.running)


@pytest.mark.parametrize(("key", "chat", "files"), [("enter", True, True), ("c", True, False), ("f", False, True)])
@pytest.mark.sample(every=2)
async def test_rewind_and_redo(harness, launch, key, chat, files):
    async with launch(size=(80, 24), preset="standard") as terminal:
        await two_turns(harness, terminal)
        await terminal.submit("/rewind")
        await terminal.see("Rewind to before", "turn 2", "turn 1")
        await terminal.press("enter")
        await terminal.see("delete  cherry.txt", "chat only", "files only")
        await terminal.press(key)
        await terminal.see("Went back to before")
        assert harness.repo.has("cherry.txt") != files and ("The cherry is in." in terminal.text) != chat
        assert terminal.draft == ("Add the cherry." if chat else "")
        await terminal.press("ctrl+u")
        await terminal.submit("/redo")
        await terminal.see("Brings back")
        await terminal.press("enter")
        await terminal.see("Redid", "The cherry is in.")
        assert harness.repo.has("cherry.txt")


async def test_fork_before_a_message(harness, launch):
    async with launch(preset="standard") as terminal:
        await two_turns(harness, terminal)
        original = terminal.view.session_id
        await terminal.submit("/fork 2")
        await terminal.until(lambda: terminal.view.session_id not in ("", original))
        await terminal.see("The apple is in.", "Add the cherry.")
        assert "The cherry is in." not in terminal.text and harness.repo.has("cherry.txt")


async def test_a_turn_that_cannot_be_undone_can_be_skipped(harness, launch):
    async with launch(preset="standard") as terminal:
        await two_turns(harness, terminal)
        harness.repo.write({"cherry.txt": "mine\n"})
        await terminal.submit("/undo")
        await terminal.see("cherry.txt stays as it is", "skip this turn")
        await terminal.press("s")
        await terminal.see("delete  apple.txt")
        await terminal.press("enter")
        await terminal.until(lambda: not harness.repo.has("apple.txt"))


async def test_a_file_that_was_judged_by_timing_can_be_kept(harness, launch):
    harness.script("main", call("bash", command="echo x | tee a.txt b.txt"), "All written.")
    async with launch(preset="standard", permissions="full") as terminal:
        await terminal.submit("Write them.")
        await terminal.see("unverified")
        await terminal.submit("/undo")
        await terminal.see("could not be seen", "[x] delete  a.txt")
        await terminal.press("space")
        await terminal.see("Takes back 1 file", "[ ] delete  a.txt")
        await terminal.press("enter")
        await terminal.until(lambda: not harness.repo.has("b.txt"))
        assert harness.repo.has("a.txt")
