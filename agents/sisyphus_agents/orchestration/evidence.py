"""No evidence, not done: the program's own verdict on the files as they now stand."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from msgspec.structs import replace

from sisyphus_agents.evidence.detect import Wanted, definers, wanted_checks
from sisyphus_agents.evidence.invariants import judge
from sisyphus_agents.evidence.tree import whole_file
from sisyphus_agents.evidence.verdict import Facts, decide
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.orchestration.checks import CheckRunner, commands_run
from sisyphus_agents.orchestration.rounds import Nudge
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.records import Change, Check, Evidence, Violation
from sisyphus_agents.protocol.text import clip, headline

Inspector = Callable[[tuple[Change, ...]], Awaitable[list[Violation]]]
_FAILURE_BYTES = 12_000


class EvidenceGate:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._ledger = runtime, runtime.workspace.ledger
        self.runner = CheckRunner(runtime)
        self.inspectors: list[Inspector] = []  # find violations in changed files, beside the invariants
        self._gathering: asyncio.Task[Facts] | None = None
        self._latest: tuple[object, Facts] | None = None
        self._waived = {one.id for one in runtime.state.evidence.violations if one.waived}
        self._told_already_failing: set[str] = set()
        self._step_wrote = self._plan_was_begun = False

    def start_turn(self) -> None:
        self.runner.start_turn()
        self._latest = None
        self._step_wrote = False
        plan = self._runtime.state.plan
        self._plan_was_begun = bool(plan and plan.open_steps and any(step.done or step.lane for step in plan.steps))

    async def verify(self, *, regardless: bool = False, afresh: bool = False) -> Facts:
        """Runs the checks if an agent changed files in this turn, or `regardless`.

        They go on when the caller is cancelled, so that a word from the user does not waste a long run.
        """
        while self._gathering and not self._gathering.done():
            await asyncio.wait([self._gathering])
        gathering = self._gathering = self._runtime.spawn(self._gather(regardless, afresh))
        await asyncio.wait([gathering])
        if gathering.cancelled() or gathering.exception():
            return Facts(unfinished="the checks did not finish")
        return gathering.result()

    def cancel(self) -> None:
        if self._gathering:
            self._gathering.cancel()

    async def run_one(self, wanted: Wanted) -> Check:
        """Runs a single check, such as a plan step's, and shows it with the rest."""
        self._show(Check(wanted.name, wanted.command, "running"))
        try:
            check = await self.runner.run(wanted)
        except asyncio.CancelledError:
            self._show(Check(wanted.name, wanted.command, "cancelled"))
            raise
        self._show(check)
        # An agent wrote this command, so what it changes needs evidence too.
        self._step_wrote |= await self._ledger.tree() != check.tree
        await self.refresh()
        return check

    def failures(self) -> tuple[list[Check], list[Violation]]:
        evidence = self._runtime.state.evidence
        failed = [one for one in evidence.checks if one.state == "failed" and not one.waived]
        return failed, [one for one in evidence.violations if not one.waived]

    async def nudge(self) -> Nudge | None:
        """Asks for another round where the checks fail."""
        verdict = decide(await self.verify())
        failed, broken = self.failures()
        failed = [one for one in failed if not (one.already_failing and one.command in self._told_already_failing)]
        if verdict.status != "failed" or not (failed or broken):
            return None
        now = await self.runner.tree_state()
        self._told_already_failing.update(one.command for one in failed if one.already_failing)
        advice = (
            "Fix the cause, not the check; all of them run again when you end your reply. "
            "If you cannot, or it is not your change's doing, change nothing more and tell the user plainly."
        )
        message = f"The work is not done.\n\n{describe_failures(failed, broken)}\n\n{advice}"
        return Nudge("checks", verdict.reason, message, now if now.tree else self._runtime.state.changes)

    def waive(self, id: str) -> None:
        evidence = self._runtime.state.evidence
        if any(one.id == id for one in evidence.violations):
            self._waived.add(id)
        elif check := next((one for one in evidence.checks if one.name == id and one.already_failing), None):
            self.runner.waive(check)
        else:
            raise Refusal("Only a broken invariant, or a check that was already failing, can be waived.")
        self._latest = None
        self._update(
            violations=tuple(replace(one, waived=one.id in self._waived) for one in evidence.violations),
            checks=tuple(replace(one, waived=one.waived or one.name == id) for one in evidence.checks),
        )

    async def refresh(self) -> None:
        """Marks the evidence stale, or fresh again, as the tree moves."""
        if any(check.tree for check in self._runtime.state.evidence.checks):
            tree, evidence = await self._ledger.tree(), self._runtime.state.evidence
            if (stale := any(check.tree not in ("", tree) for check in evidence.checks)) != evidence.stale:
                self._update(stale=stale)

    async def _gather(self, regardless: bool, afresh: bool) -> Facts:
        commands = commands_run(self._runtime)
        for _ in range(2):
            changes = await self._ledger.changes()
            # With no snapshot, what a command changed is unknown, so it is taken to have changed something.
            if not (changes or regardless or self._step_wrote or (self._ledger.problem and commands)):
                return Facts()
            tree_state = await self.runner.tree_state()
            mark = (tree_state, changes, commands, self._ends_long_plan())
            if self._latest and self._latest[0] == mark and not afresh:
                return self._latest[1]
            claimed = tuple(dict.fromkeys(headline(command, 120) for command in commands))
            await self._check(changes, claimed[-10:], afresh)
            if await self.runner.tree_state() == tree_state:
                self._latest = mark, Facts(self._runtime.state.evidence)
                return self._latest[1]
        self._update(stale=True)
        return Facts(self._runtime.state.evidence, unfinished="files kept changing under the checks")

    async def _check(self, changes: tuple[Change, ...], claimed: tuple[str, ...], afresh: bool) -> None:
        root, paths = self._runtime.workspace.root, [change.path for change in changes]
        texts = {path: await self._ledger.texts(path) for path in paths}

        def before(path: str) -> bytes | None:
            """The commands are fixed when the turn starts, so a changed manifest counts as it was."""
            return texts[path][0] if path in texts else whole_file(root / path)

        wanted = await asyncio.to_thread(wanted_checks, root, self._runtime.settings.checks, paths, before)
        if self._ends_long_plan():
            whole = await asyncio.to_thread(wanted_checks, root, self._runtime.settings.checks, (), before)
            wanted += [one for one in whole if one.name not in {known.name for known in wanted}]
        violations = await asyncio.to_thread(judge, root, texts)
        for inspect in self.inspectors:
            violations += await inspect(changes)
        if self._runtime.state.changes and not (changes or self._runtime.state.in_turn):
            violations += self._runtime.state.evidence.violations  # from before a restart, so not to be judged again
        flags = await asyncio.to_thread(definers, paths, texts)
        self._runtime.emit(
            ev.EvidenceChanged(
                Evidence(
                    checks=tuple(Check(one.name, one.command, "queued") for one in wanted),
                    violations=tuple(replace(one, waived=one.id in self._waived) for one in violations),
                    flags=tuple(filter(None, [*flags, self._ledger.problem])),
                    claimed=claimed,
                )
            )
        )
        try:
            for one in wanted:
                self._show(Check(one.name, one.command, "running"))
                self._show(await self.runner.run(one, reuse=not afresh))
        finally:
            cancel_unfinished(self._runtime)

    def _ends_long_plan(self) -> bool:
        """Then what earlier turns changed is to be proved too."""
        plan = self._runtime.state.plan
        return self._plan_was_begun and bool(plan and plan.stage == "done")

    def _show(self, check: Check) -> None:
        checks = {one.name: one for one in self._runtime.state.evidence.checks} | {check.name: check}
        self._update(checks=tuple(checks.values()))

    def _update(self, **fields: Any) -> None:
        self._runtime.emit(ev.EvidenceChanged(replace(self._runtime.state.evidence, **fields)))


def cancel_unfinished(runtime: Runtime) -> None:
    evidence = runtime.state.evidence
    checks = tuple(
        replace(one, state="cancelled") if one.state in ("queued", "running") else one for one in evidence.checks
    )
    if checks != evidence.checks:
        runtime.emit(ev.EvidenceChanged(replace(evidence, checks=checks)))


def describe_failures(checks: list[Check], violations: list[Violation]) -> str:
    parts = []
    for check in checks:
        how = check.summary if check.exit_code is None else f"exit code {check.exit_code}"
        known = " It failed in the same way before this turn." if check.already_failing else ""
        output = clip(check.output, _FAILURE_BYTES // len(checks), "Run the command for all of it.")
        parts.append(
            f"The program ran `{check.command}` ({check.name}), and it failed: {how}.{known}\n{output}".strip()
        )
    if violations:
        lines = [f"{one.path}:{one.line}: {one.rule}: {headline(one.text, 200)}" for one in violations[:30]]
        parts.append("These fail the turn unless the user waives them:\n" + "\n".join(lines))
    return "\n\n".join(parts)
