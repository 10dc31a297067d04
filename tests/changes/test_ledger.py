"""Whose change it is, and what a snapshot holds."""

import asyncio
import os
import stat
import sys

import pytest

from sisyphus_agents.changes import snapshots
from support.repo import Repo
from support.turns import LINES, Project


@pytest.fixture
def project(tmp_path):
    return Project(Repo(tmp_path / "repo", {"f.txt": LINES, ".gitignore": "*.log\nbuild/\n"}).path)


async def test_changes_are_told_apart(project):
    ledger, told = project.begin(), []
    start = await ledger.tree()
    ledger.on_change = lambda: told.append(1)
    assert await ledger.foreign() == []
    await project.edit("f.txt", LINES.replace("line 2\n", "TWO\nTOO\n"))
    project.sh("echo mine > mine.txt")
    await project.command("echo new > new.txt", by="lane")
    rows = [(c.path, c.kind, c.by, c.how, c.added, c.removed) for c in await ledger.changes()]
    assert rows == [("f.txt", "modified", "main", "tool", 2, 1), ("new.txt", "added", "lane", "command", 1, 0)]
    assert await ledger.foreign() == ["mine.txt"] and await ledger.foreign() == []
    assert ledger.touched("lane") == ["new.txt"] and len(told) == 2
    assert "+++ b/new.txt\n@@ -0,0 +1 @@\n+new\n" in await ledger.diff()
    assert "TWO" not in await ledger.diff("new.txt")
    assert start not in ("", await ledger.tree())


async def test_change_and_change_back_is_none(project):
    ledger = project.begin()
    start = await ledger.tree()
    await project.edit("f.txt", "other\n")
    await project.command("git checkout -q f.txt")
    assert await ledger.changes() == () and await ledger.tree() == start


async def test_users_lines_are_in_both_texts(project):
    ledger = project.begin()
    await project.edit("f.txt", LINES.replace("line 2\n", "TWO\n"))
    project.sh("echo mine >> f.txt")
    await project.edit("f.txt", project.text("f.txt").replace("line 9\n", "NINE\n"))
    assert await project.texts("f.txt") == ((LINES + "mine\n").encode(), project.text("f.txt").encode())
    assert [(change.added, change.removed) for change in await ledger.changes()] == [(2, 2)]


async def test_file_tool_inside_anothers_command(project):
    ledger = project.begin()
    async with ledger.command("lane"):
        project.sh("echo a > a.txt")
        async with ledger.editing(project.root / "b.txt", "main"):
            project.sh("echo b > b.txt")
            await project.command("echo c > c.txt", by="other")
    assert [(c.path, c.by) for c in await ledger.changes()] == [
        ("a.txt", "lane"),
        ("b.txt", "main"),
        ("c.txt", "other"),
    ]


async def test_cancelled_command_is_recorded(project):
    ledger, wrote = project.begin(), asyncio.Event()

    async def run():
        async with ledger.command("main"):
            project.sh("echo a > a.txt")
            wrote.set()
            await asyncio.Future()

    task = asyncio.create_task(run())
    await wrote.wait()
    task.cancel()
    await asyncio.wait([task])
    assert await project.changed() == ["a.txt"]


async def test_checkouts_are_not_the_agents_but_commits_and_discards_are(project):
    project.sh(
        "git checkout -qb other; echo o > o.txt; echo p > p.txt; git add .; git commit -qm o; git checkout -q main"
    )
    project.begin()
    await project.command("git checkout -q other && echo more >> p.txt")
    assert await project.changed() == ["p.txt"] and await project.texts("p.txt") == (b"p\n", b"p\nmore\n")
    project.sh("echo unsaved >> f.txt")
    project.begin()
    await project.command("echo n > n.txt && git add n.txt && git commit -qm n && git stash -q")
    assert await project.changed() == ["f.txt", "n.txt", "p.txt"]


async def test_background_changes_count_only_within_a_turn(project):
    ledger = project.begin()
    await ledger.foreign()
    async with ledger.background("main"):
        project.sh("echo a > a.txt")
        assert [(change.path, change.how) for change in await ledger.changes()] == [("a.txt", "background")]
        await ledger.end()
        project.sh("echo b > b.txt")
        project.begin()
        assert await ledger.foreign() == ["b.txt"]
        project.sh("echo c > c.txt")
    assert await project.changed() == ["c.txt"]


async def test_what_a_check_writes(project):
    ledger = project.begin()
    tree = await ledger.tree()
    for script in ("echo 1 > report.xml", "echo 2 > report.xml", "mkdir out; touch out/made.py"):
        async with ledger.checking():
            project.sh(script)
        assert await ledger.tree() == tree
    for script in ("echo formatted >> f.txt", "touch saved.py"):
        async with ledger.checking():
            project.sh(script)
        assert tree != (tree := await ledger.tree()) and await ledger.changes() == ()
    await ledger.end()
    assert [(one.path, one.how) for one in project.undo().changes] == [("f.txt", "check"), ("report.xml", "check")]
    assert project.text("f.txt") == LINES and (project.root / "saved.py").exists()


async def test_ignore_rules(project, clean_environment):
    (clean_environment / "ignore").write_text("*.global\n")
    project.sh("git config --global core.excludesFile '~/ignore'; echo '*.local' > .git/info/exclude")
    project.sh("mkdir build; echo k > build/kept; echo k > kept.log; git add -f build/kept kept.log")
    project.begin()
    await project.command("mkdir node_modules; touch a.log a.local a.global build/a node_modules/a")
    await project.command("echo more | tee -a kept.log build/kept")
    assert await project.changed() == ["build/kept", "kept.log"]


async def test_changing_the_ignore_rules_changes_no_other_file(project):
    project.sh("echo secret > old.log")
    ledger = project.begin()
    await project.command("echo '*.md' > .gitignore; echo x > x.md")
    await project.command("echo y > y.out")
    await project.command("echo '*.out' >> .gitignore")
    tree = await ledger.tree()
    project.sh("echo z > y.out")
    assert await ledger.tree() == tree and await project.changed() == [".gitignore", "y.out"]


async def test_nested_repositories_are_seen(project):
    Repo(project.root / "inner", {"a.txt": "a\n", ".gitignore": "*.tmp\n"})
    Repo(project.root / "inner/deeper", {"b.txt": "b\n"})
    Repo(project.root / "empty")
    project.sh("git -c protocol.file.allow=always submodule -q add ./inner module")
    project.begin()
    await project.command("echo x | tee inner/a.txt inner/a.tmp inner/deeper/c.txt module/a.txt empty/e")
    assert await project.changed() == ["empty/e", "inner/a.txt", "inner/deeper/c.txt", "module/a.txt"]


async def test_holds(project, monkeypatch, tmp_path):
    monkeypatch.setattr(snapshots, "HUGE_BYTES", 1000)
    project.sh("mkdir a b; touch a/x b/x b/y.log ../outside; seq 1000 > huge")
    ledger = project.begin()
    names = ["f.txt", "a", "b", "b/y.log", "huge", ".git", ".", "../outside"]
    assert [name for name in names if not await ledger.unheld([project.root / name])] == ["f.txt", "a"]


async def test_users_repository_and_variables_are_left_alone(project, monkeypatch):
    project.sh("git config filter.x.clean 'touch ran'; git config core.fsmonitor 'touch ran'")
    project.sh("echo '* text=auto filter=x' > .gitattributes; printf 'a\\r\\n' > crlf")
    before = project.state(".git")
    monkeypatch.setenv("GIT_INDEX_FILE", str(project.root / ".git/index"))
    project.begin()
    await project.command("printf 'a\\n' > crlf")
    assert await project.texts("crlf") == (b"a\r\n", b"a\n")
    assert project.state(".git") == before and not (project.root / "ran").exists()
    assert stat.S_IMODE(os.stat(project.places.project_data / "checkpoints").st_mode) == 0o700


async def test_own_data_inside_the_workspace_is_skipped(tmp_path, monkeypatch):
    monkeypatch.setenv("SISYPHUS_HOME", str(tmp_path / "my [home]"))
    project = Project(tmp_path)
    await project.turn("echo a > a")
    assert await project.changed() == ["a"] and await project.ledger.tree() == await project.ledger.tree()


async def test_two_sessions_share_a_folder(project):
    other = Project(project.root)
    project.begin(), other.begin()
    await asyncio.gather(project.edit("a", "a"), other.edit("b", "b"))
    assert (await project.changed(), await other.changed()) == (["a"], ["b"])
    assert await project.ledger.tree() == await other.ledger.tree()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows names that are not UTF-8")
async def test_name_that_is_not_utf8_can_be_logged_and_read(project):
    await project.turn("echo a > \"$(printf 'x\\377')\"")
    assert await project.changed() == ["x?"] and await project.texts("x?") == (None, b"a\n")


def test_snapshot_cut_short_by_quitting_is_finished_later(project, monkeypatch):
    monkeypatch.setattr(snapshots, "BATCH_FILES", 1)
    first = snapshots.Snapshots(project.places, project.root)
    first.quitting = lambda: True
    with pytest.raises(snapshots.NoSnapshot):
        first.take()
    tree = snapshots.Snapshots(project.places, project.root).take().tree
    assert tree == project.sh("git rev-parse HEAD^{tree}").strip()
