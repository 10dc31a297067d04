"""The git panel's facts in every state of a repository, and the watcher that refreshes them."""

import asyncio
from contextlib import aclosing

import pytest

from sisyphus_agents.config.places import Places
from sisyphus_agents.workspace import git_status, watch
from support.repo import Repo
from support.turns import LINES, Project


@pytest.fixture
def project(tmp_path):
    files = {"f.txt": LINES, "sub/a b": "a\n", "old": "o\n" * 9, "gone": "g\n", ".gitignore": "build/\n"}
    return Project(Repo(tmp_path / "repo", files).path)


async def test_files_and_counts(project):
    project.sh("git branch base; git branch -qu base; git commit -qm Second --allow-empty")
    project.sh("echo x >> f.txt; git mv old new; rm gone; printf 'a\\nb' > sub/é; printf '\\0' > bin")
    status = await git_status.status(project.places)
    assert (status.branch, status.notes, status.ahead, status.commits[0][8:]) == ("main", (), 1, "Second")
    rows = {file.path: (file.code, file.added, file.removed) for file in status.files}
    assert rows == {
        "f.txt": ("M", 1, 0),
        "new": ("R", 0, 0),
        "gone": ("D", 0, 1),
        "sub/é": ("?", 2, 0),
        "bin": ("?", 0, 0),
    }
    diff = project.diff("uncommitted")
    assert (diff["f.txt"][-1], diff["new"], diff["sub/é"][:2]) == ("+x", ["renamed from old"], ["+a", "+b"])
    assert await git_status.files(Places.find(project.root / "sub")) == ["a b", "é"]


FORK = "git checkout -qb b; echo b > f.txt; git commit -qam b; git checkout -q main; echo m > f.txt; git commit -qam m"


@pytest.mark.parametrize(
    ("script", "folder", "note"),
    [
        ("true", "sub", "in subfolder sub"),
        ("git worktree add -q ../linked", "../linked", "linked worktree"),
        ("git checkout -q --detach", ".", "detached HEAD"),
        ("rm -rf .git; git init -q; git add f.txt", ".", "no commits yet"),
        ("rm -rf .git", ".", "not a git repository"),
        (f"{FORK}; git merge b; true", ".", "merging"),
        (f"{FORK}; git rebase b; true", ".", "rebasing"),
    ],
)
async def test_every_state_is_named_and_can_be_snapshotted(project, script, folder, note):
    project.sh(script)
    there = Project(project.root / folder)
    await there.turn("echo new > new")
    assert note in (await git_status.status(there.places)).notes and await there.changed() == ["new"]
    assert any(path.endswith("a b") for path in await git_status.files(there.places))


async def test_reading_writes_and_runs_nothing(project, monkeypatch):
    for key in ("core.fsmonitor", "diff.external", "diff.x.textconv", "filter.x.clean", "filter.x.smudge"):
        project.sh(f"git config {key} 'touch ran; cat'")
    project.sh("git config filter.x.required true; echo '* filter=x diff=x' > .gitattributes")
    project.sh("touch -t 202001010000 old; echo x >> f.txt")
    before = project.state(".git")
    monkeypatch.setenv("GIT_DIR", "/nowhere")
    assert [file.path for file in (await git_status.status(project.places)).files] == ["f.txt", ".gitattributes"]
    assert project.diff("uncommitted")["f.txt"] == ["changed file, which git stores through x"]
    assert "f.txt" in await git_status.files(project.places)
    assert project.state(".git") == before and not (project.root / "ran").exists()


async def test_watcher_follows_files_new_folders_and_git(project):
    async with aclosing(watch.changes(project.places)) as changes:
        await anext(changes)
        for script in ("echo x > 'sub/a b'", "mkdir -p new/deep", "touch new/deep/a", "git branch other"):
            project.sh(script)
            async with asyncio.timeout(30):
                await anext(changes)


def test_watcher_leaves_ignored_folders_out(project):
    project.sh("mkdir -p build/deep; touch build/deep/a")
    folders = watch._folders(project.places, set())
    assert str(project.root / "sub") in folders and not [path for path in folders if "/build" in path]
    paths = {str(project.root / name) for name in ("build", ".git/index.lock", "f.txt")}
    assert watch._relevant(project.places, paths) == {str(project.root / "f.txt")}
