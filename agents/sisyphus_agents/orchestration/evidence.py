"""No evidence, not done: when the session's change is proved, and what of the result goes back to the agent."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from sisyphus_agents.changes import patches
from sisyphus_agents.changes.recorder import Recorder
from sisyphus_agents.checks.spec import CheckSpec
from sisyphus_agents.loop import wording
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.orchestration import page_help
from sisyphus_agents.orchestration.examples import SessionExamples
from sisyphus_agents.orchestration.isolation import unmerged_lanes
from sisyphus_agents.orchestration.lanes import Lanes
from sisyphus_agents.orchestration.proving import Proving, cancel_unfinished
from sisyphus_agents.orchestration.review import ReviewCase, Reviewer
from sisyphus_agents.orchestration.review_background import background_of, remember_review
from sisyphus_agents.orchestration.rounds import Nudge, open_todos
from sisyphus_agents.orchestration.sites import commands_run
from sisyphus_agents.proof.change import Change
from sisyphus_agents.proof.examples.runner import ExampleRunner
from sisyphus_agents.proof.findings import NOWHERE, finding
from sisyphus_agents.proof.launch import Request
from sisyphus_agents.proof.run import Run
from sisyphus_agents.proof.verdict import Facts, decide
from sisyphus_agents.protocol.files import Texts
from sisyphus_agents.protocol.proof import GREEN, Finding, Proof
from sisyphus_agents.protocol.records import MAIN, Check, Evidence
from sisyphus_agents.protocol.text import count, encodable, headline
from sisyphus_agents.tools.base import CallContext
from sisyphus_agents.workspace.shell import Finished

_RETURNS = 2  # of a reviewer's defects, and of each unmet example, in one turn


class EvidenceGate:
    def __init__(self, runtime: Runtime, lanes: Lanes) -> None:
        self._runtime, self._state, self._ledger = runtime, runtime.state, runtime.workspace.ledger
        self.proving = Proving(runtime, runtime.top)
        self.reviewer = Reviewer(runtime, lanes)
        self.examples = SessionExamples(runtime, lanes, ExampleRunner(self.proving.lab))
        self._gathering: asyncio.Task[Facts] | None = None
        self._sent_back: set[str] = set()  # findings, and checks that were failing before
        self.start_turn()

    def start_turn(self) -> None:
        self.proving.lab.start_turn()
        self._proved: object = None  # all that the evidence rests on
        self._disputes = 0
        self._unmet_returns: Counter[str] = Counter()
        self._todos_at_start = self._state.threads[MAIN].todos
        plan = self._state.plan
        self._plan_was_begun = bool(plan and plan.open_steps and any(step.done or step.lane for step in plan.steps))

    async def verify(self, *, regardless: bool = False, afresh: bool = False, review: bool = True) -> Facts:
        """Run the checks if an agent changed files in this turn, or `regardless`.

        They go on when the caller is cancelled, so that a word from the user does not waste a long run.
        """
        if afresh and not self._state.in_turn:  # the user asks for them, and so may now allow what they refused
            self.proving.lab.forget_refusals()
        while self._gathering and not self._gathering.done():
            await asyncio.wait([self._gathering])
        gathering = self._gathering = self._runtime.spawn(self._gather(regardless, afresh, review))
        await asyncio.wait([gathering])
        if gathering.cancelled() or gathering.exception():
            return Facts(unfinished="the checks did not finish")
        return gathering.result()

    async def review(self, change: Change, tree: str, claim: str) -> None:
        """Have the reviewer read a change that has just been proved, and add its verdict to the evidence."""
        runtime, words = self._runtime, await self.examples.words()
        background = await background_of(runtime, change.texts, words)
        case = ReviewCase(change, self._state.evidence, self.proving.lab, words.said, claim, background)
        proof = await self.reviewer.review(case)
        self.examples.record(proof)
        self.proving.update(proof=replace(proof, reviewed_tree=tree))
        if proof.is_reviewed:
            await remember_review(runtime, change.texts, proof)

    async def latest_change(self) -> Change:
        """Return what the agents have changed since the last green verdict, or else the change that earned it."""
        return Change(self._ledger.root, await self._ledger.unproved() or await self._ledger.latest_work())

    def forget_proof(self) -> None:
        """The checks themselves have changed."""
        self._proved = None

    def cancel(self) -> None:
        if self._gathering:
            self._gathering.cancel()

    async def run_one(self, wanted: CheckSpec) -> Check:
        """Runs a single check, such as a plan step's, and shows it with the rest."""
        self._proved = None
        self.proving.show_check(Check(wanted.name, wanted.command, "running"))
        try:
            check = (await self._run_for_agent(wanted)).check
        except asyncio.CancelledError:
            self.proving.show_check(Check(wanted.name, wanted.command, "cancelled"))
            raise
        self.proving.show_check(check)
        await self.refresh()
        return check

    async def run_as_check(self, command: str, timeout: float, call: CallContext) -> Finished | None:
        if call.workspace is not self._runtime.workspace or call.agent != MAIN or not wording.may_be_check(command):
            return None
        change = Change(self._ledger.root, await self._ledger.unproved())
        known = (await self.proving.choose(change)).checks if change.texts else ()
        check = next((check for check in known if (check.cwd, check.command) == (call.cwd, command.strip())), None)
        if check is None:
            return None
        lines = await asyncio.to_thread(lambda: change.watched_lines)
        request = Request(check, timeout, lines=lines, on_start=call.watch)
        return await self.proving.lab.run_granted(request, call.confinement)

    async def _run_for_agent(self, check: CheckSpec) -> Run:
        """What such a check changes is the agent's own work."""
        lab = self.proving.lab
        earlier = await lab.earlier_run(check, {})
        return earlier or await lab.run_current(Request(check, check.timeout), lambda: self._ledger.command(MAIN))

    def failures(self) -> str:
        return wording.failures_text(self._state.evidence)

    async def nudge(self) -> Nudge | None:
        """Prove the change, and ask for another round where the agent can mend something."""
        facts = await self.verify()
        if not facts.evidence or facts.unfinished:
            return None
        evidence = facts.evidence
        findings = [finding for finding in evidence.findings if finding.is_open and self._is_news(finding)]
        failed = self._failures_to_send(evidence)
        if not (failed or findings):
            return None
        self._count_as_sent_back(failed, findings)
        advice = (
            "Fix the cause, not the check; all of them run again when you end your reply. "
            "If you cannot, or it is not your change's doing, change nothing more and tell the user plainly."
        )
        message = f"The work is not done.\n\n{wording.failures_text(evidence, failed, findings)}\n\n{advice}"
        progress = await self._ledger.tree() or len(self._ledger.history.edits)
        images = await page_help.pictures_of_unmet(self._runtime, findings)
        return Nudge("checks", decide(facts).reason, message, progress, images)

    async def refresh(self) -> None:
        """Marks the evidence stale, or fresh again, as the tree moves."""
        if any(check.tree for check in self._state.evidence.checks):
            tree, evidence = await self._ledger.tree(), self._state.evidence
            if (stale := any(check.tree not in ("", tree) for check in evidence.checks)) != evidence.stale:
                self.proving.update(stale=stale)

    def _count_as_sent_back(self, failed: Sequence[Check], findings: Sequence[Finding]) -> None:
        self._sent_back.update(finding.id for finding in findings)
        self._sent_back.update(check.command for check in failed if check.already_failing)
        self._unmet_returns.update(finding.id for finding in findings if finding.kind == "unmet")
        if any(finding.kind == "disputed" for finding in findings):
            self._disputes += 1

    def _failures_to_send(self, evidence: Evidence) -> list[Check]:
        failed = [check for check in evidence.checks if check.state == "failed" and not check.waived]
        if evidence.proof and evidence.proof.has_progress:
            failed = [check for check in failed if not (check.by_test and check.already_failing)]
        if self._runtime.rights.now.intent == "fix":
            return failed
        return [check for check in failed if not (check.already_failing and check.command in self._sent_back)]

    def _is_news(self, finding: Finding) -> bool:
        if finding.kind == "disputed":
            return self._disputes < _RETURNS
        if finding.kind == "unmet":
            return self._unmet_returns[finding.id] < _RETURNS
        return finding.goes_back and (finding.kind == "broken" or finding.id not in self._sent_back)

    async def _gather(self, regardless: bool, afresh: bool, review: bool) -> Facts:
        state, ledger = self._state, self._ledger
        commands = commands_run(self._runtime)
        unmerged = await unmerged_lanes(self._runtime)
        unfinished = (*map(_unmerged, unmerged), *self._open_todos())
        for _ in range(2):
            if not (regardless or await self._is_due(commands, unmerged)):
                return Facts()
            tree = await ledger.tree()
            basis = (tree or len(ledger.history.edits), commands, unfinished, self._ends_long_plan())
            if (basis, self.examples.ids) == self._proved and not afresh:
                return Facts(state.evidence)
            earlier = state.evidence.proof
            try:
                change = await self._prove(commands, unfinished, afresh)
                if review and await ledger.tree() == tree:
                    await self._review(change, tree, earlier)
                if await ledger.tree() == tree:
                    self._proved = (basis, self.examples.ids)
                    return Facts(state.evidence)
            finally:
                cancel_unfinished(self._runtime)
                self.proving.log()
        self._leave_in_doubt("files kept changing under the checks")
        self.proving.update(stale=True)
        return Facts(state.evidence)

    async def _is_due(self, commands: tuple[str, ...], unmerged: Iterable[str]) -> bool:
        # With no snapshot, what a command changed is unknown, so it is taken to have changed something.
        if await self._ledger.changes() or (self._ledger.problem and commands) or self._has_authors_examples():
            return True
        return any(self._state.lanes[id].turn == self._state.turn for id in unmerged)

    def _has_authors_examples(self) -> bool:
        """Say whether the author has offered examples in this turn, which may be for a change of an earlier one."""
        kept = self._state.examples.kept.values()
        return any(example.by == "author" and example.turn == self._state.turn for example in kept)

    async def _prove(self, commands: tuple[str, ...], unfinished: tuple[Finding, ...], afresh: bool) -> Change:
        change = Change(self._ledger.root, await self._texts_to_prove())
        paths = list(change.texts or await self._ledger.latest_work())
        chosen = await self.proving.choose(change, paths, and_all=self._ends_long_plan())
        claimed = list(dict.fromkeys(headline(command, 120) for command in commands if wording.may_be_trial(command)))
        await self.proving.prove(
            change, chosen, afresh=afresh, held_to=self.examples.held_to, more=unfinished, claimed=claimed[-10:]
        )
        assert self._state.evidence.proof
        self.examples.record(self._state.evidence.proof)
        if taken_out := await self._ledger.run(self._taken_out):
            self._leave_in_doubt(f"the change to {taken_out[0]} was taken out of the folder, so no check ran with it")
        return change

    async def _texts_to_prove(self) -> Texts:
        """A run between turns revises the last one's status, so it proves that turn's change again."""
        state = self._state
        revises_a_green_turn = not state.in_turn and state.changes and state.ended and state.ended.status in GREEN
        texts = await self._ledger.unproved()
        if not texts and (revises_a_green_turn or self._has_authors_examples()):
            return await self._ledger.latest_work()
        return texts

    def _taken_out(self, recorder: Recorder) -> list[str]:
        """Return the files that an agent changed in this turn, and that someone else put back, as a stash does."""
        turn = recorder.history.turns.get(self._state.turn)
        work = patches.agents_work(turn.edits if turn else ())
        changes = patches.net_changes(recorder.objects, work)
        return [encodable(path) for path, (before, _) in changes.items() if recorder.capture(path) == before]

    def _leave_in_doubt(self, why: str) -> None:
        proof = self._state.evidence.proof
        assert proof
        self.proving.update(proof=replace(proof, gap=why))

    async def _review(self, change: Change, tree: str, earlier: Proof | None) -> None:
        evidence = self._state.evidence
        assert evidence.proof
        disputed = [found for found in earlier.findings if found.kind == "disputed"] if earlier else []
        if earlier and tree and earlier.reviewed_tree == tree and not self._has_unread_examples(earlier):
            findings = (*evidence.findings, *disputed)  # the same files get the same reading
            proof = replace(evidence.proof, findings=findings, review=earlier.review, is_reviewed=earlier.is_reviewed)
            self.proving.update(proof=replace(proof, remarks=earlier.remarks, reviewed_tree=tree))
        elif self.reviewer.is_due(change, evidence, any(found.is_open for found in disputed)):
            await self.review(change, tree, self._state.threads[MAIN].last_text)

    def _has_unread_examples(self, reviewed: Proof) -> bool:
        proof = self._state.evidence.proof
        read = {example.id for example in reviewed.examples}
        return bool(proof and any(example.id not in read for example in proof.examples))

    def _open_todos(self) -> list[Finding]:
        """Those of an earlier task count only while they have been holding its change back."""
        left = [todo.text for todo in open_todos(self._runtime)]
        if not left:
            return []
        found = finding("unfinished", NOWHERE, f"{count(len(left), 'todo')} open: {left[0]}", about="\n".join(left))
        is_known = any(known.id == found.id for known in self._state.evidence.findings)
        is_of_this_turn = self._state.threads[MAIN].todos is not self._todos_at_start
        return [found] if is_known or is_of_this_turn else []

    def _ends_long_plan(self) -> bool:
        """Then what earlier turns changed is to be proved too."""
        plan = self._state.plan
        return self._plan_was_begun and bool(plan and plan.stage == "done")


def _unmerged(lane: str) -> Finding:
    return finding("unfinished", NOWHERE, f"the work of {lane} was never merged", about=lane)
