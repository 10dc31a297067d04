"""The tester's tools. They look like any agent's, but see the project as it was before the change."""

import asyncio
import copy
import os
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.orchestration.example_forms import ProcedureArguments
from sisyphus_agents.orchestration.page_help import pictures
from sisyphus_agents.proof.examples.runner import SECONDS, ExampleRunner
from sisyphus_agents.proof.lab import NotRun
from sisyphus_agents.proof.trial import Tree
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.tools.base import A, CallContext, Result, Tool
from sisyphus_agents.tools.effects import Effect, Reads

_NAMING_FILES = ("path", "pattern")


class ReadingCopy(Tool[A]):
    """A reading tool that the gate judges by the project's own paths, and that then reads a copy."""

    def __init__(self, tool: Tool[A], folder: Path) -> None:
        self.name = tool.name
        self.description = tool.description
        self.arguments = tool.arguments
        self.parallel = tool.parallel
        self._tool = tool
        self._folder = folder

    def summary(self, args: A) -> str:
        return self._tool.summary(args)

    def effects(self, args: A, call: CallContext) -> Sequence[Effect]:
        return self._tool.effects(args, _at_root(call, call.workspace.root))

    async def run(self, args: A, call: CallContext) -> Result:
        project = call.workspace.root
        given = {name: value for name, value in args if name in _NAMING_FILES}
        moved = args.model_copy(update={name: self._moved(value, project) for name, value in given.items()})
        in_copy = _at_root(call, self._folder)
        for effect in self._tool.effects(moved, in_copy):
            if isinstance(effect, Reads) and effect.path.resolve().is_relative_to(project):
                raise Refusal("That path leads to work in progress. Give a plain path from the project's root.")
        return await self._tool.run(moved, in_copy)

    def _moved(self, path: str, project: Path) -> str:
        """Commands see the copy at the project's own path, so that is the one that their output names."""
        full = Path(os.path.expanduser(path))
        return str(self._folder / full.relative_to(project)) if full.is_relative_to(project) else path


class BashOnCopy(Tool[ProcedureArguments]):
    name = "bash"
    description = (
        "Runs a command just as an example is run: on a fresh copy of the old code, "
        f"for at most {SECONDS} s, with no network. What it writes is thrown away."
    )
    arguments = ProcedureArguments
    parallel = True

    def __init__(self, runner: ExampleRunner, old_code: Callable[[], Awaitable[Tree]]) -> None:
        self._runner = runner
        self._old_code = old_code

    def summary(self, args: ProcedureArguments) -> str:
        return args.command or args.page

    def effects(self, args: ProcedureArguments, call: CallContext) -> Sequence[Effect]:
        return ()  # the runner puts the command before the gate

    async def run(self, args: ProcedureArguments, call: CallContext) -> Result:
        try:
            trial = await self._runner.run_on_old(args.procedure, await self._old_code())
        except NotRun as reason:
            raise Refusal(f"It could not be run: {reason}") from None
        images = await asyncio.to_thread(pictures, [trial.screenshot]) if call.takes_images else ()
        return Result(trial.text, images=images)


def _at_root(call: CallContext, root: Path) -> CallContext:
    moved = copy.copy(call)
    moved.cwd = root
    moved.workspace = replace(call.workspace, root=root)
    return moved
