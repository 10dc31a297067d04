"""One attempt: a lane that works in a copy of the project, and is proved there."""

import functools
from collections.abc import Sequence

from sisyphus_agents.changes.worktrees import Worktree
from sisyphus_agents.evidence.comparison import Trial, names_what_is_not_there
from sisyphus_agents.evidence.subject import Subject
from sisyphus_agents.loop import wording
from sisyphus_agents.loop.agent import Agent, Outcome
from sisyphus_agents.loop.run import run
from sisyphus_agents.orchestration.hub import Hub
from sisyphus_agents.orchestration.isolation import enter_worktree
from sisyphus_agents.orchestration.lanes import Assignment
from sisyphus_agents.orchestration.proving import LaneProving
from sisyphus_agents.orchestration.review import REVIEWED
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.messages import Image
from sisyphus_agents.protocol.records import Evidence

AGENT = "attempt"


class AttemptLane:
    def __init__(self, hub: Hub, model: str, request: str, images: tuple[Image, ...], files: Sequence[str]) -> None:
        self._hub, self._runtime, self.model = hub, hub.runtime, model
        self.worktree: Worktree | None = None
        self.subject: Subject | None = None  # its change, once it is proved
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
        return bool(proof and proof.review.startswith(REVIEWED))

    async def review(self, words: Sequence[str]) -> None:
        reviewer = self._hub.evidence.reviewer
        if self._proving and self.subject and reviewer.is_due(self.subject, self.evidence, False):
            claim = self._runtime.state.lanes[self.id].report
            self._proving.update(proof=await reviewer.review(self.subject, self.evidence, words, claim))

    async def try_tests_of(self, other: "AttemptLane") -> None:
        """Counts the other's tests that pass and fail here. One that needs the other's own names does neither."""
        if not (self._proving and self.subject and other.subject and other.evidence.proof):
            return
        written = {one.name for one in other.evidence.proof.tests if one.effect in ("fixed", "changed", "added")}
        written &= {
            test.name
            for done in (other._proving.runs.values() if other._proving else ())
            for test in done.report.of("passed")
            if not other.subject.sources or other.subject.is_rewritten(test.file, test.title)
        }
        overlay = {path: other.subject.texts[path][1] for path in other.subject.tests}
        trial = Trial(f"with the tests of {other.id}", overlay, other.subject.touched_tests(as_they_were=False))
        for wanted, own in self._proving.runs.items() if written and overlay else ():
            if own.check.by_test and (done := await self._proving.runner.run_trial(wanted, trial)):
                results = [test for test in done.report.tests.values() if test.name in written]
                self.others_passed += sum(test.state == "passed" for test in results)
                failed = [test for test in results if test.state == "failed"]
                self.others_failed += sum(not names_what_is_not_there(test) for test in failed)

    async def _work(self, request: str, images: tuple[Image, ...], files: Sequence[str], agent: Agent) -> Outcome:
        runtime = self._runtime
        self.worktree = await enter_worktree(runtime, agent, is_attempt=True)
        proving = self._proving = LaneProving(runtime, agent)
        for file in files:
            runtime.tell(agent.id, "context", file)
        runtime.tell(agent.id, "parent", request, images=images)
        ledger, proved = agent.workspace.ledger, ""
        while (outcome := await run(runtime, agent)).kind == "done":
            if (tree := await ledger.tree()) == proved:
                break
            self.subject = None
            if not (texts := await ledger.unproved()):
                break
            runtime.emit(ev.LaneChanged(agent.id, "running", "checking"))
            self.subject = await proving.prove(texts, await proving.choose(texts, [*texts]), afresh=False)
            proved, evidence = await ledger.tree() or tree, proving.evidence
            failed = [one for one in evidence.checks if one.state == "failed" and not one.waived]
            failed = [one for one in failed if not (one.already_failing and evidence.proof and evidence.proof.fixed)]
            findings = [one for one in evidence.findings if one.is_open and one.goes_back]
            if not (failed or findings) or not self._hub.rounds.take("checks", agent.id, proved):
                break
            runtime.emit(ev.LaneChanged(agent.id, "running"))
            failures = wording.failures_text(evidence, failed, findings)
            runtime.tell(agent.id, "program", f"The work is not done.\n\n{failures}", "the checks found faults")
        else:
            self.subject = None
        return outcome
