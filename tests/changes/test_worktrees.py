"""Isolated lanes work in a copy, which is merged whole or not at all."""

import asyncio
import os

import pytest

from sisyphus_agents.changes.worktrees import Merge, Worktree
from sisyphus_agents.protocol.errors import Refusal
from support.repo import Repo
from support.turns import LINES, Project


@pytest.fixture
async def project(tmp_path):
    project = Project(Repo(tmp_path / "repo", {"f.txt": LINES, "d/x": "x\n", ".gitignore": "*.log\n"}).path)
    project.sh("echo unsaved >> f.txt; printf 'u\\r\\n' > untracked; chmod 600 untracked")
    project.begin()
    return project


async def cut(project, name, old="", new=""):
    worktree = await Worktree.cut(project.places, project.ledger, name)
    if old:
        path = worktree.root / "f.txt"
        async with worktree.ledger.editing(path, name):
            path.write_text(path.read_text().replace(old, new))
    return worktree


async def test_copy_is_the_workspace_as_it_stands(project):
    git = project.state(".git")
    worktree = await cut(project, "../odd name")
    assert project.state(worktree.root) == project.state() and project.state(".git") == git
    assert worktree.root.is_relative_to(project.places.data)
    assert project.sh(f"cd {worktree.root}; echo y > d/x; git status --short; echo x > d/x") == " M d/x\n"
    assert await worktree.merge("lane") == Merge() and not worktree.root.exists()


async def test_two_lanes_merge_and_are_undone_with_the_turn(project):
    before = project.state()
    one, two = await cut(project, "one", "line 2\n", "TWO\n"), await cut(project, "two", "line 18\n", "EIGHTEEN\n")
    project.sh(f"cd {two.root}; rm -r d; echo file > d; touch built.log")
    async with two.ledger.editing(two.root / "wanted.log", "two"):
        (two.root / "wanted.log").touch()
    merges = await asyncio.gather(one.merge("one"), two.merge("two"))
    assert [merge.paths for merge in merges] == [("f.txt",), ("d", "d/x", "f.txt", "wanted.log")]
    assert merges[1].leftovers == ("built.log",) and os.listdir(merges[1].leftovers_in) == ["built.log"]
    assert project.text("f.txt") == LINES.replace("line 2\n", "TWO\n").replace("line 18", "EIGHTEEN") + "unsaved\n"
    assert project.ledger.touched("one") == ["f.txt"] and not one.root.exists()
    await project.ledger.end()
    project.undo()
    assert project.state() == before


async def test_conflict_changes_nothing_and_keeps_the_work(project):
    lane = await cut(project, "lane", "line 5\n", "LANE\n")
    project.sh(f"cd {lane.root}; mkdir spot; touch other spot/a")
    project.sh("echo user > f.txt; touch spot")
    before = project.state()
    assert await lane.merge("lane") == Merge(conflicts=("f.txt", "spot/a")) and project.state() == before
    restarted = Project(project.root)
    restarted.begin()
    project.sh("git checkout -q f.txt; rm spot")
    assert (await (await cut(restarted, "lane")).merge("lane")).paths == ("f.txt", "other", "spot/a")
    assert project.text("f.txt") == LINES.replace("line 5", "LANE")


async def test_refused_with_no_snapshot(clean_environment):
    with pytest.raises(Refusal, match="no snapshot"):
        await cut(Project(clean_environment), "lane")
