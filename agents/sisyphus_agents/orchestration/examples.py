"""A session's examples: when the tester is asked for more, and which a change is held to."""

import asyncio
from collections.abc import Sequence

from msgspec.structs import replace

from sisyphus_agents.changes.recorder import Recorder
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.orchestration.judges import can_judge
from sisyphus_agents.orchestration.lanes import Lanes
from sisyphus_agents.orchestration.tester import TESTER, Request, Tester
from sisyphus_agents.orchestration.users_words import UsersWords, users_words
from sisyphus_agents.proof.change import Change
from sisyphus_agents.proof.examples.judging import HeldTo
from sisyphus_agents.proof.examples.runner import ExampleRunner
from sisyphus_agents.proof.lab import NotRun
from sisyphus_agents.proof.quotations import is_quoted
from sisyphus_agents.proof.trial import Tree
from sisyphus_agents.protocol.events import ExamplesJudged
from sisyphus_agents.protocol.examples import Example
from sisyphus_agents.protocol.proof import Proof
from sisyphus_agents.protocol.records import Plan
from sisyphus_agents.protocol.text import encodable

_MOST_RUN = 24  # the latest of a long session's
_TESTED_INTENTS = ("fix", "implement")


class SessionExamples:
    def __init__(self, runtime: Runtime, lanes: Lanes, runner: ExampleRunner) -> None:
        self._runtime = runtime
        self._lanes = lanes
        self.runner = runner
        self._testing: asyncio.Task[None] | None = None
        # The turn, the number of messages in it and the plan's revision that the tester was last given.
        self._tested: tuple[int, int, int | None] | None = None

    @property
    def is_on(self) -> bool:
        runtime = self._runtime
        mode = runtime.settings.examples or runtime.top.spec.examples
        return mode == "always" and can_judge(runtime, runtime.catalog.agents[TESTER])

    @property
    def ids(self) -> frozenset[str]:
        return frozenset(self._runtime.state.examples.kept)

    async def words(self) -> UsersWords:
        return await asyncio.to_thread(lambda: users_words(self._runtime.journal.read()))

    def start_tester_if_due(self) -> None:
        """Start the tester once the user has asked for a change, and again if they add to the request."""
        if self._is_change_wanted():
            self.start_tester()

    def start_tester(self) -> None:
        """Start the tester beside the author, unless it has had this request or is still at work."""
        state = self._runtime.state
        approved = state.plan.revision if state.plan and state.plan.stage in ("approved", "done") else None
        request = (state.turn, state.messages_in_turn, approved)
        if self.is_on and request != self._tested and not self._is_testing:
            self._tested = request
            self._testing = self._runtime.spawn(self._test())

    async def stop_tester(self) -> None:
        if self._testing and self._testing.cancel():
            self._tested = None
            await asyncio.wait([self._testing])

    def record(self, proof: Proof) -> None:
        """Log the defects that a review has shown, and the examples that turned out not to count."""
        known = self._runtime.state.examples
        kept = [example for example in proof.examples if example.id not in known.kept]
        dropped = [example for example in proof.dropped_examples if example.id not in known.dropped]
        if kept or dropped:
            self._runtime.emit(ExamplesJudged(tuple(kept), tuple(dropped)))

    async def held_to(self, change: Change) -> HeldTo:
        """Return the examples for a change, once the tester has given its own."""
        await self._wait_for_tester()
        self.start_tester_if_due()
        await self._wait_for_tester()
        state = self._runtime.state
        last_green = state.files.last_green_before(state.turn)
        examples = _to_run(list(state.examples.kept.values()), last_green)
        dropped = [example for example in state.examples.dropped.values() if example.turn > last_green]
        return HeldTo(examples, await self._set_aside(examples, change), dropped[-_MOST_RUN:])

    @property
    def _is_testing(self) -> bool:
        return self._testing is not None and not self._testing.done()

    def _is_change_wanted(self) -> bool:
        runtime = self._runtime
        state, top = runtime.state, runtime.top
        if not state.in_turn or runtime.rights.lock(top, through_lane=True):
            return False
        if runtime.rights.now.intent in _TESTED_INTENTS or (self._approved_plan() and runtime.rights.now.granted):
            return True
        # An agent that declares no intent shows it by its first edit.
        declares_intent = top.spec.intent_gate and not top.is_guest
        turn = state.files.turns.get(state.turn)
        return bool(not declares_intent and state.messages_in_turn and turn and turn.edits)

    async def _wait_for_tester(self) -> None:
        if self._testing:
            await asyncio.wait([self._testing])

    def _approved_plan(self) -> Plan | None:
        plan = self._runtime.state.plan
        return plan if plan and plan.open_steps else None

    async def _test(self) -> None:
        runtime = self._runtime
        words = await self.words()
        if not words.said:
            return
        last_green = runtime.state.files.last_green_before(runtime.state.turn)
        known = [example for example in runtime.state.standing_examples if example.turn > last_green]
        request = Request(words, self._starting_tree, self._approved_plan(), known[-_MOST_RUN:])
        await Tester(runtime, self._lanes, self.runner, request).write_examples()

    async def _starting_tree(self) -> Tree:
        try:
            return await self._runtime.workspace.ledger.run(_as_the_turn_began)
        except OSError as error:
            raise NotRun(str(error)) from error

    async def _set_aside(self, examples: Sequence[Example], change: Change) -> set[str]:
        """Return the ids of those that were written for work on other files, which the user undid or left."""
        state = self._runtime.state
        if not change.texts:  # the project is checked as it stands, so all that was once met must hold
            return {example.id for example in examples if example.turn not in state.files.green_turns}
        others = []
        for example in examples:
            turn = state.files.turns.get(example.turn)
            paths = {encodable(logged.edit.path) for logged in turn.edits} if turn else set()
            if example.turn != state.turn and paths and paths.isdisjoint(change.texts):
                others.append(example)
        said_now = (await self.words()).of_this_turn if others else []
        return {example.id for example in others if not is_quoted(example.quote, said_now)}


def _to_run(kept: Sequence[Example], last_green: int) -> list[Example]:
    """Return the latest examples. The author's own cannot crowd out those that others hold this change to."""
    ranked = sorted(kept, key=lambda example: example.by != "author" and example.turn > last_green)
    chosen = {example.id for example in ranked[-_MOST_RUN:]}
    # A green verdict has changed what the old code is, so an earlier result on it no longer holds.
    return [
        example if example.turn > last_green else replace(example, before=None, hung_before=False)
        for example in kept
        if example.id in chosen
    ]


def _as_the_turn_began(recorder: Recorder) -> Tree:
    """Return that tree as today's with files put back, so that a build tool sees them as changed."""
    snapshot = recorder.observe()
    if not (snapshot and recorder.starting_tree):
        raise OSError("there is no snapshot of this folder")
    objects = recorder.objects
    pairs = objects.differences(recorder.starting_tree, snapshot.tree)
    return Tree(snapshot, {path: objects.get(old.blob) if old else None for path, (old, _) in pairs.items()})
