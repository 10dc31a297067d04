"""A shell in a scratch repository, and ways to watch what it starts."""

import asyncio
import os

import psutil
import pytest

from sisyphus_agents.config.layers import load
from sisyphus_agents.config.options import Options
from sisyphus_agents.workspace.confinement import Confinement
from sisyphus_agents.workspace.secrets import Secrets
from sisyphus_agents.workspace.shell import Shell

BARE = Confinement(sandboxed=False, writes=True)
WRITING = Confinement(writes=True)
READING = Confinement()


class Bench:
    def __init__(self, root, settings=""):
        self.root = root
        self.config = configured(root, settings)
        self.secrets = Secrets(self.config)
        self.shell = Shell(self.config, self.secrets, root)

    async def run(self, command, confinement=WRITING, timeout=60, **more):
        await self.require(confinement)
        return await self.shell.run(
            command, cwd=self.root, confinement=confinement, timeout=timeout, owner="main", **more
        )

    async def require(self, confinement):
        if confinement.sandboxed and not await self.shell.sandbox():
            pytest.skip(self.shell.remedy)


def configured(root, settings=""):
    os.makedirs(os.environ["SISYPHUS_HOME"], exist_ok=True)
    with open(os.path.join(os.environ["SISYPHUS_HOME"], "config.toml"), "w") as file:
        file.write(settings)
    return load(Options(cwd=root))


def sleeper():
    """A command that no other process on the machine is running."""
    return f"sleep 600.{int.from_bytes(os.urandom(4))}"


def running(command):
    return sum(one.info["cmdline"] == command.split() for one in psutil.process_iter(["cmdline"]))


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.02)
