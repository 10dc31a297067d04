"""Runs one check under the user's grants, and remembers which were failing."""

import asyncio
import contextlib

from msgspec.structs import replace

from sisyphus_agents.config.files import read_toml, write_toml
from sisyphus_agents.evidence.detect import Wanted
from sisyphus_agents.evidence.results import summarise
from sisyphus_agents.loop.gate import admit_program
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import Refusal, UsageError
from sisyphus_agents.protocol.records import MAIN, Check
from sisyphus_agents.protocol.text import clip
from sisyphus_agents.tools.effects import Runs
from sisyphus_agents.workspace.shell import Finished

_OWNER = "checks"


class _CheckRun(Data, frozen=True):
    check: Check
    commands: tuple[str, ...]

    def holds(self, tree: str, commands: tuple[str, ...]) -> bool:
        if not tree or tree != self.check.tree:
            return False
        # A command can mend a failure from outside the tree, as by installing a package.
        return self.check.state == "passed" or (self.check.state != "blocked" and commands == self.commands)


def commands_run(runtime: Runtime) -> tuple[str, ...]:
    """Those of this turn's that could write."""
    return tuple(run.command for agent in runtime.agents.values() for run in agent.commands if run.could_write)


class CheckRunner:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._file = runtime.config.places.project_data / "checks.toml"
        self._runs: dict[str, _CheckRun] = {}  # the latest of each command
        self._failing_before: dict[str, str] | None = None
        self._declined: set[str] = set()

    def start_turn(self) -> None:
        self._failing_before = None
        self.forget_refusals()

    def forget_refusals(self) -> None:
        self._declined.clear()

    async def run(self, wanted: Wanted, *, reuse: bool = True, by_agent: bool = False) -> Check:
        """A run of the same command on the same tree is reused. What an agent's own check changes is the agent's."""
        key, tree, commands = (
            self._key(wanted),
            await self._runtime.workspace.ledger.tree(),
            commands_run(self._runtime),
        )
        if reuse and (earlier := self._runs.get(key)) and (earlier.holds(tree, commands) or key in self._declined):
            return self._with_waiver(wanted, replace(earlier.check, name=wanted.name))
        check = Check(wanted.name, wanted.command, "blocked", tree=tree)
        try:
            finished = await self._execute(wanted, by_agent)
        except Refusal as refusal:
            self._declined.add(key)
            check = replace(check, summary="not allowed to run", output=str(refusal))
        else:
            check = await asyncio.to_thread(self._judge, wanted, check, finished)
        self._runs[key] = _CheckRun(check, commands)
        return self._with_waiver(wanted, check)

    def waive(self, check: Check) -> None:
        known = read_toml(self._file)
        failing = known.get("failing", {})
        waived = {
            key: failing[key]
            for key, run in self._runs.items()
            if run.check.command == check.command and key in failing
        }
        if not waived:
            raise Refusal("Run the checks again first, so that the waiver covers this very failure.")
        write_toml(self._file, known | {"waived": known.get("waived", {}) | waived})

    async def _execute(self, wanted: Wanted, by_agent: bool) -> Finished:
        finished = await self._attempt(wanted, Runs(wanted.command, vouched=wanted.configured), by_agent)
        if finished.denied:
            try:
                return await self._attempt(wanted, Runs(wanted.command, unsandboxed=True), by_agent)
            except Refusal:
                self._declined.add(self._key(wanted))
        return finished

    async def _attempt(self, wanted: Wanted, effect: Runs, by_agent: bool) -> Finished:
        workspace = self._runtime.workspace
        confinement = await admit_program(self._runtime, effect, wanted.cwd)
        assert confinement
        async with workspace.ledger.command(MAIN) if by_agent else workspace.ledger.checking():
            return await workspace.shell.run(
                wanted.command, cwd=wanted.cwd, confinement=confinement, timeout=wanted.timeout, owner=_OWNER
            )

    def _judge(self, wanted: Wanted, check: Check, finished: Finished) -> Check:
        exit_code = -1 if finished.exit_code is None else finished.exit_code
        summary = summarise(wanted.command, finished.output, exit_code)
        check = replace(
            check,
            summary=summary.text,
            exit_code=finished.exit_code,
            output=clip(finished.output, 40_000),
            output_file=finished.output_file,
            seconds=round(finished.seconds, 2),
        )
        if finished.timed_out:
            return replace(check, state="failed", summary=f"timed out after {wanted.timeout:g} s")
        if finished.denied:
            return replace(check, summary="stopped by the sandbox")
        if summary.could_not_run and not wanted.configured:
            return check
        if summary.no_tests:
            return replace(check, state="no-tests")
        failure = summary.signature if exit_code else None
        known_before = self._remember(self._key(wanted), failure)
        already = failure is not None and failure == known_before and not wanted.configured
        return replace(check, state="passed" if failure is None else "failed", already_failing=already)

    def _remember(self, key: str, failure: str | None) -> str | None:
        """Notes how a command fails now, and gives how it was known to fail before this turn."""
        known = read_toml(self._file)
        failing = dict(known.get("failing", {}))
        if self._failing_before is None:
            self._failing_before = dict(failing)
        if failing.pop(key, None) != failure:
            with contextlib.suppress(UsageError):  # a full disk must not turn a failure into no result
                write_toml(self._file, known | {"failing": failing | ({} if failure is None else {key: failure})})
        return self._failing_before.get(key)

    def _with_waiver(self, wanted: Wanted, check: Check) -> Check:
        if check.state != "failed":
            return check
        known, key = read_toml(self._file), self._key(wanted)
        waiver = known.get("waived", {}).get(key)
        return replace(check, waived=waiver is not None and waiver == known.get("failing", {}).get(key))

    @staticmethod
    def _key(wanted: Wanted) -> str:
        return f"{wanted.cwd}: {wanted.command}"
