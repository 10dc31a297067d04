"""Runs checks on scenarios, each at most once on a tree, and keeps the results while the project's files stay."""

import asyncio
import os
import shutil
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.checks.durations import Durations
from sisyphus_agents.checks.known_failures import KnownFailures
from sisyphus_agents.checks.report import Report, Selection
from sisyphus_agents.checks.spec import CheckSpec
from sisyphus_agents.project.generated import ENVIRONMENT_NAMES
from sisyphus_agents.proof.copies import Copies, Copy, tree_key
from sisyphus_agents.proof.launch import Launch, Lines, Request
from sisyphus_agents.proof.memory import Memory, Outcome
from sisyphus_agents.proof.page_memory import PageMemory
from sisyphus_agents.proof.run import Run, is_selected
from sisyphus_agents.proof.scenario import Again, Control, Scenario
from sisyphus_agents.proof.site import Site
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.records import Check
from sisyphus_agents.workspace.confinement import Confinement
from sisyphus_agents.workspace.shell import Finished

# Another tree gets this many times as long as the new one took, and these seconds more for a busy machine.
TIME_FACTOR = 3
GRACE_SECONDS = 8.0
_EXAMPLES_AT_ONCE = max(2, min(os.cpu_count() or 1, 4))

Recording = Callable[[], AbstractAsyncContextManager[None]]


class NotRun(Exception):
    """A check could not be run on another tree. The message says why."""


@dataclass
class _Record:
    """A check's run on the project as it stands, and the runs on other trees that followed it."""

    tree: str
    commands: tuple[str, ...]
    lines: Lines
    granted: Confinement | None = None
    run: Run | None = None  # None while it runs
    others: dict[Hashable, list[Run]] = field(default_factory=dict)  # by tree

    def holds_for(self, wanted: "_Record") -> bool:
        if not (self.run and self.tree and self.tree == wanted.tree) or (wanted.lines and wanted.lines != self.lines):
            return False
        return self.run.passed or (self.run.check.state != "blocked" and self.commands == wanted.commands)


class Lab:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.known_failures = KnownFailures(site.data / "checks.toml")
        self.durations = Durations(site.data, site.root)
        self.copies = Copies(site)
        self.pages = PageMemory(site.root, site.objects)
        self.example_slots = asyncio.Semaphore(_EXAMPLES_AT_ONCE)
        self._records: dict[tuple[Path, str], _Record] = {}
        self._refused: set[tuple[Path, str]] = set()
        self._asking = asyncio.Lock()
        self._memory: Memory | None = None

    @property
    def left_out(self) -> list[str]:
        """The ignored paths that this proof's copies lacked, since they are too large."""
        return sorted(self.copies.left_out)

    def start_turn(self) -> None:
        self.known_failures.start_turn()
        self.forget_refusals()

    def forget_refusals(self) -> None:
        self._refused.clear()

    def start_proof(self) -> None:
        self.copies.forget_trees()

    async def earlier_run(self, check: CheckSpec, lines: Lines) -> Run | None:
        """Return the run of the same command on these very files, or the user's refusal of it."""
        record = self._records.get(_key(check))
        if record and record.run and (_key(check) in self._refused or record.holds_for(await self._new_record(lines))):
            return self._as_seen_now(check, record.run)
        return None

    async def run_current(self, request: Request, recording: Recording | None = None) -> Run:
        """Run a check on the project as it stands. `recording` takes the place of the site's own."""
        check = request.check
        record = self._records[_key(check)] = await self._new_record(request.lines)
        try:
            run = await self._run_permitted(request, record, recording)
        except Refusal as refusal:
            self._refused.add(_key(check))
            run = _blocked(check, "not allowed to run", str(refusal))
        return await self._keep(check, record, run)

    async def run_granted(self, request: Request, granted: Confinement) -> Finished:
        """Run a check in place for an agent that was let run it. The proof then need not run it again."""
        record = await self._new_record(request.lines)
        record.granted = granted
        run, finished = await Launch(self.site, request, granted).run()
        if run.check.state != "blocked" and not finished.timed_out and not finished.leftovers:
            self._records[_key(request.check)] = record
            await self._keep(request.check, record, run)
        return finished

    async def run(
        self, check: CheckSpec, scenario: Scenario, selection: Selection | None, builds: Sequence[CheckSpec] = ()
    ) -> Run:
        """Run a check on another tree, or return an earlier run there that covers the selection. Raises NotRun.

        It comes after `run_current`, and has the rights that that run had.
        """
        record = self._records[_key(check)]
        overlay = await asyncio.to_thread(lambda: scenario.overlay)
        if record.run and not overlay and not self._needs_its_own_run(scenario):
            return record.run
        if selection is None and record.run:
            selection = record.run.selection  # no other tree runs more tests than the new one did
        # A second try beside the suite may have been disturbed by it, so it does not stand for one on its own.
        second_try = isinstance(scenario, Again) and ("alone" if record.run else "beside the suite")
        earlier = record.others.setdefault((tree_key(overlay), second_try), [])
        for run in earlier:
            if _covers(run, selection, record.run):
                return run
        try:
            run = await self._run_other(_request_for(check, scenario, selection, record.run), scenario, record, builds)
        except (OSError, Refusal) as error:
            raise NotRun(str(error)) from error
        if run.report.leaked:
            raise NotRun("it loaded the workspace's own code")
        if run.check.state == "blocked":
            raise NotRun(run.check.summary)
        earlier.append(run)
        if overlay and not scenario.is_sabotage:
            await asyncio.to_thread((await self._current_memory()).note, check, overlay, run)
        return run

    async def remember_current(self, checks: Sequence[CheckSpec]) -> None:
        """Keep these checks' results on the project as it stands, for a later proof in which it is the old code."""
        with suppress(OSError):  # with no snapshot, nothing names the tree
            memory = await self._current_memory()
            await asyncio.to_thread(memory.forget_old)
            for check in checks:
                record = self._records[_key(check)]
                is_of_this_tree = not self.site.in_place or record.tree == memory.snapshot.tree
                if record.run and is_of_this_tree:
                    await asyncio.to_thread(memory.note, check, {}, record.run)

    async def recall(self, check: CheckSpec, scenario: Scenario) -> Outcome:
        """Return what recent runs of a check showed on a tree. Nothing is run."""
        try:
            memory = await self._current_memory()
        except OSError:
            return Outcome()
        return await asyncio.to_thread(lambda: memory.recall(check, scenario.overlay))

    async def _current_memory(self) -> Memory:
        snapshot = await self.copies.snapshot()
        if not (self._memory and self._memory.snapshot is snapshot):
            self._memory = Memory(self.site, snapshot)
        return self._memory

    def _needs_its_own_run(self, scenario: Scenario) -> bool:
        return isinstance(scenario, Again) or (isinstance(scenario, Control) and bool(self.site.in_place))

    async def _new_record(self, lines: Lines) -> _Record:
        in_place = self.site.in_place
        return _Record(await in_place.tree(), in_place.commands(), lines) if in_place else _Record("", (), lines)

    async def _keep(self, check: CheckSpec, record: _Record, run: Run) -> Run:
        result = replace(run.check, tree=record.tree)
        if result.state in ("passed", "failed") and not result.obstacle:
            was_known = self.known_failures.note(check, result.signature or None)
            if not (result.by_test or check.configured):
                result = replace(result, already_failing=was_known)
        record.run = replace(run, check=result)
        return self._as_seen_now(check, record.run)

    def _as_seen_now(self, check: CheckSpec, run: Run) -> Run:
        is_waived = run.failed and not run.check.by_test and self.known_failures.is_waived(check)
        return replace(run, check=replace(run.check, name=check.name, waived=is_waived))

    async def _run_permitted(self, request: Request, record: _Record, recording: Recording | None) -> Run:
        check = request.check
        absent = _absent_environments(self.site.root, check.cwd) if self.site.in_place else []
        record.granted = await self._permit(check, outside_sandbox=False)
        run = await self._run_as_it_stands(request, record.granted, recording)
        if run.check.state == "blocked":  # an environment that it began to make would pass for a whole one
            for folder in absent:
                await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)
        if run.check.obstacle != "sandbox":
            return run
        try:
            record.granted = await self._permit(check, outside_sandbox=True)
        except Refusal:
            self._refused.add(_key(check))
            return run
        return await self._run_as_it_stands(request, record.granted, recording)

    async def _permit(self, check: CheckSpec, *, outside_sandbox: bool) -> Confinement:
        async with self._asking:  # the answer to one question may cover the next
            return await self.site.permit(check, outside_sandbox=outside_sandbox)

    async def _run_as_it_stands(self, request: Request, granted: Confinement, recording: Recording | None) -> Run:
        if self.site.in_place:
            async with (recording or self.site.in_place.recording)():
                return (await Launch(self.site, request, granted).run())[0]
        try:
            async with self.copies.laid_with({}, granted) as copy:
                return await self._run_in(copy, request, granted)
        except OSError as error:
            if not granted.sandboxed:
                return _blocked(request.check, f"the project could not be copied: {error}", "")
        return (await Launch(self.site, request, replace(granted, writes=False)).run())[0]

    async def _run_other(
        self, request: Request, scenario: Scenario, record: _Record, builds: Sequence[CheckSpec]
    ) -> Run:
        """Lay a scenario's files over a copy of the project, build it, and run the check there. Raises NotRun."""
        granted = record.granted
        assert granted
        if isinstance(scenario, Again) and record.run and self.site.in_place:
            return await self._run_as_it_stands(request, granted, None)
        async with self.copies.laid_with(scenario.overlay, granted) as copy:
            failed_builds = await self._build(copy, builds, scenario.stage)
            for build, built in failed_builds:
                if build.language == "python":  # the tests would load the extension that was copied
                    return built
            run = copy.builds.get(request.check.name) or await self._run_in(copy, request, granted)
            if run.timed_out and _may_still_be_compiling(run, record.run) and not scenario.is_sabotage:
                run = await self._run_in(copy, replace(request, seconds=request.check.timeout), granted)
        if failed_builds and scenario.is_sabotage and not run.failed:
            raise NotRun("it did not build, so the tests may have loaded an earlier build")
        return run

    async def _build(self, copy: Copy, builds: Sequence[CheckSpec], stage: str) -> list[tuple[CheckSpec, Run]]:
        """Run the builds that this tree has not had, and return those that fail on it."""
        async with copy.lock:
            for build in builds:
                granted = self._records[_key(build)].granted
                if granted and build.name not in copy.builds:
                    await self._run_in(copy, Request(build, build.timeout, stage), granted)
        return [(build, copy.builds[build.name]) for build in builds if copy.builds[build.name].failed]

    async def _run_in(self, copy: Copy, request: Request, granted: Confinement) -> Run:
        variables = await asyncio.to_thread(copy.variables, request.check)
        run, _ = await Launch(self.site, replace(request, variables=variables), copy.confine(granted)).run()
        if request.check.kind == "build":
            copy.builds[request.check.name] = run
        if request.check.kind_shown_by(run.report) in ("tests", "unknown"):
            run = replace(run, rewritten=await asyncio.to_thread(copy.rewritten_files))
        return run


def _key(check: CheckSpec) -> tuple[Path, str]:
    return check.cwd, check.command


def _blocked(check: CheckSpec, summary: str, output: str) -> Run:
    return Run(Check(check.name, check.command, "blocked", summary, output=output, obstacle="refused"), Report())


def _absent_environments(root: Path, cwd: Path) -> list[Path]:
    folders = [folder for folder in (cwd, *cwd.parents) if folder.is_relative_to(root)]
    return [folder / name for folder in folders for name in ENVIRONMENT_NAMES if not os.path.lexists(folder / name)]


def _covers(run: Run, selection: Selection | None, current: Run | None) -> bool:
    """Say whether a run has answered for these tests. A runner may have run more than it was asked to."""
    if run.report.lacks_linters and current and selection == current.selection:
        return False
    if run.selection == selection or not (run.report.runners or run.timed_out):
        return True
    if not run.is_whole:
        return False
    if run.selection is None:
        return True
    if selection is None:
        return bool(current and current.report.tests.keys() <= run.report.tests.keys())
    return all(_has_run(run, file, titles) for file, titles in selection.items())


def _has_run(run: Run, file: str, titles: frozenset[str] | None) -> bool:
    if run.selection and file in run.selection and run.selection[file] is None:
        return True
    reported = {test.title for test in run.report.tests.values() if test.file in (file, "")}
    return titles is not None and titles <= reported


def _request_for(check: CheckSpec, scenario: Scenario, selection: Selection | None, current: Run | None) -> Request:
    """Return a request with a time limit that is a small multiple of the same run on the new tree."""
    if current is None or check.kind == "build":
        return Request(check, check.timeout, scenario.stage, selection)
    if check.kind in ("lint", "types") and not (current.report.runners or scenario.is_sabotage):
        # It runs no code that could hang, but its cache may be cold, or locked by the tests beside it.
        return Request(check, check.timeout, scenario.stage, selection)
    seconds = current.check.seconds
    test_seconds = None
    if current.check.by_test and not scenario.has_old_tests:
        tests = current.report.tests.values()
        test_seconds = GRACE_SECONDS / 2 + TIME_FACTOR * max(test.seconds for test in tests)
        left_out = sum(test.seconds for test in tests if test.file and not is_selected(test, selection))
        seconds = max(seconds - left_out, seconds / TIME_FACTOR)  # a runner may run more than it is asked to
    limit = min(check.timeout, GRACE_SECONDS + TIME_FACTOR * seconds + (test_seconds or 0))
    only_tests = current.check.by_test and selection != current.selection
    return Request(check, limit, scenario.stage, selection, test_seconds=test_seconds, leaves_out_linters=only_tests)


def _may_still_be_compiling(run: Run, current: Run | None) -> bool:
    """A copy's caches start cold, so time that ran out before any test began shows no hang."""
    has_begun = run.report.tests or run.report.problem or run.report.unfinished
    return bool(current and current.check.by_test and not has_begun)
