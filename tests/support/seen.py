"""A session whose commands run in the real sandbox, and a user who works beside them."""

import asyncio
import sqlite3
import subprocess
import sys
from contextlib import asynccontextmanager, closing

from support.shells import BARE, WRITING, Bench, until
from support.turns import Project

# Where a command has this, it waits while the user acts.
PAUSE = "touch $TMPDIR/paused; until rm $TMPDIR/go 2>/dev/null; do sleep 0.01; done"


class Session(Project):
    def __init__(self, root):
        super().__init__(root)
        self.journal.own()
        self.bench = Bench(root)

    async def run(self, script, confinement=WRITING):
        await self.bench.require(confinement)
        async with self.ledger.command("main", sandboxed=confinement.sandboxed):
            done = await self.bench.run(script, confinement)
        assert done.exit_code == 0, done.output

    async def whole_turn(self, script, *, seen=True):
        self.begin()
        await self.run(script, WRITING if seen else BARE)
        await self.ledger.end()

    @asynccontextmanager
    async def paused(self, before="true", after="true", *, seen=True):
        """A turn of one command, which is between its two halves for as long as the context is held."""
        await self.bench.require(WRITING)
        temp = self.bench.shell.temp
        turn = asyncio.create_task(self.whole_turn(f"set -e; {before}\n{PAUSE}\n{after}", seen=seen))
        await until(lambda: turn.done() or (temp / "paused").exists())
        try:
            yield
        finally:
            (temp / "paused").unlink(missing_ok=True)
            (temp / "go").touch()
            await turn

    def notices(self):
        return [event.text for event in self.journal.read() if type(event).__name__ == "Notice"]


def sql(script, name="dev.db", ending="db.close()"):
    """A command that runs SQL. `os._exit(0)` as its ending leaves the log behind, as a killed server does."""
    program = f"import os, sqlite3; db = sqlite3.connect('{name}'); db.executescript('{script}'); {ending}"
    return f'{sys.executable} -S -c "{program}"'


def rows(path):
    """The numbers in a database that is sound."""
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("pragma integrity_check").fetchall() == [("ok",)]
        return [number for (number,) in db.execute("select n from t order by n")]


class Server:
    """The user's own program, which keeps a database open."""

    PROGRAM = (
        "import sqlite3, sys\ndb = sqlite3.connect(sys.argv[1], isolation_level=None)\n"
        "for line in sys.stdin:\n    db.execute(line).fetchall()\n    print(flush=True)\ndb.close()\n"
    )

    def __init__(self, path):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = subprocess.Popen([sys.executable, "-S", "-c", self.PROGRAM, path], text=True, **pipes)
        self.execute("select * from t")

    def execute(self, statement):
        print(statement, file=self._process.stdin, flush=True)
        assert self._process.stdout.readline() == "\n"

    def close(self):
        if self._process.poll() is None:
            self._process.communicate()
