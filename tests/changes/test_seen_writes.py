"""In the Linux sandbox a change belongs to the process that was seen to write it."""

import os
import shutil
import signal
import subprocess
import sys

import pytest

from sisyphus_agents.changes import ignored
from sisyphus_agents.workspace.processes import process
from support.harness import wait_until
from support.seen import PAUSE
from support.shells import WRITING, until
from support.turns import LINES

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows a command's writes")
TWO = "sed -i 's/^line 2$/TWO/' f.txt"
UPLOADS = "mkdir uploads; for n in $(seq 400); do echo photo $n > uploads/$n.jpg; done; sleep 0.1"


def paths(changes):
    return [change.path for change in changes]


def with_witness(tmp_path, monkeypatch, file, line):
    """Has commands run under a supervisor with one more line in one of its files."""
    shutil.copytree(process._SUPERVISOR.parent, tmp_path / "supervisor")
    with (tmp_path / "supervisor" / file).open("a") as source:
        source.write(line + "\n")
    monkeypatch.setattr(process, "_SUPERVISOR", tmp_path / "supervisor/supervisor.py")


@pytest.mark.parametrize(
    "script",
    [
        "echo x >> f.txt; echo y > new.txt; mkdir -p made/deep",
        "rm -r src; chmod +x f.txt; ln -s f.txt link",
        "mv src lib; echo more >> lib/a.txt; mkdir src; echo other > src/a.txt",
        "mkdir draft; echo x > draft/x; mv draft final; mv f.txt final/",
        "cd src; exec 3>>a.txt; cd /; sleep 0.05; echo late >&3",
        "ln -s $PWD/src /tmp/door; echo x > /tmp/door/a.txt; truncate -s 3 f.txt",
        f"{sys.executable} -S -c \"import os; os.truncate('f.txt', 3); os.fchmod(os.open('src/a.txt', 0), 0o755)\"",
    ],
)
@pytest.mark.sample(every=2)
async def test_every_way_of_writing_is_seen_and_the_users_files_stay(session, script):
    before = session.state()
    async with session.paused(script):
        session.sh("echo mine > mine.txt; mkdir empty")
    done = session.undo()
    assert {change.certainty for change in done.changes} == {"seen"} and not (done.problems or done.unsure)
    session.sh("rm mine.txt; rmdir empty")
    assert session.state() == before


@pytest.mark.parametrize(("before", "after"), [(TWO, "true"), ("true", TWO), (TWO, "sed -i 's/^line 9$/9/' f.txt")])
async def test_the_users_lines_in_the_commands_file_stay(session, before, after):
    async with session.paused(before, after):
        session.sh("echo mine >> f.txt")
    assert (await session.texts("f.txt"))[0] == (LINES + "mine\n").encode()
    assert paths(session.undo().changes) == ["f.txt"] and session.text("f.txt") == LINES + "mine\n"


async def test_a_save_that_the_command_overwrote_or_removed_comes_back(session):
    async with session.paused(after="echo agent > f.txt; rm draft.txt"):
        session.sh("echo mine > f.txt; echo draft > draft.txt")
    session.undo()
    assert (session.text("f.txt"), session.text("draft.txt")) == ("mine\n", "draft\n")


@pytest.mark.parametrize(
    ("script", "mine"),
    [("seq 100000 > f.txt", "f.txt"), ("mv src lib", "lib/new.txt")],
    ids=["too large to copy", "new in a moved folder"],
)
async def test_where_the_two_parts_cannot_be_told_apart_the_file_stays(session, script, mine):
    async with session.paused(script):
        session.sh(f"sleep 0.02; echo mine >> {mine}")
    assert paths(session.undo().unsure) == [mine] and session.text(mine).endswith("mine\n")


@pytest.mark.parametrize("script", ["mv src lib", "mv src lib; rm -r lib", "mv src lib; mv lib /tmp/"])
@pytest.mark.sample(every=2)
async def test_saves_in_a_folder_that_the_command_then_moved_come_back(session, script):
    async with session.paused(after=script):
        session.sh("echo mine >> src/a.txt; echo draft > src/draft.txt")
        saved = session.state()
    assert session.undo().problems == () and session.state() == saved


async def test_a_save_in_a_moved_folder_stays(session):
    async with session.paused("mv src lib"):
        session.sh("echo mine >> lib/a.txt")
    session.undo()
    assert (session.text("src/a.txt"), session.text("lib/a.txt")) == ("a\n", "a\nmine\n")


@pytest.mark.parametrize(
    "script", ["mv uploads old", "mv uploads shown", "mkdir /tmp/new; mv -T /tmp/new uploads || rm uploads/*"]
)
async def test_an_ignored_folder_that_was_moved_comes_back(session, script):
    session.sh("mkdir uploads; echo photo > uploads/1.jpg; sleep 0.1")
    await session.whole_turn(script)
    assert session.undo().problems == () and session.text("uploads/1.jpg") == "photo\n"
    assert not (session.root / "shown").exists()


@pytest.mark.parametrize(
    "script",
    [
        "rm -r src uploads",
        "rmdir src/empty/deep",
        "mv src lib; mv uploads shown",
        "mv src lib; mv lib src",
        "chmod -R u+w src",
        "rm -r src/empty; mkdir -p src/empty/deep",
    ],
)
@pytest.mark.sample(every=2)
async def test_empty_folders_are_as_they_were(session, script):
    session.sh("mkdir -p src/empty/deep uploads/empty")
    before = session.state()
    await session.whole_turn(f"{script}; echo x > new.txt")
    after = session.state()
    assert session.undo().problems == () and session.state() == before
    assert session.undo(redo=True).problems == ()
    assert (session.root / "src/empty/deep").is_dir() == any("src/empty/deep" in str(path) for path in after)


async def test_a_large_ignored_folder_that_was_moved_is_named_only_if_it_was_not_held(session, tmp_path, monkeypatch):
    session.sh(UPLOADS)
    await session.whole_turn("mv uploads old")
    assert session.undo().problems == () and len(os.listdir(session.root / "uploads")) == 400
    with_witness(tmp_path, monkeypatch, "write_witness.py", "MOVED_FILES = 10")
    await session.whole_turn("mv uploads store")
    assert ["uploads was removed" in notice for notice in session.notices()] == [True]


@pytest.mark.parametrize("user_saves", [True, False])
async def test_a_file_that_two_processes_wrote_is_in_doubt_if_the_user_wrote_it_too(session, user_saves):
    await session.bench.require(WRITING)
    async with session.begin().command("main", sandboxed=True):
        await session.bench.run(TWO, WRITING)
        session.sh("echo mine >> f.txt" if user_saves else "true")
        await session.bench.run("echo agent >> f.txt", WRITING)
    await session.ledger.end()
    assert paths(session.undo().unsure) == ["f.txt"] * user_saves
    assert ("mine" in session.text("f.txt"), session.text("f.txt") == LINES) == (user_saves, not user_saves)


SET_BACK = f"{sys.executable} -S -c \"import os; os.utime('big', (1, 1))\""


@pytest.mark.parametrize("script", ["tar xf old.tar", "cp -a out/old.txt .", f"seq 100000 > big; mkdir a; {SET_BACK}"])
async def test_new_files_with_old_dates_are_taken_back(session, script):
    session.sh("mkdir out; echo old > out/old.txt; touch -t 202001010000 out/old.txt; tar cf old.tar -C out old.txt")
    before = session.state()
    await session.whole_turn(script)
    assert session.undo().unsure == () and session.state() == before


@pytest.mark.parametrize(
    ("place", "script"), [("out", "mv $0 shown"), ("vendor", "mv $0 shown"), ("vendor", "cp -a $0/* .; rm -r $0")]
)
async def test_the_only_copy_of_a_file_stays(session, place, script):
    session.sh(f"echo vendor/ >> .gitignore; mkdir {place}; echo only > {place}/only.txt")
    session.sh(f"touch -t 202001010000 {place}/only.txt")
    await session.whole_turn(script.replace("$0", place))
    session.undo()
    assert [path.read_text() for path in session.root.rglob("only.txt")] == ["only\n"]


@pytest.mark.parametrize("ending", ["true", "rm out/other-name"])
async def test_a_write_through_a_hard_link_that_the_command_made_is_its_own(session, ending):
    await session.whole_turn(f"mkdir out; ln f.txt out/other-name; echo x >> out/other-name; {ending}")
    assert await session.changed() == ["f.txt"]
    assert session.undo().unsure == () and session.text("f.txt") == LINES


async def test_a_write_through_a_hard_link_is_not_the_users(session):
    session.sh("mkdir out; ln f.txt out/other-name")
    await session.whole_turn("echo x >> out/other-name")
    assert await session.changed() == ["f.txt"]


@pytest.mark.parametrize("other_is_seen", [True, False])
async def test_each_session_has_its_own_commands_change(session, new_session, other_is_seen):
    other = new_session()
    async with session.paused(after="echo x > one.txt"):
        pause = other.paused(seen=other_is_seen)
        await pause.__aenter__()
    await pause.__aexit__(None, None, None)
    assert (await session.changed(), await other.changed()) == (["one.txt"], [])


async def test_an_unseen_command_leaves_out_what_a_running_seen_one_wrote(session, new_session):
    other = new_session()
    async with other.paused(after="echo x > two.txt", seen=False):
        pause = session.paused("echo x > one.txt")
        await pause.__aenter__()
    await pause.__aexit__(None, None, None)
    assert (await session.changed(), await other.changed()) == (["one.txt"], ["two.txt"])


async def test_a_change_that_either_of_two_unseen_commands_made_is_checked_by_both(session, new_session):
    other = new_session()
    async with session.paused("echo x > one.txt", seen=False):
        pass
    async with session.paused(seen=False), other.paused(seen=False):
        session.sh("echo x > two.txt")
    assert (await session.changed(), await other.changed()) == (["two.txt"], ["two.txt"])


async def test_a_jobs_writes_are_its_own_and_no_others(session):
    shell, ledger = session.bench.shell, session.begin()
    await session.bench.require(WRITING)
    async with ledger.starting_job("main", sandboxed=True):
        job = await shell.start(f"{PAUSE}; echo x > job.txt", cwd=session.root, confinement=WRITING, owner="main")
        await shell.hold(ledger.background("main", job.process.writes), job.process.gone)
    await until((shell.temp / "paused").exists)
    session.sh("echo mine > mine.txt")
    (shell.temp / "go").touch()
    await job.process.gone.wait()
    await ledger.end()
    done = session.undo()
    assert (paths(done.changes), done.unsure) == (["job.txt"], ())


async def test_a_terminal_is_seen_through_many_commands(session):
    await session.bench.require(WRITING)

    async def enter(text):
        session.begin()
        async with session.ledger.command("main", sandboxed=True):
            terminal = await session.bench.shell.terminal(cwd=session.root, confinement=WRITING, owner="main")
            await terminal.enter(f"{text}; touch /tmp/done")
            await terminal.settle(30)
            session.sh("echo mine >> src/a.txt")
        await session.ledger.end()

    await enter(TWO)
    session.sh("echo mine >> f.txt")
    await enter("echo x > new.txt")
    await enter("echo agent >> f.txt")
    assert [paths(session.undo().changes) for _ in range(3)] == [["f.txt"], ["new.txt"], ["f.txt"]]
    assert session.text("f.txt") == LINES + "mine\n" and session.text("src/a.txt") == "a\n" + "mine\n" * 3


@pytest.mark.parametrize("seen", [True, False])
@pytest.mark.parametrize("script", ["rm uploads/1*", "rm -r uploads", "echo x | tee uploads/2*"])
@pytest.mark.sample(every=2)
async def test_files_of_a_large_ignored_folder_come_back(session, script, seen):
    session.sh(UPLOADS)
    before = session.state()
    await session.whole_turn(script, seen=seen)
    assert await session.changed() == [] and session.notices() == []
    assert session.undo().problems == () and session.state() == before


async def test_files_removed_after_their_folder_was_moved_come_back(session):
    session.sh(UPLOADS)
    before = session.state()
    await session.whole_turn("mv uploads old; rm -r old")
    session.undo()
    assert session.state() == before


async def test_a_huge_file_is_held_before_it_is_overwritten(session):
    session.sh("head -c 11000000 /dev/zero > weights")
    await session.whole_turn("echo small > weights")
    assert session.undo().problems == () and os.path.getsize(session.root / "weights") == 11_000_000


@pytest.mark.parametrize("seen", [True, False])
async def test_what_cannot_be_held_is_named_at_once(session, tmp_path, monkeypatch, seen):
    with_witness(tmp_path, monkeypatch, "write_witness.py", "HELD_FILES = 0")
    monkeypatch.setattr(ignored, "TOTAL_FILES", 10)
    session.sh(UPLOADS)
    await session.whole_turn("rm uploads/1*", seen=seen)
    [notice] = session.notices()
    assert "uploads had 111 files removed" in notice and "uploads had 111" in session.undo().problems[0]


@pytest.mark.parametrize(("script", "is_named"), [("rm dist/a", True), ("rm dist/a; echo b > dist/b", False)])
async def test_build_output_is_named_unless_it_was_built_again(session, script, is_named):
    session.sh("echo dist >> .gitignore; mkdir dist; echo a > dist/a")
    await session.whole_turn(script)
    assert any("dist/a" in notice for notice in session.notices()) == is_named


@pytest.mark.parametrize("seen", [True, False])
async def test_results_and_logs_are_not_overwritten_in_silence(session, seen):
    session.sh("echo '*.log' >> .gitignore; mkdir out; echo old | tee out/results.csv emptied.log longer.log")
    await session.whole_turn("echo new > out/results.csv; : > emptied.log; echo more >> longer.log", seen=seen)
    assert ["emptied.log" in notice for notice in session.notices()] == ([] if seen else [True])
    session.undo()
    assert (session.text("out/results.csv"), session.text("longer.log")) == ("old\n", "old\nmore\n")
    assert session.text("emptied.log") == ("old\n" if seen else "")


async def test_where_the_kernel_shows_no_writes_they_are_judged_by_timing(session, tmp_path, monkeypatch):
    with_witness(tmp_path, monkeypatch, "file_calls.py", "MACHINES.clear()")
    await session.whole_turn("echo x > new.txt")
    assert [(change.path, change.certainty) for change in session.undo().changes] == [("new.txt", "timing")]


KILLED = """
import asyncio, os, pathlib
from support.seen import Session

async def main():
    session = Session(pathlib.Path.cwd())
    async with session.paused("rm uploads/1*; echo agent > new.txt"):
        session.sh("echo mine >> f.txt")
        os.kill(os.getpid(), 9)

asyncio.run(main())
"""


async def test_the_record_of_writes_outlasts_a_kill(session):
    await session.bench.require(WRITING)
    session.sh(UPLOADS)
    env = os.environ | {"PYTHONPATH": os.path.dirname(os.path.dirname(__file__))}
    assert subprocess.run([sys.executable, "-c", KILLED], cwd=session.root, env=env).returncode == -signal.SIGKILL
    wait_until(lambda: not list(session.places.project_data.rglob("writes-*/plan")))
    assert len(session.undo().changes) == 112
    assert len(os.listdir(session.root / "uploads")) == 400 and session.text("f.txt") == LINES + "mine\n"
