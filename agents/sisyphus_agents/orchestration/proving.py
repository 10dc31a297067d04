"""A session's use of the proof: it shows the evidence as it grows, and applies the session's waivers to it."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from msgspec.structs import replace

from sisyphus_agents.changes.recorder import Recorder
from sisyphus_agents.checks.spec import CheckSpec
from sisyphus_agents.loop.agent import Agent
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.orchestration.sites import site_of
from sisyphus_agents.proof.change import Change
from sisyphus_agents.proof.choosing import ChosenChecks, choose_checks
from sisyphus_agents.proof.examples.judging import HeldTo
from sisyphus_agents.proof.inquiry import Terms
from sisyphus_agents.proof.lab import Lab
from sisyphus_agents.proof.run import Run
from sisyphus_agents.proof.waivers import can_be_waived, with_waivers
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.proof import Finding
from sisyphus_agents.protocol.records import Check, Evidence, Violation

Inspector = Callable[[list[str]], Awaitable[list[Violation]]]


class Proving:
    def __init__(self, runtime: Runtime, agent: Agent) -> None:
        self._runtime = runtime
        self._ledger = agent.workspace.ledger
        self.lab = Lab(site_of(runtime, agent))
        self.inspectors: list[Inspector] = []  # find new errors in changed files, as a language server does
        self.runs: dict[CheckSpec, Run] = {}  # of the latest proof

    @property
    def evidence(self) -> Evidence:
        return self._runtime.state.evidence

    async def choose(self, change: Change, paths: Sequence[str] = (), *, and_all: bool = False) -> ChosenChecks:
        return await asyncio.to_thread(choose_checks, self._runtime.config, change, paths, and_all=and_all)

    async def prove(
        self,
        change: Change,
        chosen: ChosenChecks,
        *,
        afresh: bool,
        held_to: Callable[[Change], Awaitable[HeldTo]],
        more: Sequence[Finding] = (),
        claimed: Sequence[str] = (),
    ) -> None:
        """Prove a change, and leave the result in the evidence. `more` are findings that the session knows of."""
        runtime = self._runtime
        errors = await self._inspect(change)
        flags = (*change.flags, *filter(None, [self._ledger.problem]))
        queued = tuple(Check(check.name, check.command, "queued") for check in chosen.checks)
        self._begin(Evidence(queued, flags=flags, claimed=tuple(claimed)))
        terms = Terms(
            intent=runtime.rights.now.intent,
            allows_failing=runtime.options.allow_failing,
            afresh=afresh,
            rewritten_by_checks=await self._ledger.run(_rewritten_by_checks),
            examples=lambda: held_to(change),
        )
        from sisyphus_agents.proof.prove import prove  # the first request need not wait for the analyses to load

        proved = await prove(change, chosen, self.lab, terms, self.show_check)
        self.runs = proved.runs
        proof = proved.evidence.proof
        assert proof
        self.update(checks=proved.evidence.checks, proof=replace(proof, findings=(*proof.findings, *errors, *more)))

    def waive(self, id: str) -> None:
        """Waive a finding by its id, or what failed before by the name of its test or its check."""
        proof = self.evidence.proof
        old_failures = proof.still_failing if proof else ()
        check = next((check for check in self.evidence.checks if check.name == id), None)
        if any(finding.id == id and can_be_waived(finding) for finding in self.evidence.findings):
            self._runtime.emit(ev.Waived("finding", (id,)))
        elif id in old_failures:
            self._waive_tests((id,))
        elif check and check.by_test and old_failures:
            self._waive_tests(old_failures)
        elif check and check.already_failing:
            self._waive_check(check)
        else:
            raise Refusal("Only a finding, or what was failing before the change, can be waived. A broken test cannot.")
        self.update()
        self.log()

    def show_check(self, check: Check) -> None:
        checks = {shown.name: shown for shown in self.evidence.checks} | {check.name: check}
        self.update(checks=tuple(checks.values()))

    def update(self, **fields: Any) -> None:
        """Show the evidence with these fields changed, and with the waivers and excuses that are on record."""
        waivers = self._runtime.state.waivers
        self._show(with_waivers(replace(self.evidence, **fields), waivers.findings, waivers.excuses))

    def log(self) -> None:
        self._runtime.journal.settle(ev.EvidenceChanged)

    async def _inspect(self, change: Change) -> list[Finding]:
        paths = [] if change.is_too_large else [path for path, (_, new) in change.texts.items() if new is not None]
        return [violation.as_finding() for inspect in self.inspectors for violation in await inspect(paths)]

    def _waive_tests(self, names: tuple[str, ...]) -> None:
        proof = self.evidence.proof
        assert proof
        self.lab.known_failures.waive_tests(names)
        self._runtime.emit(ev.Waived("test", names))
        self.update(proof=replace(proof, waived=tuple(dict.fromkeys([*proof.waived, *names]))))

    def _waive_check(self, check: Check) -> None:
        spec = next((spec for spec in self.runs if spec.name == check.name), None)
        if spec is None:
            raise Refusal("Run the checks again first, so that the waiver covers this very failure.")
        self.lab.known_failures.waive(spec)
        self._runtime.emit(ev.Waived("check", (f"{spec.cwd}: {spec.command}",), check.signature))
        self.show_check(replace(check, waived=True))

    def _begin(self, evidence: Evidence) -> None:
        self._runtime.emit(ev.EvidenceChanged(evidence))

    def _show(self, evidence: Evidence) -> None:
        self._runtime.journal.show(ev.EvidenceChanged(evidence))


class LaneProving(Proving):
    """In a lane's own worktree. Its evidence is not the session's."""

    _evidence = Evidence()

    @property
    def evidence(self) -> Evidence:
        return self._evidence

    def _begin(self, evidence: Evidence) -> None:
        self._evidence = evidence

    _show = _begin


def _rewritten_by_checks(recorder: Recorder) -> list[str]:
    """Return the files that checks have changed since the last green verdict, and that nobody has put back."""
    edits = [logged.edit for logged in recorder.history.unproved(recorder.objects.horizon()) if not logged.taken_back]
    originals = {edit.path: edit.before for edit in reversed(edits) if edit.how == "check" and not edit.ignored}
    return [path for path, original in originals.items() if original and recorder.capture(path) != original]


def cancel_unfinished(runtime: Runtime) -> None:
    evidence = runtime.state.evidence
    checks = tuple(
        replace(check, state="cancelled") if check.state in ("queued", "running") else check
        for check in evidence.checks
    )
    if checks != evidence.checks:
        runtime.emit(ev.EvidenceChanged(replace(evidence, checks=checks)))
