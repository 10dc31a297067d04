import asyncio
import os
import shutil
import subprocess
import sys

import pytest

from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.commands import Answer, Prompt
from support.harness import eventually
from support.model import call


class User:
    """Sits through turns, and gives the same answer to whatever is asked."""

    def __init__(self, harness):
        self.harness, self.repo, self.driver = harness, harness.repo, None

    async def open(self, **options):
        if self.driver:
            await self.driver.close()
        self.driver = await self.harness.open(preset="standard", **options)

    async def turn(self, *replies, answer="deny"):
        """A reply that is text is a command. Notes the titles asked, the tools' results and the status."""
        if not self.driver:
            await self.open()
        driver = self.driver
        self.harness.script("main", *(call("bash", command=one) if isinstance(one, str) else one for one in replies))
        asked, finished = len(driver.all(ev.Asked)), len(driver.all(ev.ToolFinished))
        driver.submit(Prompt("Do the work."))
        resting, self.asked = asyncio.ensure_future(driver.rest()), []
        while await eventually(lambda: resting.done() or driver.all(ev.Asked)[asked + len(self.asked) :]) is not True:
            question = driver.all(ev.Asked)[asked + len(self.asked)]
            self.asked.append(question.title)
            driver.submit(Answer(question.id, answer))
        self.results, self.status = driver.all(ev.ToolFinished)[finished:], resting.result().status
        self.shown = "\n".join(result.text for result in self.results)
        return self

    @property
    def all_ran(self):
        return bool(self.results) and all(result.ok for result in self.results)


@pytest.fixture
def user(harness, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    return User(harness)


@pytest.fixture
def sandbox():
    if not shutil.which("bwrap") or subprocess.run("bwrap --ro-bind / / --unshare-net true", shell=True).returncode:
        pytest.skip("bubblewrap does not run here")


@pytest.fixture
def no_sandbox(tmp_path_factory, monkeypatch):
    broken = tmp_path_factory.mktemp("bin") / "bwrap"
    broken.write_text("#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2\nexit 1\n")
    broken.chmod(0o755)
    monkeypatch.setenv("PATH", os.pathsep.join([str(broken.parent), os.environ["PATH"]]))
    if sys.platform != "linux":
        pytest.skip("only bubblewrap can be broken this way")


@pytest.fixture(params=["sandbox", "no_sandbox"])
def sandboxed(request):
    request.getfixturevalue(request.param)
    return request.param == "sandbox"
