"""The `compare` tool: one command, or one page, on the old code and on the new."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from sisyphus_agents.loop.agent import CommandRun
from sisyphus_agents.orchestration.example_forms import ProcedureArguments
from sisyphus_agents.orchestration.page_help import pictures
from sisyphus_agents.proof.examples.judging import BothTrees
from sisyphus_agents.proof.examples.runner import PAGE_SECONDS, SECONDS
from sisyphus_agents.proof.lab import NotRun
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.examples import Procedure
from sisyphus_agents.protocol.text import fenced
from sisyphus_agents.tools.base import CallContext, Result, Tool
from sisyphus_agents.tools.effects import Effect


class Compare(Tool[ProcedureArguments]):
    name = "compare"
    gist = "a command or a web page, on the old code and the new"
    description = (
        "Runs a command on a fresh copy of the project with the old code, and on one with the new. "
        "Both have the new tests. Returns both results. "
        f"Each run has {SECONDS} s and no network but its own loopback, and what it writes is thrown away. "
        f"With `serve` and `page` it has {PAGE_SECONDS} s to open a page, and shows its text and errors."
    )
    arguments = ProcedureArguments
    parallel = harmless = top_only = True

    def __init__(
        self,
        both_trees: Callable[[], Awaitable[BothTrees]],
        on_run: Callable[[str, CommandRun], None] = lambda agent, run: None,
    ) -> None:
        self._both_trees = both_trees
        self._on_run = on_run
        self.passed: list[Procedure] = []  # on the new code

    def summary(self, args: ProcedureArguments) -> str:
        return args.command or args.page

    def effects(self, args: ProcedureArguments, call: CallContext) -> Sequence[Effect]:
        return ()  # the runner puts the command before the gate, as it does an example's

    async def run(self, args: ProcedureArguments, call: CallContext) -> Result:
        try:
            trees = await self._both_trees()
            before, after = await trees.run(args.procedure)
        except NotRun as reason:
            raise Refusal(f"It could not be run: {reason}") from None
        if after.ending == "passed":
            self.passed.append(args.procedure)
        self._on_run(call.agent, CommandRun(f"compare: {args.procedure.text}", False, after.state == "failed"))
        text = f"On the old code:\n{fenced(before.text)}\n\nOn the new code:\n{fenced(after.text)}"
        if before.text == after.text:
            text = f"The same on the old code and on the new:\n{fenced(after.text)}"
        if not call.takes_images:
            return Result(text)
        images = await asyncio.to_thread(pictures, [before.screenshot, after.screenshot])
        if len(images) > 1:
            text += "\n\nThe first screenshot is of the old code, and the second of the new."
        return Result(text, images=images)
