"""A merge's view of a project on a disk that finds a name in any letter case, as a Mac's does."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from sisyphus_agents.changes.branches import Branch
from sisyphus_agents.config.places import Places
from support.harness import wait_until
from support.repo import Repo


@pytest.fixture
def project(tmp_path):
    """Only the files lie on that disk, since git is slow there."""
    disk = Repo(tmp_path / "disk", {"button.js": "red\n", "src/a.js": "a\n"})
    disk.git("config", "core.ignorecase", "true")
    disk.git("init", "-q", f"--separate-git-dir={tmp_path / 'git'}")
    root = tmp_path / "project"
    root.mkdir()
    program = Path(__file__).parent.parent / "support/caseless_disk.py"
    server = subprocess.Popen([sys.executable, program, disk.path, root], stderr=subprocess.DEVNULL)
    wait_until(lambda: os.path.ismount(root) or server.poll() is not None)
    if server.poll() is not None:
        pytest.skip("FUSE does not work here")
    yield root
    server.terminate()
    server.wait()


def test_a_change_of_case_that_both_sides_have_is_not_landed_as_a_deletion(project):
    branch = Branch(Places.find(project), "side")
    branch.enter("session")
    for old, new in (("button.js", "Button.js"), ("src", "Src")):
        (branch.root / old).rename(branch.root / new)
        (project / old).rename(project / "draft").rename(project / new)
    with branch.work.merging() as merge:
        landing = merge.landing("side")
    assert (landing.edits, landing.conflicts) == ([], [])
