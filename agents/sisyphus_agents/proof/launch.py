"""Starts one check with a probe in its environment, shows its progress, and reads its report."""

import asyncio
import re
import shlex
import shutil
import tempfile
import time
from collections.abc import Callable, Coroutine, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import field
from msgspec.structs import replace

from sisyphus_agents.checks import runners
from sisyphus_agents.checks.report import Cutoff, Probe, Report, Selection, current_test
from sisyphus_agents.checks.spec import CheckSpec
from sisyphus_agents.git.checkout.variables import EDITABLE_PATH
from sisyphus_agents.proof.run import Run, judge
from sisyphus_agents.proof.site import Site
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.events import CheckProgress
from sisyphus_agents.protocol.text import clip
from sisyphus_agents.workspace.confinement import Confinement
from sisyphus_agents.workspace.processes.output import Output
from sisyphus_agents.workspace.sandbox.launch import AGENT_VARIABLE
from sisyphus_agents.workspace.shell import Finished

Lines = Mapping[str, Sequence[int]]
_OWNER = "checks"
_PROGRESS_SECONDS = 0.5
_OUTPUT_CHARACTERS = 40_000


class Request(Data, frozen=True):
    """How a check is to be run."""

    check: CheckSpec
    seconds: float
    stage: str = ""
    selection: Selection | None = None
    lines: Lines = field(default_factory=dict)  # whose running is to be measured
    first: Sequence[str] = ()  # test files to run before the rest
    test_seconds: float | None = None
    cutoff: Cutoff | None = None
    leaves_out_linters: bool = False
    variables: Mapping[str, str] = field(default_factory=dict)
    on_start: Callable[[Output], None] = lambda output: None
    # Is given the probe that the runners report to. The check is stopped if this returns before it has ended.
    stop_when: Callable[[Probe], Coroutine[Any, Any, None]] | None = None


class Launch:
    def __init__(self, site: Site, request: Request, confinement: Confinement) -> None:
        self._site = site
        self._request = request
        self._confinement = confinement
        self._output: Output | None = None
        self._began = time.monotonic()
        self._was_stopped = False

    async def run(self) -> tuple[Run, Finished]:
        request = self._request
        probe = self._new_probe()
        progress = asyncio.create_task(self._show_progress(probe.out))
        try:
            variables = await asyncio.to_thread(runners.prepare, probe)
            finished = await self._until_end(probe, {**variables, **request.variables})
            report = await asyncio.to_thread(runners.read, probe)
        finally:
            progress.cancel()
            for folder in (probe.setup, probe.out):
                shutil.rmtree(folder, ignore_errors=True)
        if self._was_stopped:
            report.stopped_early = True
            report.problem = ""
        finished = _with_unprinted_failures(finished, report)
        check = await asyncio.to_thread(judge, request.check, finished, report, request.seconds)
        return Run(check, report, _without(request.selection, report.cut_off)), finished

    def _new_probe(self) -> Probe:
        site, request, confinement = self._site, self._request, self._confinement
        return Probe(
            root=confinement.copy or site.root,
            setup=Path(tempfile.mkdtemp(prefix="probe-", dir=site.shell.private)),
            out=Path(tempfile.mkdtemp(prefix="probe-", dir=site.shell.temp)),
            lines=request.lines,
            selection=request.selection,
            copy_of=str(site.root) if confinement.copy else "",
            folder=str(request.check.cwd.relative_to(site.root)),
            mounted=confinement.stand_in.folder if confinement.stand_in else None,
            first=request.first,
            test_seconds=request.test_seconds,
            cutoff=request.cutoff,
            command=request.check.command,
            leaves_out_linters=request.leaves_out_linters,
        )

    async def _until_end(self, probe: Probe, variables: Mapping[str, str]) -> Finished:
        command = self._site.shell.run(
            _with_our_imports(self._request.check.command, probe.setup),
            cwd=probe.cwd,
            confinement=self._confinement,
            timeout=self._request.seconds,
            owner=_OWNER,
            env={**variables, AGENT_VARIABLE: ""},  # a check gives the same result whoever runs it
            on_start=self._note_start,
        )
        if not self._request.stop_when:
            return await command
        running = asyncio.create_task(command)
        watching = asyncio.create_task(self._request.stop_when(probe))
        try:
            await asyncio.wait([running, watching], return_when=asyncio.FIRST_COMPLETED)
        finally:
            await cancel_all([running, watching])
        if not running.cancelled():
            return running.result()
        watching.result()
        self._was_stopped = True
        output = self._output.take()[0] if self._output else ""
        await self._site.shell.learn_output(self._request.check.command, output)
        return Finished(1, output, "", time.monotonic() - self._began, timed_out=False, denied=False)

    def _note_start(self, output: Output) -> None:
        self._output = output
        self._request.on_start(output)

    async def _show_progress(self, out: Path) -> None:
        request = self._request
        while True:
            with suppress(OSError, ValueError):  # the runner is in the middle of a line
                end = self._output.peek(600) if self._output else ""
                seconds = round(time.monotonic() - self._began, 1)
                self._site.on_progress(
                    CheckProgress(request.check.name, seconds, end, current_test(out), request.stage)
                )
            await asyncio.sleep(_PROGRESS_SECONDS)


async def cancel_all(tasks: Sequence[asyncio.Task[Any]]) -> None:
    """Cancel those that have not ended, and wait until their processes are gone."""
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


def _without(selection: Selection | None, files: set[str]) -> Selection | None:
    if selection is None:
        return None
    return {file: titles for file, titles in selection.items() if file not in files}


def _with_our_imports(command: str, setup: Path) -> str:
    """A command that sets PYTHONPATH itself would leave out our script, and a copy's own code."""
    ours = f"PYTHONPATH={shlex.quote(str(setup))}${{{EDITABLE_PATH}:+:${EDITABLE_PATH}}}:"
    return re.sub(r"\bPYTHONPATH=(?=\S)", lambda _: ours, command)


def _with_unprinted_failures(finished: Finished, report: Report) -> Finished:
    """Go and Rust write their failures to the report in place of the output."""
    unprinted = [f"FAILED {test.name}\n{test.output}" for test in report.of("failed") if not test.file]
    return replace(finished, output=clip("\n".join([finished.output, *unprinted[:20]]), _OUTPUT_CHARACTERS))
