"""Two sessions and their user work at random in one folder."""

import itertools
import os
import random

import pytest

from sisyphus_agents.config.places import Places
from sisyphus_agents.engine import archive
from sisyphus_agents.protocol import queries as q
from sisyphus_agents.protocol.commands import Rewind, Undo
from sisyphus_agents.protocol.diffs import Scope
from sisyphus_agents.protocol.errors import UsageError
from support.harness import write
from support.model import call

FILES = ("a.py", "b.py", "deep/c.py", "local.db")
MOVES = ["turn"] * 5 + ["user"] * 3 + ["restart", "restart", "undo", "undo", "redo", "rewind", "fork"]


class Play:
    def __init__(self, harness, seed):
        self.harness, self.repo, self.dice = harness, harness.repo, random.Random(seed)
        self.places = Places.find(self.repo.path)
        self.numbers = itertools.count()
        self.users_lines = []
        self.drivers = []

    def files(self):
        return {name: self.repo.read(name).decode() for name in FILES if self.repo.has(name)}

    def with_line(self, name, line):
        lines = self.files().get(name, "").splitlines(keepends=True)
        lines.insert(self.dice.randint(0, len(lines)), line)
        return "".join(lines)

    async def turn(self, who):
        name, before = self.dice.choice(FILES[:3]), self.files()
        ending = self.dice.choice(["", "", "  # type: ignore", "  # BAD"])
        line = f"agent_{next(self.numbers)} = 1{ending}\n"
        replies = self.dice.choice(
            [
                [call("read", path=name), write(name, self.with_line(name, line))],
                [call("bash", command=f"mkdir -p deep; printf '{line}' | tee -a {name} local.db")],
                [
                    call(
                        "bash",
                        command=f"mkdir -p deep; touch {name}; sed -i /agent_/d {name}; printf '{line}' >> {name}",
                    )
                ],
            ]
        )
        self.harness.script("main", *replies)
        await self.drivers[who].turn(f"Turn {next(self.numbers)}.")
        if self.dice.random() < 0.3:
            after, id = self.files(), self.drivers[who].session.id
            assert not archive.restore(self.places, Undo(), id).problems and self.files() == before
            assert not archive.restore(self.places, Undo(redo=True), id).problems and self.files() == after

    async def user(self, who):
        name, line = self.dice.choice(FILES), f"user_{next(self.numbers)} = 1\n"
        self.repo.write({name: self.with_line(name, line)})
        self.users_lines.append((name, line))

    async def restart(self, who):
        async def view():
            driver = self.drivers[who]
            turn_diff = await driver.session.answer(q.ChangedFiles(Scope()))
            return turn_diff, archive.diff(self.places, driver.session.id)

        async def verdict():
            ended = await self.drivers[who].turn("/check")
            return ended.status, ended.reason

        before = await view()
        await self.reopen(who)
        assert await view() == before
        before = await verdict()
        await self.reopen(who)
        assert await verdict() == before

    async def reopen(self, who, id=None, meanwhile=lambda id: None):
        await self.drivers[who].close()
        meanwhile(self.drivers[who].session.id)
        self.drivers[who] = await self.harness.open(resume=id or self.drivers[who].session.id)

    async def undo(self, who, redo=False):
        id = self.dice.choice([None, self.drivers[who].session.id])
        try:
            archive.restore(self.places, Undo(redo, skip=self.dice.random() < 0.5), id)
        except UsageError as error:
            assert "There is nothing" in str(error) or "open in another process" in str(error)

    async def redo(self, who):
        await self.undo(who, redo=True)

    async def rewind(self, who):
        def go_back(id):
            if not (turns := archive.turns(self.places, id)):
                return
            files = self.files()
            archive.restore(self.places, Rewind(self.dice.choice(turns).number, files=self.dice.random() < 0.8), id)
            assert len(archive.turns(self.places, id)) < len(turns)
            if self.dice.random() < 0.4:
                archive.restore(self.places, Undo(redo=True), id)
                assert (archive.turns(self.places, id), self.files()) == (turns, files)

        await self.reopen(who, meanwhile=go_back)

    async def fork(self, who):
        id, files = self.drivers[who].session.id, self.files()
        before = self.dice.choice([None, *(turn.number for turn in archive.turns(self.places, id))])
        await self.reopen(who, archive.fork(self.places, id, before))
        assert self.files() == files


@pytest.mark.parametrize("seed", range(int(os.environ.get("HISTORY_SEEDS", 4))))
@pytest.mark.sample(every=4)
async def test_no_byte_of_the_users_is_lost_and_a_restart_changes_nothing(harness, seed):
    harness.config = '[checks]\nt = "! grep -rq --include=*.py BAD ."'
    harness.repo.commit({".gitignore": "*.db\n", "a.py": "".join(f"old_{n} = 1\n" for n in range(6))})
    harness.repo.write({"local.db": "rows\n"})
    play = Play(harness, seed)
    play.drivers = [await harness.open(preset="standard") for _ in range(2)]
    for move, who in [
        ("turn", 0),
        ("turn", 1),
        *((play.dice.choice(MOVES), play.dice.randrange(2)) for _ in range(30)),
    ]:
        await getattr(play, move)(who)
        files = play.files()
        assert all(files.get(name, "").count(line) == 1 for name, line in play.users_lines), move
