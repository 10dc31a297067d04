"""Undo takes back the agents' changes and nothing else."""

import os
import random
import shutil
import subprocess
import sys

import psutil
import pytest

from sisyphus_agents.changes import ignored, pruning, snapshots
from sisyphus_agents.protocol.errors import UsageError
from support.harness import wait_until
from support.repo import Repo
from support.turns import LINES, Project


@pytest.fixture
def project(tmp_path):
    return Project(Repo(tmp_path / "repo", {"f.txt": LINES, "g.txt": "g\n", ".gitignore": "*.log\n"}).path)


def paths(changes):
    return [change.path for change in changes]


async def test_undo_goes_back_turn_by_turn(project):
    project.sh("mkdir empty; echo s > staged; git add staged; echo key > private; chmod 600 private")
    states, index = [project.state()], project.state(".git")
    await project.turn("rm g.txt private; mkdir -p new/deep hollow; echo a > new/deep/a; echo b > empty/b", "First")
    states.append(project.state())
    await project.turn("true", "Idle")
    await project.turn("chmod +x f.txt; ln -s f.txt link", "Second")
    states.append(project.state())
    assert paths(project.undo(apply=False).changes) == ["f.txt", "link"] and project.state() == states[2]
    for redo, title, state in [(False, "Second", 1), (False, "First", 0), (True, "First", 1), (True, "Second", 2)]:
        assert project.undo(redo=redo).title == title and project.state() == states[state]
    assert project.state(".git") == index
    with pytest.raises(UsageError, match="nothing to redo"):
        project.undo(redo=True)


async def test_users_changes_survive(project):
    await project.turn("sed 's/^line 2$/TWO/' f.txt > t; mv t f.txt; echo agent > g.txt; echo new > new.txt")
    project.sh("echo mine | tee -a f.txt new.txt > g.txt")
    done = project.undo()
    assert [project.text(name) for name in ("f.txt", "g.txt", "new.txt")] == [LINES + "mine\n", "mine\n", "new\nmine\n"]
    assert paths(done.changes) == ["f.txt"] and [problem.split()[0] for problem in done.problems] == [
        "g.txt",
        "new.txt",
    ]


async def test_background_changes_go_only_if_picked(project):
    async with project.begin().background("main"):
        project.sh("touch a b")
    await project.ledger.end()
    assert paths(project.undo(apply=False).unsure) == ["a", "b"]
    done = project.undo(picked=["a"])
    assert (paths(done.changes), paths(done.unsure)) == (["a"], ["b"])
    assert "a" not in project.state() and "b" in project.state()


async def test_refused_while_a_turn_writes(project):
    with pytest.raises(UsageError, match="nothing to undo"):
        project.undo()
    project.begin()
    await project.edit("a", "a")
    with pytest.raises(UsageError, match="A turn is changing files"):
        project.undo()


async def test_file_tools_are_undone_wherever_they_write(project, monkeypatch, tmp_path):
    monkeypatch.setattr(snapshots, "HUGE_BYTES", 1000)
    project.sh("echo old > a.log; seq 1000 > huge")
    before = project.state()
    project.begin()
    for name in ("a.log", "huge", "../outside/deep/file"):
        await project.edit(name, "new\n")
    await project.command("echo more >> a.log")
    await project.ledger.end()
    project.undo()
    assert project.state() == before and not (tmp_path / "outside").exists()


async def test_what_no_checkpoint_held_is_never_deleted(project, monkeypatch):
    monkeypatch.setattr(snapshots, "HUGE_BYTES", 1000)
    project.sh("echo a > a.log; echo b > b.log; seq 1000 > huge; touch -t 202001010000 a.log")
    await project.turn("mv a.log a.txt; rm .gitignore; echo more >> b.log; seq 1000 > g.txt; echo small > huge")
    done = project.undo()
    assert [project.text(name) for name in ("a.txt", "b.log", "huge")] == ["a\n", "b\nmore\n", "small\n"]
    assert project.text("g.txt") == "g\n"
    assert [problem.split()[0] for problem in done.problems] == ["a.log", "huge"]


async def test_never_writes_through_a_link(project, tmp_path):
    project.sh("mkdir d ../elsewhere; echo a > d/a")
    await project.turn("rm d/a")
    project.sh("rmdir d; ln -s ../elsewhere d")
    assert "link" in project.undo().problems[0] and not os.listdir(tmp_path / "elsewhere")


@pytest.mark.parametrize("where", ["home", "crowded", "no git"])
async def test_with_no_snapshot_file_tools_are_still_undone(where, tmp_path, clean_environment, monkeypatch):
    project = Project(clean_environment if where == "home" else tmp_path)
    project.sh("touch a b c")
    if where == "crowded":
        monkeypatch.setattr(snapshots, "TREE_FILES", 2)
    if where == "no git":
        monkeypatch.setenv("PATH", str(tmp_path))
    ledger = project.begin()
    await project.edit("a", "agent")
    await project.command("echo agent > b")
    await ledger.end()
    assert await ledger.tree() == "" and "no snapshot" in ledger.problem and await project.changed() == ["a"]
    done = project.undo()
    assert (project.text("a"), project.text("b")) == ("", "agent\n") and "no snapshot" in done.problems[0]


async def test_a_file_moved_out_of_a_folder_too_large_to_hold_is_not_deleted(project, monkeypatch):
    monkeypatch.setattr(ignored, "TOTAL_FILES", 100)
    project.sh("echo data >> .gitignore; mkdir data; cd data; touch $(seq 400); echo only > a; touch -t 202001010000 a")
    project.sh("touch -t 202001010000 g.txt")
    await project.turn("mv data/a a; mv g.txt h.txt")
    assert paths(project.undo().unsure) == ["a"] and project.text("a") == "only\n" and "h.txt" not in project.state()


async def test_modes_that_git_overlooks(project):
    await project.turn("touch a")
    project.sh("chmod 600 f.txt g.txt")
    before = project.state()
    await project.turn("echo more >> f.txt; chmod 644 g.txt")
    assert paths(project.undo().changes) == ["f.txt", "g.txt"] and project.state() == before


@pytest.mark.parametrize(("script", "said"), [("mv lib lib2", "lib/.git"), ("git reset -q --hard HEAD~", "was reset")])
async def test_what_git_alone_can_bring_back_is_named(project, script, said):
    project.sh("echo w > work; git add work; git commit -qm Work")
    Repo(project.root / "lib", {"a": "a"})
    await project.turn(script)
    assert said in project.undo().problems[0]


async def test_a_databases_new_log_goes_with_it(project):
    project.sh("echo '*.db*' >> .gitignore; echo rows > a.db")
    await project.turn("echo deleted > a.db-wal; touch other.db")
    assert paths(project.undo().changes) == ["a.db-wal"]


async def test_a_save_during_the_users_own_check_stays(project):
    await project.turn("touch a")
    async with project.ledger.checking():
        project.sh("echo mine >> f.txt")
    done = project.undo()
    assert (paths(done.changes), paths(done.unsure)) == (["a"], ["f.txt"])


async def test_what_a_redo_had_to_leave_is_tried_again(project):
    await project.turn("echo agent | tee g.txt new")
    project.undo()
    project.sh("echo mine > g.txt")
    assert project.undo(redo=True).problems
    project.sh("echo g > g.txt")
    assert paths(project.undo(redo=True).changes) == ["g.txt"] and paths(project.undo().changes) == ["g.txt", "new"]


KILLED = """
import asyncio, os, pathlib
from support.turns import Project

async def main():
    project = Project(pathlib.Path.cwd())
    ledger = project.begin("Killed")
    async with ledger.command("main"), ledger.editing(project.root / "a.log", "main"):
        project.sh("echo agent | tee a.log f.txt new; rm g.txt")
        os.kill(os.getpid(), 9)

asyncio.run(main())
"""


async def test_turn_killed_in_a_command(project):
    before = project.state()
    tests = os.path.dirname(os.path.dirname(__file__))
    subprocess.run([sys.executable, "-c", KILLED], cwd=project.root, env=os.environ | {"PYTHONPATH": tests})
    [mark] = project.places.project_data.rglob("*.open")
    wait_until(
        lambda: not [one for one in psutil.process_iter(["cmdline"]) if str(mark) in (one.info["cmdline"] or ())]
    )
    mine = project.root / "mine"
    while not mine.exists() or mine.stat().st_ctime_ns <= mark.stat().st_mtime_ns:
        mine.touch()
    done = project.undo()
    mine.unlink()
    assert (done.title, paths(done.unsure)) == ("Killed", ["mine"]) and project.state() == before


async def test_torn_journal(project):
    await project.turn("echo a > a")
    with project.journal.path.open("ab") as journal:
        journal.write(b'{"type":"edits_rec')
    project.undo()
    assert paths(project.undo(redo=True).changes) == ["a"]


async def test_old_turns_are_pruned(project, monkeypatch):
    monkeypatch.setattr(pruning, "PRUNE_SECONDS", 0)
    monkeypatch.setattr(pruning, "HISTORY_BYTES", 250_000)
    for turn in range(8):
        await project.turn("head -c 100000 /dev/urandom > data", str(turn))
    await project.ledger.tree()
    assert sum(path.stat().st_size for path in project.places.project_data.rglob("objects/??/*")) < 400_000
    assert [project.undo().problems for _ in range(2)] == [(), ()]
    with pytest.raises(UsageError, match="nothing to undo"):
        project.undo()
    fresh = Project(project.root)
    await fresh.turn("rm f.txt")
    project.undo()
    assert project.text("f.txt") == LINES


NAMES = ["a", "b c", "-n", "new\nline", "é中", '"q"', ":(top)*", "d"] + ["\udcff"] * (sys.platform == "linux")


def scramble(root, dice):
    for _ in range(dice.randint(3, 8)):
        path = root
        for name in dice.choices(NAMES, k=dice.randint(1, 3)):
            if path.is_symlink() or path.is_file():
                path.unlink()
            path.mkdir(exist_ok=True)
            path /= name
        action = dice.choice(["write", "write", "program", "link", "remove"])
        if action == "remove" and (victims := sorted(root.iterdir())):
            path.parent.joinpath("keep").touch()
            path = dice.choice(victims)
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)
        if action == "link":
            path.symlink_to(dice.choice(NAMES))
        elif action != "remove":
            path.write_bytes(dice.choice([b"", b"a\r\nb\n", b"\xef\xbb\xbfx", dice.randbytes(40)]))
            path.chmod(0o755 if action == "program" else dice.choice([0o644, 0o600]))


@pytest.mark.parametrize("seed", range(10, 22))
@pytest.mark.sample(every=2)
async def test_undo_restores_the_start_and_redo_the_end(seed, tmp_path):
    dice, project = random.Random(seed), Project(tmp_path)
    scramble(tmp_path, dice), scramble(tmp_path, dice)
    start = project.state()
    project.begin()
    for _ in range(2):
        async with project.ledger.command("main"):
            scramble(tmp_path, dice)
    await project.ledger.end()
    end = project.state()
    for redo, state in [(False, start), (True, end), (False, start)]:
        assert project.undo(redo=redo).problems == ()
        assert project.state() == state


async def test_an_undo_that_finds_the_change_stashed_keeps_its_turn(project):
    await project.turn("echo older > g.txt")
    project.sh("git commit -qam Older")
    await project.turn("echo more >> f.txt")
    project.sh("git stash -q")
    assert project.undo().stuck and project.text("g.txt") == "older\n"
    project.sh("git stash pop -q")
    assert paths(project.undo().changes) == ["f.txt"]


async def test_the_stashed_part_of_an_undone_turn_goes_once_it_is_back(project):
    await project.turn("echo more >> f.txt; echo x > new.txt")
    project.sh("git stash -q")
    assert paths(project.undo().changes) == ["new.txt"]
    project.sh("git stash pop -q")
    assert paths(project.undo().changes) == ["f.txt"] and project.text("f.txt") == LINES
