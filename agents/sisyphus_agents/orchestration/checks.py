"""Runs a check under the user's grants, in the workspace or on another tree, and reads its report."""

import asyncio
import os
import re
import shlex
import shutil
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.changes.objects import Objects
from sisyphus_agents.checks import runners
from sisyphus_agents.checks.known_failures import KnownFailures
from sisyphus_agents.checks.report import Probe, Report, current_test
from sisyphus_agents.checks.results import summarise
from sisyphus_agents.checks.spec import CheckSpec
from sisyphus_agents.evidence.comparison import CheckRun, Trial
from sisyphus_agents.evidence.other_tree import OtherTree
from sisyphus_agents.git.checkout import TrialCheckout
from sisyphus_agents.git.checkout.location import plain_name
from sisyphus_agents.git.checkout.variables import EDITABLE_PATH
from sisyphus_agents.loop.agent import Agent
from sisyphus_agents.loop.gate import admit_program
from sisyphus_agents.loop.runtime import Runtime, to_the_end
from sisyphus_agents.project.generated import ENVIRONMENT_NAMES
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.records import MAIN, Check
from sisyphus_agents.protocol.text import clip
from sisyphus_agents.tools.effects import Runs
from sisyphus_agents.workspace.confinement import Confinement, StandIn
from sisyphus_agents.workspace.processes.output import Output
from sisyphus_agents.workspace.sandbox.bubblewrap import can_layer
from sisyphus_agents.workspace.sandbox.caches import cargo_target
from sisyphus_agents.workspace.shell import Finished

_OWNER = "checks"
_STOPPED = "stopped by the sandbox"
_PROGRESS_SECONDS = 0.5
_GARBAGE_SECONDS = 15.0
Lines = Mapping[str, Sequence[int]]


class _Kept(Data, frozen=True):
    """A run in the workspace, with what its further runs need."""

    run: CheckRun
    commands: tuple[str, ...]
    lines: Lines
    confinement: Confinement | None
    trials: list[tuple[Trial, CheckRun]]

    def holds(self, tree: str, commands: tuple[str, ...], lines: Lines) -> bool:
        check = self.run.check
        if not tree or tree != check.tree or (lines and lines != self.lines):
            return False
        # A command can mend a failure from outside the tree, as by installing a package.
        return check.state == "passed" or (check.state != "blocked" and commands == self.commands)


def commands_run(runtime: Runtime) -> tuple[str, ...]:
    """Those of this turn's that could write."""
    return tuple(run.command for agent in runtime.agents.values() for run in agent.commands if run.could_write)


def _with_our_imports(command: str, setup: Path) -> str:
    """A command that sets PYTHONPATH itself would leave out our script, and a copy's own code."""
    ours = f"PYTHONPATH={shlex.quote(str(setup))}${{{EDITABLE_PATH}:+:${EDITABLE_PATH}}}:"
    return re.sub(r"\bPYTHONPATH=(?=\S)", lambda _: ours, command)


class CheckRunner:
    def __init__(self, runtime: Runtime, agent: Agent) -> None:
        self._runtime, self._agent, self._workspace = runtime, agent, agent.workspace
        self.known = KnownFailures(runtime.config.places.project_data / "checks.toml")
        self.standalone = False  # for `sisyphus check`: the user asked for the checks, and no file may change
        self.not_run: list[str] = []
        self._kept: dict[tuple[Path, str], _Kept] = {}  # the latest of each command
        self._declined: set[tuple[Path, str]] = set()
        self._other_tree = asyncio.Lock()

    def start_turn(self) -> None:
        self.known.start_turn()
        self.forget_refusals()

    def forget_refusals(self) -> None:
        self._declined.clear()

    async def run(self, wanted: CheckSpec, lines: Lines, *, reuse: bool = True, by_agent: bool = False) -> CheckRun:
        """A run of the same command on the same tree is reused. What an agent's own check changes is the agent's."""
        key, ledger = (wanted.cwd, wanted.command), self._workspace.ledger
        tree, commands = await ledger.tree(), commands_run(self._runtime)
        kept = self._kept.get(key)
        if not (reuse and kept and (kept.holds(tree, commands, lines) or key in self._declined)):
            try:
                run, confinement = await self._admit_and_run(wanted, lines, by_agent)
            except Refusal as refusal:
                self._declined.add(key)
                check = Check(wanted.name, wanted.command, "blocked", "not allowed to run", output=str(refusal))
                run, confinement = CheckRun(check, Report()), None
            run = CheckRun(replace(run.check, tree=tree), run.report)
            kept = self._kept[key] = _Kept(run, commands, lines, confinement, [])
        waived = kept.run.check.state == "failed" and not kept.run.check.by_test and self.known.is_waived(wanted)
        return CheckRun(replace(kept.run.check, name=wanted.name, waived=waived), kept.run.report)

    async def run_for_agent(
        self, wanted: CheckSpec, lines: Lines, confinement: Confinement, watch: Callable[[Output], None]
    ) -> Finished:
        """The agent's own call, which the gate has let through. The program need not run it again on this tree."""
        ledger = self._workspace.ledger
        tree = await ledger.tree()
        finished, report = await self._launch(wanted, confinement, Trial("", None), lines, watch)
        check = await asyncio.to_thread(self._judge, wanted, finished, report, True)
        if check.state != "blocked" and not finished.timed_out and not finished.leftovers:
            run = CheckRun(replace(check, tree=tree), report)
            self._kept[wanted.cwd, wanted.command] = _Kept(run, commands_run(self._runtime), lines, confinement, [])
        return finished

    async def run_trial(self, wanted: CheckSpec, trial: Trial, builds: Sequence[CheckSpec] = ()) -> CheckRun | None:
        """After `run`, and with the rights that it had. None where it is not possible, and `not_run` says why."""
        kept = self._kept[wanted.cwd, wanted.command]
        assert kept.confinement
        if trial.overlay == {} and not trial.is_control:
            return kept.run
        for earlier, run in kept.trials:
            if earlier.overlay == trial.overlay and earlier.selection in (None, trial.selection):
                return run
        try:
            if trial.overlay is None and not self._runs_in_a_copy:
                async with self._watching(by_agent=False):
                    run = await self._execute(wanted, kept.confinement, trial)
            elif trial.is_spoilt:
                run = await self._with_garbage(wanted, kept.confinement, trial, builds, kept.run.check.seconds)
            else:
                run = await self._on_other_tree(wanted, kept.confinement, trial, {}, builds)
            if run.check.state == "blocked" or run.report.leaked:
                raise OSError("it loaded the workspace's own code" if run.report.leaked else run.check.summary)
        except (OSError, Refusal) as error:
            if (task := asyncio.current_task()) and task.cancelling():  # it failed while Esc waited for it
                raise asyncio.CancelledError from error
            self.not_run.append(f"{wanted.name} {trial.stage}: {error}.")
            return None
        kept.trials.append((trial, run))
        return run

    async def _with_garbage(
        self,
        wanted: CheckSpec,
        confinement: Confinement,
        trial: Trial,
        builds: Sequence[CheckSpec],
        usual_seconds: float,
    ) -> CheckRun:
        """A runner may hang on garbage. Once it has named the file, there is nothing more to wait for."""
        brief = replace(wanted, timeout=min(wanted.timeout, _GARBAGE_SECONDS + 3 * usual_seconds))
        run = await self._on_other_tree(brief, confinement, trial, {}, builds)
        is_named = any(os.path.basename(path) in run.check.output for path in trial.overlay or ())
        if run.check.seconds < brief.timeout or is_named or brief == wanted:
            return run
        return await self._on_other_tree(wanted, confinement, trial, {}, builds)

    async def _admit_and_run(self, wanted: CheckSpec, lines: Lines, by_agent: bool) -> tuple[CheckRun, Confinement]:
        async def attempt(effect: Runs) -> tuple[CheckRun, Confinement]:
            confinement = await admit_program(self._runtime, effect, wanted.cwd, within=self._agent)
            assert confinement
            if self._runs_in_a_copy:
                return await self._on_other_tree(wanted, confinement, Trial("", {}), lines), confinement
            async with self._watching(by_agent):
                return await self._execute(wanted, confinement, Trial("", None), lines), confinement

        places = (one for one in (wanted.cwd, *wanted.cwd.parents) if one.is_relative_to(self._workspace.root))
        absent = [one / name for one in places for name in ENVIRONMENT_NAMES if not os.path.lexists(one / name)]
        run, confinement = await attempt(Runs(wanted.command, vouched=wanted.configured or self.standalone))
        if run.check.state == "blocked":  # an environment that it began to make would pass for a whole one
            for folder in absent:
                await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)
        if run.check.summary == _STOPPED:
            try:
                return await attempt(Runs(wanted.command, unsandboxed=True))
            except Refusal:
                self._declined.add((wanted.cwd, wanted.command))
        return run, confinement

    @property
    def _runs_in_a_copy(self) -> bool:
        return self.standalone and not self._workspace.ledger.problem

    def _watching(self, by_agent: bool) -> AbstractAsyncContextManager[None]:
        ledger = self._workspace.ledger
        return nullcontext() if self.standalone else ledger.command(MAIN) if by_agent else ledger.checking()

    async def _on_other_tree(
        self, wanted: CheckSpec, confinement: Confinement, trial: Trial, lines: Lines, builds: Sequence[CheckSpec] = ()
    ) -> CheckRun:
        snapshot, objects = await self._workspace.ledger.run(lambda it: (it.observe(), it.objects))
        if not snapshot:
            raise OSError("there is no snapshot of this folder")
        is_mounted = await self._workspace.shell.sandbox() == "bubblewrap" and not confinement.veil
        checkout = await self._checkout(objects, is_mounted)
        async with self._other_tree:
            tree = OtherTree(objects, checkout)
            mounts = await to_the_end(asyncio.to_thread(tree.lay_out, snapshot, trial.overlay or {}))
            if is_mounted:
                confinement = replace(confinement, writes=True, stand_in=StandIn(checkout.root, mounts))
            else:
                # A sandbox lets it write in the temporary folder, where the copy is, and keeps it from the workspace.
                writes = confinement.writes and not confinement.sandboxed
                confinement = replace(confinement, writes=writes, copy=checkout.root)
            for build in builds:
                built = await self._execute(build, confinement, trial)
                if built.check.state == "failed" and build.language == "python":
                    return built  # the tests would load the extension of before
            return await self._execute(wanted, confinement, trial, lines)

    async def _checkout(self, objects: Objects, is_mounted: bool) -> TrialCheckout:
        """Return the one copy that serves all of this workspace's other trees in turn."""
        root, shell = self._workspace.root, self._workspace.shell
        name = f"other-tree-{plain_name(root.name)}-{'mounted' if is_mounted else 'copied'}"
        hides_secrets = bool(await shell.sandbox())
        return TrialCheckout(
            root,
            objects.env,
            holder=(shell.private if is_mounted else shell.temp) / name,
            state=shell.private / f"{name}.git",
            is_mounted=is_mounted,
            is_secret=lambda path: hides_secrets and self._workspace.secrets.is_secret(path),
            can_layer=can_layer,
        )

    async def _execute(
        self, wanted: CheckSpec, confinement: Confinement, trial: Trial, lines: Lines | None = None
    ) -> CheckRun:
        finished, report = await self._launch(wanted, confinement, trial, lines or {})
        return CheckRun(await asyncio.to_thread(self._judge, wanted, finished, report, not trial.stage), report)

    async def _launch(
        self,
        wanted: CheckSpec,
        confinement: Confinement,
        trial: Trial,
        lines: Lines,
        watch: Callable[[Output], None] = lambda output: None,
    ) -> tuple[Finished, Report]:
        shell, root = self._workspace.shell, self._workspace.root
        setup, out = (Path(tempfile.mkdtemp(prefix="probe-", dir=folder)) for folder in (shell.private, shell.temp))
        mounted = confinement.stand_in.folder if confinement.stand_in else None
        copy = confinement.copy
        folder = str(wanted.cwd.relative_to(root))
        probe = Probe(copy or root, setup, out, lines, trial.selection, str(root) if copy else "", folder, mounted)
        try:
            env = await asyncio.to_thread(runners.prepare, probe)
            if trial.overlay is not None:  # caches that go by time stamps must not mix trees
                cache = self._runtime.config.places.project_data.resolve() / "cache"
                target = await asyncio.to_thread(cargo_target, root, wanted.cwd, cache / f"other-target-{root.name}")
                env |= {"PYTHONDONTWRITEBYTECODE": "1", "CARGO_TARGET_DIR": target, "UV_NO_SYNC": "1"}
            command = _with_our_imports(wanted.command, setup)
            async with self._showing_progress(wanted.name, trial.stage, out, watch) as on_start:
                finished = await shell.run(
                    command,
                    cwd=probe.cwd,
                    confinement=confinement,
                    timeout=wanted.timeout,
                    owner=_OWNER,
                    env=env,
                    on_start=on_start,
                )
            report = await asyncio.to_thread(runners.read, probe)
        finally:
            for one in (setup, out):
                shutil.rmtree(one, ignore_errors=True)
        unseen = [test for test in report.of("failed") if not test.file][:20]  # Go and Rust print none of them
        output = "\n".join([finished.output, *(f"FAILED {test.name}\n{test.output}" for test in unseen)])
        return replace(finished, output=clip(output, 40_000)), report

    @asynccontextmanager
    async def _showing_progress(
        self, name: str, stage: str, out: Path, watch: Callable[[Output], None]
    ) -> AsyncIterator[Callable[[Output], None]]:
        outputs: list[Output] = []

        def on_start(output: Output) -> None:
            outputs.append(output)
            watch(output)

        async def show() -> None:
            began = time.monotonic()
            while True:
                with suppress(OSError, ValueError):  # the runner is in the middle of a line
                    end = outputs[0].peek(600) if outputs else ""
                    seconds = round(time.monotonic() - began, 1)
                    self._runtime.emit(ev.CheckProgress(name, seconds, end, current_test(out), stage))
                await asyncio.sleep(_PROGRESS_SECONDS)

        task = asyncio.create_task(show())
        try:
            yield on_start
        finally:
            task.cancel()

    def _judge(self, wanted: CheckSpec, finished: Finished, report: Report, is_first_run: bool) -> Check:
        exit_code = -1 if finished.exit_code is None else finished.exit_code
        summary = summarise(wanted.command, finished.output, exit_code)
        failing, passing = report.of("failed"), report.of("passed")
        check = Check(wanted.name, wanted.command, "failed", summary.text, finished.exit_code, finished.output)
        check = replace(check, output_file=finished.output_file, seconds=round(finished.seconds, 2))
        if finished.timed_out:
            report.problem = report.problem or "it timed out"
            return replace(check, summary=f"timed out after {wanted.timeout:g} s")
        if finished.denied:
            return replace(check, state="blocked", summary=_STOPPED)
        if report.problem:
            return replace(check, summary=report.problem if not exit_code else summary.text)
        if failing or (passing and not exit_code):
            if is_first_run:
                self.known.note(wanted, summary.signature if exit_code else None)
            counts = ((len(failing), "failed"), (len(passing), "passed"), (len(report.of("skipped")), "skipped"))
            words = ", ".join(f"{number:,} {word}" for number, word in counts if number)
            return replace(check, state="failed" if failing else "passed", summary=words, by_test=True)
        if summary.could_not_run and not wanted.configured:
            return replace(check, state="blocked")
        if report.runners and not passing and (exit_code in (0, 5) or "Error 5" in finished.output[-200:]):
            return replace(check, state="no-tests", summary=f"no tests ran{', all skipped' if report.tests else ''}")
        was_known = is_first_run and self.known.note(wanted, summary.signature if exit_code else None)
        return replace(
            check, state="failed" if exit_code else "passed", already_failing=was_known and not wanted.configured
        )
