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
from sisyphus_agents.orchestration.isolation import unmerged_lanes
from sisyphus_agents.orchestration.rounds import Nudge
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.records import Check, Evidence, Violation
from sisyphus_agents.protocol.text import clip, headline

Inspector = Callable[[list[str]], Awaitable[list[Violation]]]
_FAILURE_BYTES = 12_000


class EvidenceGate:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._ledger = runtime, runtime.workspace.ledger
        self.runner = CheckRunner(runtime)
        self.inspectors: list[Inspector] = []  # find violations in changed files, beside the invariants
        self._gathering: asyncio.Task[Facts] | None = None
        self._latest: tuple[object, Facts] | None = None
        self._told_already_failing: set[str] = set()
        self._plan_was_begun = False

    def start_turn(self) -> None:
        self.runner.start_turn()
        self._latest = None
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
            check = await self.runner.run(wanted, by_agent=True)
        except asyncio.CancelledError:
            self._show(Check(wanted.name, wanted.command, "cancelled"))
            raise
        self._show(check)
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
        tree = await self._ledger.tree()
        self._told_already_failing.update(one.command for one in failed if one.already_failing)
        advice = (
            "Fix the cause, not the check; all of them run again when you end your reply. "
            "If you cannot, or it is not your change's doing, change nothing more and tell the user plainly."
        )
        message = f"The work is not done.\n\n{describe_failures(failed, broken)}\n\n{advice}"
        return Nudge("checks", verdict.reason, message, tree or len(self._ledger.history.edits))

    def waive(self, id: str) -> None:
        evidence = self._runtime.state.evidence
        if check := next((one for one in evidence.checks if one.name == id and one.already_failing), None):
            self.runner.waive(check)
        elif all(one.id != id for one in evidence.violations):
            raise Refusal("Only a broken invariant, or a check that was already failing, can be waived.")
        self._latest = None
        self._update(
            violations=tuple(replace(one, waived=one.waived or one.id == id) for one in evidence.violations),
            checks=tuple(replace(one, waived=one.waived or one.name == id) for one in evidence.checks),
        )
        self._log()

    async def refresh(self) -> None:
        """Marks the evidence stale, or fresh again, as the tree moves."""
        if any(check.tree for check in self._runtime.state.evidence.checks):
            tree, evidence = await self._ledger.tree(), self._runtime.state.evidence
            if (stale := any(check.tree not in ("", tree) for check in evidence.checks)) != evidence.stale:
                self._update(stale=stale)

    async def _gather(self, regardless: bool, afresh: bool) -> Facts:
        commands = commands_run(self._runtime)
        unmerged = await unmerged_lanes(self._runtime)
        for _ in range(2):
            changes = await self._ledger.changes()
            # With no snapshot, what a command changed is unknown, so it is taken to have changed something.
            is_due = changes or regardless or (self._ledger.problem and commands)
            if not (is_due or any(self._runtime.state.lanes[id].turn == self._runtime.state.turn for id in unmerged)):
                return Facts()
            tree = await self._ledger.tree()
            mark = (tree or len(self._ledger.history.edits), commands, unmerged, self._ends_long_plan())
            if self._latest and self._latest[0] == mark and not afresh:
                return self._latest[1]
            claimed = tuple(dict.fromkeys(headline(command, 120) for command in commands))
            await self._check(Evidence(claimed=claimed[-10:], unmerged=unmerged), afresh)
            if await self._ledger.tree() == tree:
                self._latest = mark, Facts(self._runtime.state.evidence)
                return self._latest[1]
        self._update(stale=True)
        return Facts(self._runtime.state.evidence, unfinished="files kept changing under the checks")

    async def _check(self, known: Evidence, afresh: bool) -> None:
        root, settings = self._runtime.workspace.root, self._runtime.settings.checks
        texts, latest = await self._ledger.unproved(), await self._ledger.latest_work()

        def before(path: str) -> bytes | None:
            """The commands are fixed when the turn starts, so a changed manifest counts as it was."""
            return latest[path][0] if path in latest else whole_file(root / path)

        wanted = await asyncio.to_thread(wanted_checks, root, settings, [*(texts or latest)], before)
        if self._ends_long_plan():
            whole = await asyncio.to_thread(wanted_checks, root, settings, (), before)
            wanted += [one for one in whole if one.name not in {other.name for other in wanted}]
        violations = await asyncio.to_thread(judge, root, texts)
        for inspect in self.inspectors:
            violations += await inspect([path for path, (_, after) in texts.items() if after is not None])
        flags = await asyncio.to_thread(definers, [*texts], texts)
        evidence = replace(
            known,
            checks=tuple(Check(one.name, one.command, "queued") for one in wanted),
            violations=tuple(replace(one, waived=one.id in self._runtime.state.waived) for one in violations),
            flags=tuple(filter(None, [*flags, self._ledger.problem])),
        )
        self._runtime.emit(ev.EvidenceChanged(evidence))
        try:
            for one in wanted:
                self._show(Check(one.name, one.command, "running"))
                self._show(await self.runner.run(one, reuse=not afresh))
        finally:
            cancel_unfinished(self._runtime)
            self._log()

    def _ends_long_plan(self) -> bool:
        """Then what earlier turns changed is to be proved too."""
        plan = self._runtime.state.plan
        return self._plan_was_begun and bool(plan and plan.stage == "done")

    def _show(self, check: Check) -> None:
        checks = {one.name: one for one in self._runtime.state.evidence.checks} | {check.name: check}
        self._update(checks=tuple(checks.values()))

    def _update(self, **fields: Any) -> None:
        self._runtime.journal.show(ev.EvidenceChanged(replace(self._runtime.state.evidence, **fields)))

    def _log(self) -> None:
        self._runtime.journal.settle(ev.EvidenceChanged)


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
