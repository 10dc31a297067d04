"""A folder with a ledger, changed as agents and users change it."""

import subprocess

from sisyphus_agents.changes import undo
from sisyphus_agents.changes.ledger import Ledger
from sisyphus_agents.changes.objects import Objects
from sisyphus_agents.config.files import write_atomically
from sisyphus_agents.config.places import Places
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.commands import Undo
from sisyphus_agents.protocol.diffs import Scope
from sisyphus_agents.review.scopes import Scopes
from sisyphus_agents.store import index
from sisyphus_agents.store.journal import Journal

LINES = "".join(f"line {n}\n" for n in range(1, 21))


def new_ledger(places):
    places.sessions.mkdir(parents=True, exist_ok=True)
    journal = Journal(index.new_path(places), visitor=True)
    journal.emit(ev.SessionStarted(ev.FORMAT_VERSION, journal.path.stem, str(places.cwd)))
    return Ledger(places, places.root, journal), journal


def ledger_in_a_turn(places):
    ledger, _ = new_ledger(places)
    ledger.begin(1, "A turn")
    return ledger


class Project:
    def __init__(self, root):
        self.places = Places.find(root)
        self.root = self.places.root
        self.ledger, self.journal = new_ledger(self.places)

    def begin(self, title="A turn"):
        self.journal.emit(ev.TurnStarted(self.journal.state.turn + 1, title))
        self.ledger.begin(self.journal.state.turn, title)
        return self.ledger

    def sh(self, script):
        return subprocess.run(script, shell=True, cwd=self.root, check=True, capture_output=True, text=True).stdout

    async def command(self, script, by="main"):
        async with self.ledger.command(by):
            self.sh(script)

    async def edit(self, name, text, by="main"):
        async with self.ledger.editing(self.root / name, by):
            write_atomically(self.root / name, text.encode())

    async def turn(self, script, title="A turn"):
        self.begin(title)
        await self.command(script)
        await self.ledger.end()

    def undo(self, *, apply=True, **request):
        return undo.restore(self.places, Undo(**request), None, apply=apply)

    async def texts(self, name):
        return (await self.ledger.unproved())[name]

    async def changed(self):
        return [change.path for change in await self.ledger.changes()]

    def diff(self, kind="turn", base=""):
        """By file, the rows of the diff view."""
        scopes, scope = Scopes(self.root, Objects(self.places), self.ledger.history), Scope(kind, base)
        shown = (scopes.comparison(scope, file.path, file.old_path).shown() for file in scopes.listing(scope).files)
        return {one.file.path: [row for hunk in one.hunks for row in hunk.lines or [hunk.heading]] for one in shown}

    def text(self, name):
        return (self.root / name).read_text()

    def state(self, folder=""):
        """Every file, link and folder, with its mode and content."""
        top = self.root / folder
        return {
            str(path.relative_to(top)): (
                path.lstat().st_mode,
                path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes(),
            )
            for path in top.rglob("*")
            if ".git" not in path.relative_to(top).parts
        }
