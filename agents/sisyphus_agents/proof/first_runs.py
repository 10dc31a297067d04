"""Runs the checks on the project as it stands: side by side where they are independent, and related tests first."""

import asyncio
import functools
import os
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from sisyphus_agents.checks.durations import Estimate
from sisyphus_agents.checks.related import related_tests
from sisyphus_agents.checks.report import Cutoff, Probe, TestResult, only
from sisyphus_agents.checks.runners import failures_so_far
from sisyphus_agents.checks.spec import CheckSpec
from sisyphus_agents.proof.change import Change
from sisyphus_agents.proof.lab import Lab, NotRun
from sisyphus_agents.proof.launch import Request, cancel_all
from sisyphus_agents.proof.run import ENOUGH_FAILURES, Run, select
from sisyphus_agents.proof.scenario import Again, Before
from sisyphus_agents.protocol.records import Check

PATIENCE_SECONDS = 3.0  # a suite that ends by then is never stopped at a failure
_POLL_SECONDS = 0.5
_PAUSE_FACTOR = 10  # a long report is read less often, by this many times what reading it takes
_MOST_FALSE_STARTS = 3  # failures that turn out to be old or flaky, after which the suite is left to finish
_RELATED_SECONDS = 45.0  # for the related tests of a suite that does not fit its limit
CUTOFF_SECONDS = 60.0  # after which they begin no further file, since their time was only guessed
_SHORT_SECONDS = 2.0  # a suite that is known to be this quick needs no order


@dataclass
class FirstRuns:
    change: Change
    checks: Sequence[CheckSpec]
    lab: Lab
    show: Callable[[Check], None]
    afresh: bool = False
    _runs: dict[CheckSpec, Run] = field(default_factory=dict)

    async def run(self) -> dict[CheckSpec, Run]:
        await self._in_turn([check for check in self.checks if check.kind == "build"])
        cores = asyncio.Semaphore(max(2, os.cpu_count() or 1))

        async def run_queue(queue: list[CheckSpec]) -> None:
            async with cores:
                await self._in_turn(queue)

        tasks = [asyncio.create_task(run_queue(queue)) for queue in _queues(self.checks)]
        try:
            await asyncio.gather(*tasks)
        finally:
            await cancel_all(tasks)
        if self.checks:
            await self.lab.remember_current(self.checks)
        return {check: self._runs[check] for check in self.checks}

    async def _in_turn(self, checks: Sequence[CheckSpec]) -> None:
        for check in checks:
            self.show(Check(check.name, check.command, "running"))
            earlier = None if self.afresh else await self.lab.earlier_run(check, self.change.watched_lines)
            self._runs[check] = earlier or await self._run(check)
            self.show(self._runs[check].check)

    async def _run(self, check: CheckSpec) -> Run:
        request = Request(check, check.timeout, lines=self.change.watched_lines)
        if check.kind not in ("tests", "unknown") or not self.change.texts:
            return await self.lab.run_current(request)
        request = replace(request, stop_when=functools.partial(self._until_a_test_is_broken, check))
        estimate = await asyncio.to_thread(self.lab.durations.estimate, check)
        is_short = estimate.is_measured and estimate.seconds < _SHORT_SECONDS
        related = [] if is_short else await asyncio.to_thread(self._related, check)
        if estimate.seconds < check.timeout or not related:
            run = await self._run_and_time(replace(request, first=related))
            return await self._run_related(request, related, estimate) if related and _is_only_slow(run) else run
        run = await self._run_related(request, related, estimate)
        if run.check.state == "no-tests" and not run.report.tests:
            return await self._run_and_time(request)  # it leaves those out, so it runs less than was thought
        return run

    async def _run_related(self, request: Request, related: list[str], estimate: Estimate) -> Run:
        changed_tests = [path for path in related if path in self.change.texts]
        nearest = estimate.fitting(related, min(_RELATED_SECONDS, request.seconds / 2))
        files = list(dict.fromkeys([*changed_tests, *nearest]))
        required = {*changed_tests, *nearest[:1]}
        cutoff = Cutoff(CUTOFF_SECONDS, [file for file in files if file not in required])
        run = await self._run_and_time(replace(request, selection=only(files), first=files, cutoff=cutoff))
        was_obeyed = run.report.runners and all(test.file in files for test in run.report.tests.values())
        return run if was_obeyed else replace(run, selection=None)

    async def _run_and_time(self, request: Request) -> Run:
        run = await self.lab.run_current(request)
        if run.report.stopped_early and not await self._has_broken_any(request.check, run.report.of("failed")):
            run = await self.lab.run_current(replace(request, stop_when=None))
        if run.report.tests:
            is_whole = request.selection is None and (run.is_whole or _is_only_slow(run))
            note = functools.partial(self.lab.durations.note, is_whole=is_whole)
            await asyncio.to_thread(note, request.check, run.report, run.check.seconds)
        return run

    def _related(self, check: CheckSpec) -> list[str]:
        folder = os.path.relpath(check.cwd, self.change.root)
        return related_tests(self.change.root, list(self.change.texts), "" if folder == "." else folder)

    async def _until_a_test_is_broken(self, check: CheckSpec, probe: Probe) -> None:
        """Return once a running suite has a failure that is the change's doing, since the rest can then wait."""
        await asyncio.sleep(PATIENCE_SECONDS)
        seen: set[str] = set()
        false_starts = 0
        while false_starts < _MOST_FALSE_STARTS:
            began = time.monotonic()
            failures = [test for test in await asyncio.to_thread(failures_so_far, probe) if test.name not in seen]
            pause = max(_POLL_SECONDS, _PAUSE_FACTOR * (time.monotonic() - began))
            if failures and await self._has_broken_any(check, failures):
                return
            seen.update(test.name for test in failures)
            false_starts += bool(failures)
            await asyncio.sleep(pause)
        await asyncio.Event().wait()

    async def _has_broken_any(self, check: CheckSpec, failures: list[TestResult]) -> bool:
        builds = [build for build, run in self._runs.items() if build.kind == "build" and run.passed]
        try:
            before = await self.lab.run(check, Before(self.change), select(failures), builds)
            new = [test for test in failures if not before.failure_of(test)]
            if not new:
                return False
            again = await self.lab.run(check, Again(), select(new[:ENOUGH_FAILURES]), builds)
        except NotRun:
            return False
        return any(again.failure_of(test) for test in new)


def _queues(checks: Sequence[CheckSpec]) -> list[list[CheckSpec]]:
    """Return the checks that must follow each other. Those that run a folder's code may share a port or a database."""
    queues: defaultdict[Hashable, list[CheckSpec]] = defaultdict(list)
    for check in checks:
        if check.kind in ("lint", "types"):
            queues[check.name].append(check)
        elif check.kind != "build":
            queues[check.cwd].append(check)
    return list(queues.values())


def _is_only_slow(run: Run) -> bool:
    """Say whether a suite ran out of time while its tests were still passing one after another."""
    busy_seconds = sum(test.seconds for test in run.report.tests.values())
    return run.timed_out and busy_seconds > 0.8 * run.check.seconds
