"""Runs one procedure on one tree, in a fresh copy of the project that nothing else uses."""

import asyncio
import shlex
import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.checks.spec import CheckSpec
from sisyphus_agents.proof.copies import Copy
from sisyphus_agents.proof.lab import Lab, NotRun
from sisyphus_agents.proof.pages import album
from sisyphus_agents.proof.pages.errand import Errand, why_no_pages
from sisyphus_agents.proof.pages.wording import describe
from sisyphus_agents.proof.scenario import Scenario
from sisyphus_agents.proof.trial import Ending, Tree, Trial
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.examples import Procedure
from sisyphus_agents.protocol.text import clip, headline
from sisyphus_agents.workspace.confinement import Confinement
from sisyphus_agents.workspace.shell import Finished

SECONDS = 30
PAGE_SECONDS = 90
_OUTPUT_BYTES = 8_000
_OWNER = "examples"


class ExampleRunner:
    def __init__(self, lab: Lab) -> None:
        self._site = lab.site
        self._copies = lab.copies
        self._pages = lab.pages
        self._slots = lab.example_slots

    async def tree(self, scenario: Scenario) -> Tree:
        """Return a scenario's tree, made from the project as it stands. Raises NotRun."""
        try:
            snapshot = await self._site.snapshot()
        except OSError as error:
            raise NotRun(str(error)) from error
        return Tree(snapshot, await asyncio.to_thread(lambda: scenario.overlay), scenario.is_sabotage)

    async def run(self, procedure: Procedure, tree: Tree) -> Trial:
        """Run a procedure from the root of a tree. Raises NotRun."""
        try:
            if procedure.command:
                return await self._run_command(procedure.command, tree)
            return await self._visit_page(procedure, tree)
        except (OSError, Refusal) as error:
            raise NotRun(str(error)) from error

    async def run_on_old(self, procedure: Procedure, tree: Tree) -> Trial:
        """Do the same on the code without the change, where a page is opened only once. Raises NotRun."""
        if procedure.command:
            return await self.run(procedure, tree)
        if trial := await asyncio.to_thread(self._pages.recall_old, procedure, tree):
            return trial
        trial = await self.run(procedure, tree)
        await asyncio.to_thread(self._pages.note_old, procedure, tree, trial)
        return trial

    @asynccontextmanager
    async def folder_of(self, tree: Tree) -> AsyncIterator[Path]:
        """Hold a folder in which a tree's files can be read. Raises OSError."""
        async with self._copies.laid_alone(tree.snapshot, tree.overlay, Confinement()) as copy:
            yield copy.root

    async def _run_command(self, command: str, tree: Tree) -> Trial:
        granted = await self._site.permit_example(command)
        finished = await self._run_on_copy(command, tree, granted, SECONDS)
        return Trial(_ending_of(finished), clip(finished.output, _OUTPUT_BYTES), finished.exit_code)

    async def _visit_page(self, procedure: Procedure, tree: Tree) -> Trial:
        if lacking := why_no_pages():
            raise NotRun(lacking)
        # The script is a program too, so the rules and the user are shown both.
        granted = await self._site.permit_example(f"{procedure.serve} &\npython -c {shlex.quote(procedure.page)}")
        with Errand(procedure.serve, procedure.page, self._site.shell.temp, PAGE_SECONDS) as errand:
            finished = await self._run_on_copy(errand.command, tree, granted, PAGE_SECONDS)
            visit = errand.visit()
            screenshot = await asyncio.to_thread(album.keep, self._site, errand.screenshot())
        if visit is None:
            raise NotRun(f"the page's driver gave no result. {headline(finished.output[-300:], 300)}".strip())
        if visit.ending == "no-browser":
            raise NotRun(describe(visit))
        ending = "timed out" if visit.ending == "timed-out" else _ending_of(finished)
        trial = Trial(ending, describe(visit), screenshot=screenshot, visit=visit)
        if finished.hidden:
            trial = replace(trial, why_blocked=finished.hidden.advice)
        if tree.is_sabotage and procedure in self._pages.last_passed:
            return trial.held_against(self._pages.last_passed[procedure])
        if ending == "passed":
            self._pages.last_passed[procedure] = trial
        return trial

    async def _run_on_copy(self, command: str, tree: Tree, granted: Confinement, seconds: float) -> Finished:
        async with self._slots, self._copies.laid_alone(tree.snapshot, tree.overlay, granted) as copy:
            return await self._run_in(copy, command, granted, seconds)

    async def _run_in(self, copy: Copy, command: str, granted: Confinement, seconds: float) -> Finished:
        site = self._site
        as_check = CheckSpec("example", command, site.root, seconds, "found")
        variables = await asyncio.to_thread(copy.variables, as_check)
        # What a run on one tree leaves in the temporary folder must not reach the run on another.
        temp = Path(tempfile.mkdtemp(prefix="x", dir=site.shell.temp))
        confinement = replace(copy.confine(granted), temp=temp)
        try:
            finished = await site.shell.run(
                command,
                cwd=confinement.copy or site.root,
                confinement=confinement,
                timeout=seconds,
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
