"""A scratch home, a repository and a scripted model, around the real engine or the real commands."""

import asyncio
import json
import os
import socket
import struct
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from sisyphus_agents.config import sockets
from sisyphus_agents.config.options import Options
from sisyphus_agents.engine.session import Session
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.commands import Prompt
from support.model import Model, call
from support.repo import Repo

KEY = "dummy-key-for-tests"
PATIENCE = 60  # seconds; only a failing test waits this long


def intent(kind="implement"):
    return call("declare_intent", intent=kind)


def delegate(agent, task="Look.", **more):
    return call("subagent", agent=agent, task=task, expected_outcome="A report.", **more)


def write(path, content="x\n"):
    return call("write", path=path, content=content)


def wait_until(condition):
    """For a script's thread, or a test that is not async."""
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)


async def eventually(condition):
    async with asyncio.timeout(PATIENCE):
        while not (value := condition()):
            await asyncio.sleep(0.01)
    return value


class Driver:
    """An open session, and every event that it has shown."""

    def __init__(self, session):
        self.session, self.events, self.submit = session, [], session.submit
        self._reader = asyncio.create_task(self._read())

    async def _read(self):
        async for batch in self.session.events():
            self.events += batch

    def all(self, kind, **fields):
        found = (event for event in self.events if isinstance(event, kind))
        return [event for event in found if all(getattr(event, name) == value for name, value in fields.items())]

    async def next(self, kind, number=1, **fields):
        """Waits for the nth event of a kind with these fields."""
        await eventually(lambda: len(self.all(kind, **fields)) >= number)
        return self.all(kind, **fields)[number - 1]

    async def rest(self):
        """Waits for the turn to end, and gives its TurnEnded."""
        await eventually(lambda: not self.session.in_turn and any(e.seq == self.session.seq for e in self.events[::-1]))
        return self.all(ev.TurnEnded)[-1]

    async def turn(self, text="Do the work."):
        self.submit(Prompt(text))
        return await self.rest()

    @property
    def plan(self):
        return next((event.plan for event in reversed(self.all(ev.PlanChanged))), None)

    @property
    def evidence(self):
        return next((event.evidence for event in reversed(self.all(ev.EvidenceChanged))), None)

    def lane(self, id):
        return self.all(ev.LaneChanged, id=id)[-1]

    async def close(self):
        await self.session.close()
        await self._reader


@dataclass
class Ran:
    code: int
    stdout: str
    stderr: str

    @property
    def result(self):
        return json.loads(self.stdout.splitlines()[-1])


class Harness:
    def __init__(self, root, home=None):
        self.root, self.home = root, home or Path(os.environ["SISYPHUS_HOME"])
        self.repo, self.model = Repo(root / "repo", {"README.md": "A small project.\n"}), Model()
        self.asked = self.model.asked
        self.api, self.config = "openai-chat", ""  # `config` is more TOML for config.toml
        self.drivers, self.children, self._pinned = [], [], set()
        self.home.mkdir(parents=True, exist_ok=True)
        self.script("reviewer", then=call("submit_review", verdict="PASS"))

    def script(self, name, *replies, then="Done."):
        """Scripts "main", a model whose name starts with "model-", or an agent, pinned to a model of its name."""
        self.model.script(name, *replies, then=then)
        if name != "main" and not name.startswith("model-"):
            self._pinned.add(name)

    def options(self, **options):
        """Writes config.toml, and gives the options of a session in the repository."""
        url = self.model.url + ("" if self.api == "anthropic" else "/v1")
        lines = ['model = "local/main"', self.config, "[providers.local]", f'api = "{self.api}"']
        if "tester" not in self._pinned and "examples" not in self.config:  # it would use up the top agent's script
            lines.insert(0, 'examples = "off"')
        lines += [f'base_url = "{url}"', 'api_key_env = "TEST_MODEL_KEY"']
        lines += [f'[agents.{name}]\nmodel = "local/{name}"' for name in sorted(self._pinned)]
        (self.home / "config.toml").write_text("\n".join(lines) + "\n")
        return Options(**{"cwd": self.repo.path} | options)

    async def open(self, **options):
        """A session with a user present."""
        self.drivers.append(Driver(await Session.open(self.options(**options))))
        return self.drivers[-1]

    async def turn(self, text="Do the work.", **options):
        """One unattended turn in a session that is then closed, as `sisyphus exec` does. Gives its TurnEnded."""
        driver = await self.open(**{"unattended": True} | options)
        ended = await driver.turn(text)
        await driver.close()
        return ended

    @property
    def last(self):
        return self.drivers[-1]

    def start(self, *args, **popen):
        """The real command, in a process of its own."""
        self.options()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": self.repo.path}
        command = [sys.executable, "-m", "sisyphus_tui", *args]
        self.children.append(subprocess.Popen(command, encoding="utf-8", start_new_session=True, **pipes | popen))
        return self.children[-1]

    def sisyphus(self, *args, stdin="", **popen):
        child = self.start(*args, **popen)
        stdout, stderr = child.communicate(stdin, timeout=PATIENCE)
        assert "Traceback" not in stderr, stderr
        return Ran(child.returncode, stdout, stderr)

    async def close(self):
        self.model.closing.set()
        for driver in self.drivers:
            await driver.close()
        for child in self.children:
            child.kill()
            child.communicate()
        for host in self.hosts():
            with suppress(psutil.Error):
                host.kill()
        self.model.close()

    def hosts(self):
        """The processes that listen for this home's sessions."""
        found = []
        for path in (self.home / "data/hosts").glob("*.sock"):
            if link := sockets.connect(path):
                with link, suppress(OSError, ValueError, psutil.Error):
                    pid = struct.unpack("3i", link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
                    found += [psutil.Process(pid)] * (pid != os.getpid())
        return found
