"""Undo on a disk that finds a name in any letter case, as a Mac's does."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.harness import wait_until
from support.turns import Project


@pytest.fixture
def project(tmp_path):
    disk, root = tmp_path / "disk", tmp_path / "project"
    disk.mkdir(), root.mkdir()
    program = Path(__file__).parent.parent / "support/caseless_disk.py"
    server = subprocess.Popen([sys.executable, program, disk, root], stderr=subprocess.DEVNULL)
    wait_until(lambda: os.path.ismount(root) or server.poll() is not None)
    if server.poll() is not None:
        pytest.skip("FUSE does not work here")
    project = Project(root)
    project.sh("mkdir src; echo red > button.js; echo a > src/a.js")
    yield project
    server.terminate()
    server.wait()


@pytest.mark.parametrize(
    "script",
    [
        "mv button.js draft; mv draft Button.js",
        "rm button.js; echo blue > Button.js",
        "mv src draft; mv draft Src; echo b >> Src/a.js",
    ],
)
async def test_a_change_of_case_is_undone_and_redone(project, script):
    before = project.state()
    await project.turn(script)
    after = project.state()
    assert project.undo().problems == () and project.state() == before != after
    assert project.undo(redo=True).problems == () and project.state() == after


async def test_a_file_tool_may_spell_a_name_otherwise(project):
    before = project.state()
    async with project.begin().editing(project.root / "SRC/A.js", "main"):
        project.sh("echo other > SRC/A.js")
    await project.ledger.end()
    assert await project.changed() == ["src/a.js"]
    assert project.undo().problems == () and project.state() == before


async def test_the_users_file_of_another_case_is_not_overwritten(project):
    await project.turn("rm button.js")
    project.sh("echo mine > BUTTON.js")
    assert "BUTTON.js has taken its place" in project.undo().problems[0] and project.text("BUTTON.js") == "mine\n"
