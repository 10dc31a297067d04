"""Outside the sandbox, undo says which files it judged by timing, and at a terminal it asks."""

import os

import pytest

from support.harness import PATIENCE, wait_until
from support.model import call
from support.terminals import has_shown


@pytest.fixture
async def repo(harness):
    harness.script("main", call("bash", command="echo x | tee a.txt b.txt"))
    await harness.turn(preset="standard", permissions="full")
    return harness.repo


def test_with_no_terminal_it_goes_ahead_and_names_them(harness, repo):
    undone = harness.sisyphus("undo", "--keep", "b.txt")
    assert undone.code == 0 and "a.txt" in undone.stdout.partition("Judged by timing")[2]
    assert (repo.has("a.txt"), repo.has("b.txt")) == (False, True)
    assert harness.sisyphus("redo").code == 0 and repo.has("a.txt")


@pytest.mark.parametrize(("answer", "code", "left"), [("y", 0, []), ("", 1, ["a", "b"]), ("7\n2", 0, ["b"])])
@pytest.mark.sample(every=2)
def test_at_a_terminal_it_asks(harness, repo, answer, code, left):
    (terminal, theirs), shown = os.openpty(), bytearray()
    child = harness.start("undo", stdin=theirs, stdout=theirs, stderr=theirs)
    wait_until(lambda: has_shown(terminal, shown, "Take them back?"))
    os.write(terminal, f"{answer}\n".encode())
    assert child.wait(PATIENCE) == code and [name for name in "ab" if repo.has(f"{name}.txt")] == left
    os.close(terminal), os.close(theirs)
