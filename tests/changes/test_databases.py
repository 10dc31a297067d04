"""A database is held and restored whole or not at all, and never under a program that has it open."""

import random
import sys
from contextlib import AsyncExitStack, closing, suppress

import pytest

from sisyphus_agents.changes import ignored, undo
from sisyphus_agents.protocol.commands import Rewind, Undo
from sisyphus_agents.protocol.errors import UsageError
from support.seen import Server, rows, sql

KILLED = "os._exit(0)"
both_ways = pytest.mark.parametrize("seen", [True, False] if sys.platform == "linux" else [False])
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows a command's writes")


def create(session, mode="wal"):
    session.sh(sql(f"pragma journal_mode = {mode}; create table t(n); insert into t values (1)"))
    return session.root / "dev.db"


def insert(number, ending="db.close()"):
    return sql(f"insert into t values ({number})", ending=ending)


@both_ways
@pytest.mark.parametrize("ignoring", ["*.db*", "*.db", ""])
@pytest.mark.parametrize(("users_end", "agents_end"), [(KILLED, "db.close()"), ("db.close()", KILLED)])
@pytest.mark.sample(every=2)
async def test_a_database_comes_back_with_its_log(session, seen, ignoring, users_end, agents_end):
    (session.root / ".gitignore").write_text(ignoring)
    database = create(session)
    session.sh(insert(2, users_end))
    await session.whole_turn(insert(3, agents_end), seen=seen)
    assert session.undo().problems == () and session.undo(redo=True).problems == ()
    assert session.undo().problems == () and rows(database) == [1, 2]


async def test_one_that_is_held_in_part_is_left_whole_and_named(session, monkeypatch):
    database = create(session)
    session.sh(sql("create table filler(x); insert into filler values (zeroblob(200000))"))
    session.sh(insert(2, KILLED))
    monkeypatch.setattr(ignored, "FILE_BYTES", 100_000)
    await session.whole_turn(insert(3), seen=False)
    assert ["dev.db" in notice for notice in session.notices()] == [True]
    assert session.undo().changes == () and rows(database) == [1, 2, 3]


@both_ways
async def test_one_that_is_open_is_not_swapped_until_it_is_closed(session, seen):
    database = create(session, "delete")
    await session.whole_turn(insert(2), seen=seen)
    with closing(Server(database)):
        done = session.undo()
        assert done.stuck and "has that database open" in done.problems[0]
    assert session.undo().problems == () and rows(database) == [1]


@both_ways
async def test_a_log_that_the_user_left_since_keeps_its_database(session, seen):
    database = create(session)
    await session.whole_turn(insert(2), seen=seen)
    session.sh(insert(3, KILLED))
    assert "dev.db-wal" in session.undo().problems[0] and rows(database) == [1, 2, 3]


@both_ways
async def test_rows_of_the_users_server_stay_also_once_it_has_stopped(session, seen):
    database = create(session, "delete")
    with closing(Server(database)) as server:
        async with session.paused(insert(2), seen=seen):
            server.execute("insert into t values (3)")
    done = session.undo()
    assert [change.path for change in done.unsure] == ["dev.db"] and rows(database) == [1, 2, 3]


@both_ways
async def test_a_database_that_is_a_folder_loses_its_new_parts_too(session, seen):
    session.sh("mkdir store; cd store; echo 1 > CURRENT; touch LOCK; echo rows > 1.log")
    before = session.state()
    await session.whole_turn("cd store; echo 2 > CURRENT; echo rows > 2.ldb; rm 1.log", seen=seen)
    assert session.undo().problems == () and session.state() == before


class User:
    """Saves files, stashes and stores rows, and remembers every line and row."""

    def __init__(self, session, server, dice):
        self.session, self.server, self.dice = session, server, dice
        self.lines, self.rows = [], [1]

    def act(self):
        number = 100 + len(self.lines) + len(self.rows)
        name = self.dice.choice(["f.txt", "src/a.txt", "shared.txt", "mine.txt", "uploads/notes"])
        match self.dice.choice(["append", "append", "replace", "stash", "row"]):
            case "append":
                self.session.sh(f"echo mine {number} >> {name}")
            case "replace":
                self.session.sh(f"(echo mine {number}; cat {name} || true) > .save.swp; mv .save.swp {name}")
            case "stash":
                self.session.sh("git stash -q")
                return
            case _:
                self.server.execute(f"insert into t values ({number})")
                self.rows.append(number)
                return
        self.lines.append(f"mine {number}")

    def all_lines(self):
        """Those in the files and in the stashes."""
        stashed = self.session.sh("git stash list -p").replace("\n+", "\n")
        files = (path for path in self.session.root.rglob("*") if path.is_file() and ".git" not in path.parts)
        return set("\n".join([stashed, *(path.read_text("latin-1") for path in files)]).splitlines())


def agents_step(dice):
    name, number = dice.choice(["f.txt", "src/a.txt", "shared.txt", "uploads/notes"]), dice.randrange(2, 99)
    return dice.choice(
        [
            f"echo agent {number} >> {name}",
            f"touch {name}; sed -i '1i agent {number}' {name}",
            f"echo agent > made-{number}.txt",
            "rm -f made-*.txt",
            insert(number),
            sql("select * from t"),
        ]
    )


@linux_only
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.sample(every=2)
async def test_no_byte_of_the_users_is_lost(new_session, seed):
    dice, sessions = random.Random(seed), [new_session(), new_session()]
    database = create(sessions[0], dice.choice(["wal", "delete"]))
    sessions[0].sh("mkdir uploads")
    with closing(Server(database)) as server:
        user = User(sessions[0], server, dice)
        for _ in range(3):
            async with AsyncExitStack() as running:
                for session in dice.sample(sessions, 2):
                    await running.enter_async_context(session.paused(agents_step(dice), agents_step(dice)))
                    for _ in range(dice.randint(1, 3)):
                        user.act()
            user.act()
        if dice.random() < 0.5:
            server.close()
        for _ in range(6):
            session = dice.choice(sessions)
            request = dice.choice([Undo(skip=True), Undo(redo=True), Rewind(dice.randint(1, 3), chat=False)])
            with suppress(UsageError):  # there is nothing to undo or to redo
                undo.restore(session.places, request, session.journal)
            assert set(user.lines) <= user.all_lines()
    assert set(user.rows) <= set(rows(database))
