"""`--add-dir` and `/add-dir`."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from sisyphus_agents.config.places import Places
from sisyphus_agents.engine import archive
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.commands import AddFolder, Undo
from sisyphus_agents.protocol.errors import Refusal, UsageError
from support.harness import write
from support.model import call
from support.repo import Repo
from support.turns import Project


@pytest.fixture
def library(harness):
    return Repo(harness.root / "library", {"a.txt": "a\n", "b.txt": "b\n", ".gitignore": ".env\n*.db\n"})


def files_in(folder):
    paths = (path for path in folder.rglob("*") if ".git" not in path.parts)
    return {path: path.is_file() and path.read_bytes() for path in paths}


async def test_commands_and_tools_write_there_and_undo_restores_it(harness, library):
    library.write({"data.db": "rows\n"})
    before, at = files_in(library.path), library.path
    harness.script(
        "main",
        write(f"{at}/tool.txt"),
        call("bash", command=f"cd {at}; rm {at}/b.txt; mkdir -p n/m; echo x | tee -a a.txt tool.txt data.db n/m/c"),
    )
    await harness.turn(preset="standard", folders=("../library",))
    assert [one.text for one in harness.last.all(ev.ToolFinished, ok=False)] == []
    assert str(at) in harness.asked()[0].text and library.read("tool.txt") == b"x\nx\n"
    after, places = files_in(at), Places.find(harness.repo.path)
    assert not archive.restore(places, Undo(), None).problems and files_in(at) == before
    assert not archive.restore(places, Undo(redo=True), None).problems and files_in(at) == after


async def test_what_is_protected_or_secret_in_the_project_is_so_there_too(harness, library):
    library.write({".env": "API_TOKEN=plum-4f9a8b7c6d5e\n", "deploy.pem": "sloe\n"})
    harness.repo.commit({".claude/settings.json": '{"permissions": {"deny": ["Read(*.pem)", "Edit(b.txt)"]}}'})
    script = "echo x >> .git/config; mkdir .claude; echo x >> b.txt; cat .env deploy.pem; echo x > fine.txt"
    harness.repo.commit({"run.sh": f"cd {library.path}; {script}"})
    harness.script("main", call("bash", command="sh run.sh"), call("read", path=f"{library.path}/deploy.pem"))
    config = library.read(".git/config")
    await harness.turn(preset="standard", folders=(str(library.path),))
    assert library.git("status", "--porcelain") == "?? deploy.pem\n?? fine.txt\n"
    assert library.read(".git/config") == config and not (library.path / ".claude").exists()
    assert "plum-" not in harness.asked()[-1].text and "sloe" not in harness.asked()[-1].text


async def test_added_in_mid_session_it_is_told_last_and_kept_on_resume(harness, library):
    attempt = call("bash", command=f"echo x >> {library.path}/new.txt")
    harness.script("main", attempt, "No.", attempt, "Yes.", attempt, "Again.")
    driver = await harness.open(preset="standard", unattended=True)
    await driver.turn()
    assert not (library.path / "new.txt").exists()
    driver.submit(AddFolder("../library"))
    await driver.turn()
    first, third = harness.asked()[0], harness.asked()[2]
    assert f"The user added {library.path}" in third.news and third.body["messages"][0] == first.body["messages"][0]
    await driver.close()
    await harness.turn(latest=True)
    assert library.read("new.txt") == b"x\nx\n"

    library.path.rename(moved := harness.root / "moved")
    library.path.symlink_to(moved)
    driver = await harness.open(latest=True)
    assert "no longer added" in (await driver.next(ev.Notice, level="warning")).text
    assert driver.session.config.folders == []


async def test_what_cannot_be_added_says_why(harness, library):
    driver = await harness.open()
    for path, why in {
        "nowhere": "no folder",
        "README.md": "is a file",
        "~": "home folder",
        "/": "home folder",
        "a\0": "plain text",
        str(harness.home): "cannot be added",
        "../library/.git": "cannot be added",
    }.items():
        with pytest.raises(Refusal, match=why):
            driver.submit(AddFolder(path))
    with pytest.raises(UsageError, match="no folder"):
        await harness.open(folders=("nowhere",))


async def test_a_folder_around_the_workspace_records_each_change_once(tmp_path):
    project = Project(Repo(tmp_path / "all/project", {"a.txt": "a\n"}).path)
    project.ledger.watch(tmp_path / "all")
    await project.turn("echo x | tee -a a.txt ../beside.txt")
    assert await project.changed() == [f"{tmp_path}/all/beside.txt", "a.txt"]


KILLED = """
import asyncio, os, pathlib
from support.turns import Project
async def main():
    project = Project(pathlib.Path.cwd())
    project.ledger.watch(project.root.with_name("library"))
    async with project.begin().command("main"):
        project.sh("rm ../library/a.txt")
        os.kill(os.getpid(), 9)
asyncio.run(main())
"""


def test_a_command_that_was_killed_is_undone_there_too(harness, library):
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    subprocess.run([sys.executable, "-c", KILLED], cwd=harness.repo.path, env=env)
    assert not (library.path / "a.txt").exists()
    archive.restore(Places.find(harness.repo.path), Undo(), None)
    assert library.read("a.txt") == b"a\n"


@pytest.mark.parametrize(("checks", "status"), [((), "unverified"), (("grep -q x ../library/a.py",), "passing")])
async def test_only_the_users_own_check_vouches_for_a_change_there(harness, library, checks, status):
    harness.repo.commit({"Makefile": "test:\n\ttrue\n"})
    harness.script("main", write(f"{library.path}/a.py", "def f():\n    return 'x'\n"))
    ended = await harness.turn(preset="standard", folders=("../library",), checks=checks)
    assert (ended.status, len(harness.asked())) == (status, 2)
