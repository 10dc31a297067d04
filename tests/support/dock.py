"""A project with a bare remote and a forge, and `sisyphus ship` run in this process."""

import asyncio
import importlib
import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from sisyphus_agents.protocol.errors import Refusal, UsageError
from sisyphus_tui.cli.arguments import parse
from support.harness import Ran
from support.model import call

ROWS = "".join(f"row {number}\n" for number in range(20))


class Dock:
    """The project's one check passes once row 2 of rows.txt is PLUM."""

    def __init__(self, harness, capfd):
        self.harness = harness
        self.repo = harness.repo
        self.remote = harness.root / "origin.git"
        self.bin = harness.root / "bin"
        self._capfd = capfd

    async def work(self, command="sed -i 's/^row 2$/PLUM/' rows.txt", **options):
        self.harness.script("main", call("bash", command=command))
        ended = await self.harness.turn("Put in a plum.", preset="standard", permissions="full", **options)
        self.session = self.harness.last.session.id
        return ended.status

    async def run(self, *words):
        self.harness.options()
        self._capfd.readouterr()
        args = parse(list(words))
        module, _, function = args.handler.partition(":")
        try:
            code = await asyncio.to_thread(
                getattr(importlib.import_module(f"sisyphus_tui.cli.{module}"), function), args
            )
        except (UsageError, Refusal, OSError) as error:
            print(error, file=sys.stderr)
            code = 1 if isinstance(error, OSError) else 2
        return Ran(code, *self._capfd.readouterr())

    async def ship(self, *words):
        return await self.run("ship", "-m", "Add a plum", *words)

    def install(self, program):
        source = Path(__file__).with_name("forge.py")
        self.script(self.bin / program, source.read_text(), interpreter=f"{sys.executable} -IS")

    def script(self, path, text, interpreter="/bin/sh"):
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!{interpreter}\n{text}\n")
        path.chmod(0o755)
        return path

    def hook(self, name, text):
        return self.script(self.repo.path / ".git/hooks" / name, text)

    @property
    def forge(self):
        return json.loads((self.bin / "forge.json").read_text())

    def set_forge(self, **values):
        (self.bin / "forge.json").write_text(json.dumps(self.forge | values))

    def remote_git(self, *args):
        return self.repo.git("-C", str(self.remote), *args)

    def pushed(self):
        """The files that each of the remote's branches changes against main."""
        branches = set(self.remote_git("branch", "--format=%(refname:short)").split()) - {"main"}
        return {name: self.remote_git("diff", "--name-only", f"main...{name}").split() for name in branches}

    def everything(self):
        """All that a refusal must leave as it was."""
        questions = ("for-each-ref", "branch", "worktree list", "ls-files --stage", "status --porcelain", "diff")
        return [*(self.repo.git(*question.split()) for question in questions), self.remote_git("for-each-ref")]


@pytest.fixture
def dock(harness, monkeypatch, capfd):
    dock = Dock(harness, capfd)
    harness.config = '[checks]\nplum = "grep -q PLUM rows.txt && test ! -e spoiled"'
    harness.repo.commit({"rows.txt": ROWS})
    harness.repo.git("clone", "-q", "--bare", ".", str(dock.remote))
    harness.repo.git("remote", "add", "origin", str(dock.remote))
    dock.install("gh")
    (dock.bin / "forge.json").write_text(json.dumps({"requests": [], "calls": [], "complaints": {}}))
    monkeypatch.setenv("PATH", str(dock.bin), prepend=os.pathsep)
    real_which = shutil.which

    def which(name, *args, **options):
        """The machine's own `gh` and `glab` are never run."""
        return real_which(name, path=dock.bin) if name in ("gh", "glab") else real_which(name, *args, **options)

    monkeypatch.setattr(shutil, "which", which)
    monkeypatch.chdir(harness.repo.path)
    return dock
