"""Runs one procedure on one tree, in a fresh copy of the project that nothing else uses."""

import asyncio
import os
import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from sisyphus_agents.changes.snapshots import Snapshot
from sisyphus_agents.checks.spec import CheckSpec
from sisyphus_agents.proof.copies import Copy
from sisyphus_agents.proof.lab import Lab, NotRun
from sisyphus_agents.proof.scenario import Overlay, Scenario
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.examples import ExampleState, Procedure
from sisyphus_agents.protocol.text import clip
from sisyphus_agents.workspace.confinement import Confinement
from sisyphus_agents.workspace.shell import Finished

SECONDS = 30
_OUTPUT_BYTES = 8_000
_AT_ONCE = max(2, min(os.cpu_count() or 1, 4))
_OWNER = "examples"

Ending = Literal["passed", "failed", "timed out", "blocked"]  # a blocked one was stopped by the sandbox


class Trial(Data, frozen=True):
    """How a procedure ended on one tree."""

    ending: Ending
    output: str
    exit_code: int | None = None
    screenshot: str = ""

    @property
    def state(self) -> ExampleState:
        return "passed" if self.ending == "passed" else "failed"

    @property
    def text(self) -> str:
        """The output, and then how it ended."""
        endings = {
            "passed": "[Exit code 0]",
            "failed": f"[Exit code {self.exit_code}]",
            "timed out": "[It ran out of time]",
            "blocked": "[The sandbox stopped it: there is no network, and secrets are hidden]",
        }
        return f"{self.output.rstrip()}\n{endings[self.ending]}".lstrip("\n")


@dataclass(frozen=True)
class Tree:
    """A snapshot of the project, with some files replaced."""

    snapshot: Snapshot
    overlay: Overlay


class ExampleRunner:
    def __init__(self, lab: Lab) -> None:
        self._site = lab.site
        self._copies = lab.copies
        self._slots = asyncio.Semaphore(_AT_ONCE)

    async def tree(self, scenario: Scenario) -> Tree:
        """Return a scenario's tree, made from the project as it stands. Raises NotRun."""
        try:
            snapshot = await self._site.snapshot()
        except OSError as error:
            raise NotRun(str(error)) from error
        return Tree(snapshot, await asyncio.to_thread(lambda: scenario.overlay))

    async def run(self, procedure: Procedure, tree: Tree) -> Trial:
        """Run a procedure from the root of a tree. Raises NotRun."""
        try:
            granted = await self._site.permit_example(procedure.command)
            async with self._slots, self._copies.laid_alone(tree.snapshot, tree.overlay, granted) as copy:
                finished = await self._run_in(copy, procedure.command, granted)
        except (OSError, Refusal) as error:
            raise NotRun(str(error)) from error
        return Trial(_ending_of(finished), clip(finished.output, _OUTPUT_BYTES), finished.exit_code)

    @asynccontextmanager
    async def folder_of(self, tree: Tree) -> AsyncIterator[Path]:
        """Hold a folder in which a tree's files can be read. Raises OSError."""
        async with self._copies.laid_alone(tree.snapshot, tree.overlay, Confinement()) as copy:
            yield copy.root

    async def _run_in(self, copy: Copy, command: str, granted: Confinement) -> Finished:
        site = self._site
        as_check = CheckSpec("example", command, site.root, SECONDS, "found")
        variables = await asyncio.to_thread(copy.variables, as_check)
        # What a run on one tree leaves in the temporary folder must not reach the run on another.
        temp = Path(tempfile.mkdtemp(prefix="x", dir=site.shell.temp))
        confinement = replace(copy.confine(granted), temp=temp)
        try:
            finished = await site.shell.run(
                command,
                cwd=confinement.copy or site.root,
                confinement=confinement,
                timeout=SECONDS,
                owner=_OWNER,
                env=variables,
            )
            if finished.leftovers:
                await finished.leftovers.kill()
            return finished
        finally:
            await asyncio.to_thread(shutil.rmtree, temp, ignore_errors=True)


def _ending_of(finished: Finished) -> Ending:
    if finished.timed_out:
        return "timed out"
    if finished.exit_code == 0:
        return "passed"
    return "blocked" if finished.denied else "failed"
