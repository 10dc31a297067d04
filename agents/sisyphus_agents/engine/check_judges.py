"""The tester and the reviewer of `sisyphus check`, which work in a session that is not stored."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager

from msgspec.structs import replace

from sisyphus_agents.orchestration.hub import Hub
from sisyphus_agents.orchestration.review import ReviewCase
from sisyphus_agents.orchestration.tester import Request, Tester
from sisyphus_agents.orchestration.users_words import UsersWords
from sisyphus_agents.proof.change import Change
from sisyphus_agents.proof.examples.judging import HeldTo
from sisyphus_agents.proof.examples.runner import ExampleRunner
from sisyphus_agents.proof.lab import Lab
from sisyphus_agents.proof.launch import cancel_all
from sisyphus_agents.proof.scenario import WithFiles
from sisyphus_agents.proof.waivers import with_waivers
from sisyphus_agents.protocol.records import Evidence


class Judges:
    def __init__(self, hub: Hub, change: Change, lab: Lab, request: str) -> None:
        self._hub = hub
        self._change = change
        self._lab = lab
        self._words = [request] if request else []

    @asynccontextmanager
    async def testing(self) -> AsyncIterator[Callable[[], Awaitable[HeldTo]]]:
        """Have the tester write examples beside the block, which is given the means to wait for them."""
        testing = asyncio.create_task(self._test())

        async def examples() -> HeldTo:
            await testing
            written = self._hub.runtime.state.examples
            return HeldTo(list(written.kept.values()), dropped=list(written.dropped.values()))

        try:
            yield examples
        finally:
            await cancel_all([testing])

    async def reviewed(self, evidence: Evidence, claim: str, waived: Collection[str]) -> Evidence:
        """Return the evidence with the reviewer's defects and excuses."""
        if not self._change.texts:
            return evidence
        case = ReviewCase(self._change, evidence, self._lab, self._words, claim, is_anybodys=True)
        proof = await self._hub.evidence.reviewer.review(case)
        return with_waivers(replace(evidence, proof=proof), waived, self._hub.runtime.state.waivers.excuses)

    async def _test(self) -> None:
        if not (self._words and self._change.texts):
            return
        runner = ExampleRunner(self._lab)
        without_change = WithFiles({path: old for path, (old, _) in self._change.texts.items()})
        request = Request(UsersWords(self._words), lambda: runner.tree(without_change))
        await Tester(self._hub.runtime, self._hub.lanes, runner, request).write_examples()
