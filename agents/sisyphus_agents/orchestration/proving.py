"""Proves one change: finds its checks, runs them, compares the trees, and shows the evidence as it grows."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from msgspec.structs import replace

from sisyphus_agents.checks.choices import read_choices
from sisyphus_agents.checks.spec import CheckSpec, covered_by, wanted_checks
from sisyphus_agents.evidence.comparison import CheckRun, Trial
from sisyphus_agents.evidence.invariants import judge
from sisyphus_agents.evidence.prover import Prover
from sisyphus_agents.evidence.subject import Subject
from sisyphus_agents.evidence.verdict import concluded
from sisyphus_agents.loop.agent import Agent
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.orchestration.checks import CheckRunner
from sisyphus_agents.project.files import whole_file
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.files import Texts
from sisyphus_agents.protocol.proof import Finding
from sisyphus_agents.protocol.records import Check, Evidence, Violation

Inspector = Callable[[list[str]], Awaitable[list[Violation]]]


class Proving:
    def __init__(self, runtime: Runtime, agent: Agent) -> None:
        self._runtime, self._state, self._workspace = runtime, runtime.state, agent.workspace
        self.runner = CheckRunner(runtime, agent)
        self.inspectors: list[Inspector] = []  # find violations in changed files, beside the invariants
        self.runs: dict[CheckSpec, CheckRun] = {}  # of the latest proof
        self._wanted: list[CheckSpec] = []

    async def choose(self, texts: Texts, paths: Sequence[str], *, and_all: bool = False) -> list[CheckSpec]:
        """The checks as the project had them before the change; as it has them now only where it had none."""
        root, settings = self._workspace.root, self._runtime.settings.checks

        def find(old: Texts) -> list[CheckSpec]:
            def before(path: str) -> bytes | None:
                return old[path][0] if path in old else whole_file(root / path)

            choices = read_choices(self._runtime.config.places)
            wanted = wanted_checks(root, settings, paths, before, choices)
            whole = wanted_checks(root, settings, (), before, choices) if and_all else []
            return wanted + [one for one in whole if one.name not in {other.name for other in wanted}]

        return await asyncio.to_thread(lambda: find(texts) or find({}))

    async def prove(
        self,
        texts: Texts,
        wanted: list[CheckSpec],
        *,
        afresh: bool,
        more: Sequence[Finding] = (),
        claimed: Sequence[str] = (),
    ) -> Subject:
        """Leaves the result in the session's evidence."""
        runtime, runner = self._runtime, self.runner
        subject = await asyncio.to_thread(Subject, texts)
        lines = await asyncio.to_thread(lambda: subject.lines)
        violations = await asyncio.to_thread(judge, self._workspace.root, texts)
        for inspect in self.inspectors:
            violations += await inspect([path for path, (_, after) in texts.items() if after is not None])
        flags = tuple(filter(None, [*subject.settings.values(), self._workspace.ledger.problem]))
        queued = tuple(Check(one.name, one.command, "queued") for one in wanted)
        self._begin(Evidence(queued, flags=flags, claimed=tuple(claimed)))
        self._wanted, runner.not_run = wanted, []
        runs = self.runs = {}
        for one in wanted:
            self.show_check(Check(one.name, one.command, "running"))
            runs[one] = await runner.run(one, lines, reuse=not afresh)
            self.show_check(runs[one].check)

        async def run_trial(one: CheckSpec, trial: Trial) -> CheckRun | None:
            # A package's tests may load what its neighbours built.
            builds = [other for other in wanted if other.kind == "build" and runs[other].check.state == "passed"]
            self.show_check(replace(runs[one].check, state="running"))
            run = await runner.run_trial(one, trial, builds if one.kind == "tests" else ())
            self.show_check(runs[one].check)
            return run

        configured = {name: one for name, one in runtime.settings.checks.items() if name in {it.name for it in wanted}}
        vouched = {path for name, one in configured.items() for path in covered_by(name, one.paths, [*texts])}
        checks, proof = await Prover(subject, runs, run_trial, violations, vouched, runtime.rights.now.intent).prove()
        waived = runner.known.waived_tests({test.name for run in runs.values() for test in run.report.of("passed")})
        for one, run in runs.items():  # 0.1.0 waived a whole check, by its output
            if run.check.by_test and runner.known.is_waived(one):
                waived.update(run.report.tests)
        proof = replace(
            proof,
            findings=(*proof.findings, *more),
            waived=tuple(name for name in proof.still_failing if name in waived or runtime.options.allow_failing),
            not_run=tuple(dict.fromkeys([*runner.not_run, *proof.not_run])),
        )
        if runtime.options.allow_failing:
            checks = tuple(replace(one, waived=one.waived or one.already_failing) for one in checks)
        self.update(checks=checks, proof=proof)
        return subject

    def waive(self, id: str) -> None:
        """A finding by its id, or what failed before by the name of its test or its check."""
        evidence = self.evidence
        proof, check = evidence.proof, next((one for one in evidence.checks if one.name == id), None)
        if any(one.id == id and one.kind != "broken" for one in evidence.findings):
            self._runtime.emit(ev.Waived("finding", (id,)))
        elif proof and proof.still_failing and (id in proof.still_failing or (check and check.by_test)):
            names = proof.still_failing if check else (id,)
            self.runner.known.waive_tests(names)
            self.update(proof=replace(proof, waived=tuple(dict.fromkeys([*proof.waived, *names]))))
        elif check and check.already_failing:
            if not (wanted := next((one for one in self._wanted if one.name == id), None)):
                raise Refusal("Run the checks again first, so that the waiver covers this very failure.")
            self.runner.known.waive(wanted)
            self.show_check(replace(check, waived=True))
        else:
            raise Refusal("Only a finding, or what was failing before the change, can be waived. A broken test cannot.")
        self.update()
        self.log()

    def show_check(self, check: Check) -> None:
        checks = {one.name: one for one in self.evidence.checks} | {check.name: check}
        self.update(checks=tuple(checks.values()))

    def update(self, **fields: Any) -> None:
        """Shows the evidence with these fields changed, and with the waivers and excuses that are on record."""
        state = self._state
        evidence = replace(self.evidence, **fields)
        violations = tuple(replace(one, waived=one.id in state.waivers.findings) for one in evidence.violations)
        evidence = replace(evidence, violations=violations)
        if proof := evidence.proof:
            findings = tuple(
                replace(
                    one,
                    waived=one.id in state.waivers.findings,
                    excused=one.id in state.waivers.excuses,
                    quote=state.waivers.excuses.get(one.id, ""),
                )
                for one in proof.findings
            )
            all_waived = set(proof.still_failing) <= set(proof.waived)
            checks = [
                replace(one, waived=one.already_failing and all_waived) if one.by_test else one
                for one in evidence.checks
            ]
            evidence = replace(evidence, checks=tuple(checks), proof=replace(proof, findings=findings))
        self._show(concluded(evidence))

    def log(self) -> None:
        self._runtime.journal.settle(ev.EvidenceChanged)

    @property
    def evidence(self) -> Evidence:
        return self._state.evidence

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


def cancel_unfinished(runtime: Runtime) -> None:
    evidence = runtime.state.evidence
    checks = tuple(
        replace(one, state="cancelled") if one.state in ("queued", "running") else one for one in evidence.checks
    )
    if checks != evidence.checks:
        runtime.emit(ev.EvidenceChanged(replace(evidence, checks=checks)))
