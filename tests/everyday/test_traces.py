"""The sandbox confuses nothing, and neither it nor a kill leaves anything behind."""

import asyncio
import json
import os
import subprocess
import sys

import pytest

from sisyphus_agents.config.places import Places
from sisyphus_agents.engine import archive
from sisyphus_agents.protocol.commands import Undo
from sisyphus_agents.protocol.proof import GREEN
from support.harness import eventually, wait_until, write
from support.model import call

SERVER = call("bash", command="sleep 600", background=True)
EVERY_DOCUMENT = "import json, pathlib; [json.loads(one.read_text()) for one in pathlib.Path().rglob('*.json')]"


async def test_a_project_s_own_tools_are_not_confused(user, sandbox):
    user.harness.config = "[checks]\ntests = " + json.dumps(f'{sys.executable} -c "{EVERY_DOCUMENT}"')
    await user.turn("cp -r . $TMPDIR/copy && git status --short && git ls-files -o", write("a.json", "{}"))
    assert (user.shown.splitlines()[0], user.status) == ("[No output]", "passing")
    assert sorted(os.listdir(user.repo.path)) == [".git", "README.md", "a.json"]


async def test_a_repository_can_be_started_and_undone_beside_a_running_job(user, sandbox, tmp_path):
    (root := tmp_path / "new").mkdir()
    (root / ".gitignore").write_text("ignored.txt\n")
    (root / "ignored.txt").write_text("x")
    await user.open(cwd=root)
    await user.turn(SERVER, "echo x > a.txt", call("glob", pattern="**/*"), call("grep", pattern="x"))
    assert user.all_ran and ".mcp" not in user.shown and "ignored.txt:" not in user.shown
    await user.turn("git init -q && git add -A && git commit -qm Start && git ls-files", "touch b", answer="once")
    assert user.all_ran and user.results[0].text == ".gitignore\na.txt"
    for redo in (False, False, True):
        assert not archive.restore(Places.find(root), Undo(redo), None).problems
    await user.driver.close()
    assert sorted(os.listdir(root)) == [".git", ".gitignore", "a.txt", "ignored.txt"]


def test_a_kill_leaves_nothing(user, sandbox, tmp_path_factory, monkeypatch):
    temp = tmp_path_factory.mktemp("t")  # a long one would not be used
    monkeypatch.setenv("TMPDIR", str(temp))
    user.harness.script("main", write("a.txt"), call("bash", command="touch started; sleep 600"))
    child = user.harness.start("exec", "--preset", "standard", "Go.", stdin=subprocess.DEVNULL)
    wait_until(lambda: user.repo.has("started"))
    user.repo.write({".sisyphus-0123abcd.tmp": "The draft of a write that the kill cuts off."})
    child.kill()
    wait_until(lambda: sorted(os.listdir(user.repo.path)) == [".git", "README.md", "a.txt", "started"])
    wait_until(lambda: not os.listdir(temp))
    assert user.harness.sisyphus("undo").code == 0 and user.repo.git("status", "--porcelain") == ""


async def test_a_source_file_saved_during_a_check_is_checked_too(user):
    user.repo.commit({".gitignore": "started\n"})
    wait = "touch started; until [ -e mine.py ]; do sleep 0.02; done; date +%N > out.xml"
    user.harness.config = f'permissions = "full"\n[checks]\ntests = "{wait}"'

    async def save():
        await eventually(lambda: user.repo.has("started"))
        user.repo.write({"mine.py": "x = 1  # type: ignore\n"})

    await asyncio.gather(user.turn(write("a.py", "x = 1\n")), save())
    assert user.status in GREEN and user.harness.last.evidence.checks[0].tree and not user.harness.last.evidence.stale
    archive.restore(Places.find(user.repo.path), Undo(), None)
    assert user.repo.has("mine.py") and not user.repo.has("a.py")


@pytest.mark.parametrize(
    ("agents", "users", "undone"),
    [
        ("a B c d", "a B C d", "a b C d"),
        ("a b c d e", "a b c d e mine", "a b c d mine"),
        ("a c d", "A c d", "A b c d"),
        ("a B c d", "a Bee c d", "a Bee c d"),
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.sample(every=2)
async def test_undo_keeps_the_user_s_adjoining_line(user, agents, users, undone, ending):
    def text(words):
        return "".join(word + ending for word in words.split())

    user.repo.commit({"f.txt": text("a b c d")})
    await user.turn(call("read", path="f.txt"), write("f.txt", text(agents)))
    user.repo.write({"f.txt": text(users)})
    archive.restore(places := Places.find(user.repo.path), Undo(), None)
    assert user.repo.read("f.txt").decode() == text(undone)
    if undone != users:
        archive.restore(places, Undo(redo=True), None)
    assert user.repo.read("f.txt").decode() == text(users)
