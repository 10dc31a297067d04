"""One attempt: a lane that works in a copy of the project, and is proved there."""

import asyncio
import functools
from collections.abc import Sequence
from contextlib import suppress

from sisyphus_agents.changes.worktrees import Worktree
from sisyphus_agents.checks.report import TestResult
from sisyphus_agents.loop import wording
from sisyphus_agents.loop.agent import Agent, Outcome
from sisyphus_agents.loop.run import run
from sisyphus_agents.orchestration.hub import Hub
from sisyphus_agents.orchestration.isolation import enter_worktree
from sisyphus_agents.orchestration.lanes import Assignment
from sisyphus_agents.orchestration.proving import LaneProving
from sisyphus_agents.orchestration.review import ReviewCase
from sisyphus_agents.proof.change import Change
from sisyphus_agents.proof.lab import NotRun
from sisyphus_agents.proof.roles import Role
from sisyphus_agents.proof.scenario import WithFiles
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.messages import Image
from sisyphus_agents.protocol.records import Evidence

AGENT = "attempt"


class AttemptLane:
    def __init__(self, hub: Hub, model: str, request: str, images: tuple[Image, ...], files: Sequence[str]) -> None:
        self._hub, self._runtime, self.model = hub, hub.runtime, model
        self.worktree: Worktree | None = None
        self.subject: Change | None = None  # once it is proved
        self.others_passed = self.others_failed = 0  # of the tests that the other attempts wrote
        self._proving: LaneProving | None = None
        job = Assignment(hub.runtime.catalog.agents[AGENT], request, request, model=model, group="attempts")
        self.id = hub.lanes.start(hub.runtime.top, job, functools.partial(self._work, request, images, files))

    @property
    def evidence(self) -> Evidence:
        return self._proving.evidence if self._proving else Evidence()

    @property
    def is_reviewed(self) -> bool:
        proof = self.evidence.proof
        return bool(proof and proof.is_reviewed)

    async def review(self, words: Sequence[str]) -> None:
        reviewer = self._hub.evidence.reviewer
        if self._proving and self.subject and reviewer.is_due(self.subject, self.evidence, False):
            claim = self._runtime.state.lanes[self.id].report
            case = ReviewCase(self.subject, self.evidence, self._proving.lab, words, claim)
            self._proving.update(proof=await reviewer.review(case))

    async def try_tests_of(self, other: "AttemptLane") -> None:
        """Count the other's tests that pass and fail here. One that needs the other's own names does neither."""
        if not (self._proving and self.subject and other.subject):
            return
        written = await asyncio.to_thread(other._tests_that_fit, self.subject)
        scenario = WithFiles({file.path: file.new for file in other.subject.having(Role.TEST)})
        for check, own in self._proving.runs.items() if written and scenario.overlay else ():
            if not own.check.by_test:
                continue
            with suppress(NotRun):
                done = await self._proving.lab.run(check, scenario, other.subject.tests.new_selection)
                states = [result.state for test in written if (result := done.report.same_test(test))]
                self.others_passed += states.count("passed")
                self.others_failed += states.count("failed")

    def _tests_that_fit(self, theirs: Change) -> list[TestResult]:
        """Return the passing tests that this attempt wrote, but for those that use a name which only it has."""
        assert self._proving and self.subject
        own_names = self.subject.new_definitions - theirs.new_definitions
        fitting = []
        for done in self._proving.runs.values():
            for test in done.report.of("passed"):
                pair = self.subject.tests.by_new_result(test)
                if pair and pair.new and pair.is_rewritten and own_names.isdisjoint(pair.new.test.names):
                    fitting.append(test)
        return fitting

    async def _work(self, request: str, images: tuple[Image, ...], files: Sequence[str], agent: Agent) -> Outcome:
        runtime = self._runtime
        self.worktree = await enter_worktree(runtime, agent, is_attempt=True)
        proving = self._proving = LaneProving(runtime, agent)
        for file in files:
            runtime.tell(agent.id, "context", file)
        runtime.tell(agent.id, "parent", request, images=images)
        ledger = agent.workspace.ledger
        proved = ""
        while (outcome := await run(runtime, agent)).kind == "done":
            if (tree := await ledger.tree()) == proved:
                return outcome
            self.subject = None
            if not (texts := await ledger.unproved()):
                return outcome
            runtime.emit(ev.LaneChanged(agent.id, "running", "checking"))
            change = Change(ledger.root, texts)
            held_to = self._hub.evidence.examples.held_to
            await proving.prove(change, await proving.choose(change), afresh=False, held_to=held_to)
            self.subject = change
            proved = await ledger.tree() or tree
            faults = _faults_to_mend(proving.evidence)
            if not faults or not self._hub.rounds.take("checks", agent.id, proved):
                return outcome
            runtime.emit(ev.LaneChanged(agent.id, "running"))
            runtime.tell(agent.id, "program", f"The work is not done.\n\n{faults}", "the checks found faults")
        self.subject = None
        return outcome


def _faults_to_mend(evidence: Evidence) -> str:
    has_fixed = bool(evidence.proof and evidence.proof.has_progress)
    failed = [check for check in evidence.checks if check.state == "failed" and not check.waived]
    failed = [check for check in failed if not (check.already_failing and has_fixed)]
    findings = [finding for finding in evidence.findings if finding.is_open and finding.goes_back]
    return wording.failures_text(evidence, failed, findings)
