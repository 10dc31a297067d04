"""`C` and `P` in the diff."""

from contextlib import ExitStack

from support.dock import dock
from support.model import call

__all__ = ["dock"]


async def test_the_diff_opens_on_code_and_its_keys_take_the_whole_task(dock, launch, monkeypatch):
    harness = dock.harness
    await dock.work()
    harness.script("main", call("bash", command="echo a > README.md; echo b = 1 > test_zoo.py; echo c > zoo.css"))
    harness.script("commit-drafter", then="Add a plum")
    async with launch("More.", (80, 24), latest=True, permissions="full", watch=True) as terminal:
        await terminal.until(lambda: terminal.view.turn == 2 and not terminal.view.running)
        await terminal.press("f5", "d")
        await terminal.see("zoo.css")
        assert [file.path for file in terminal.app.screen.document.files] == ["zoo.css", "test_zoo.py", "README.md"]
        await terminal.press("C")
        await terminal.see("4 files that this session changed", "verified: ", "Add a plum")
        await terminal.press("enter")
        await terminal.see("Committed 4 files.")
        handed_back = []
        hand_over = ExitStack()
        hand_over.callback(handed_back.append, True)
        monkeypatch.setattr(terminal.app, "suspend", lambda: hand_over)  # there is no terminal to hand over
        await terminal.press("P")
        await terminal.until(lambda: handed_back)
    assert dock.pushed() == {"add-a-plum": ["README.md", "rows.txt", "test_zoo.py", "zoo.css"]}
