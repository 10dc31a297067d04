"""Runs the examples on the old code and the new, and says which prove the change and which are unmet."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from sisyphus_agents.proof.change import Change
from sisyphus_agents.proof.examples.admission import dropped, with_result_before
from sisyphus_agents.proof.examples.runner import ExampleRunner
from sisyphus_agents.proof.findings import NOWHERE, Place, finding
from sisyphus_agents.proof.lab import NotRun
from sisyphus_agents.proof.roles import Role
from sisyphus_agents.proof.scenario import Crashing, Current, Overlay, Scenario
from sisyphus_agents.proof.trial import Tree, Trial
from sisyphus_agents.protocol.examples import DroppedExample, Example, Procedure
from sisyphus_agents.protocol.proof import Finding
from sisyphus_agents.protocol.text import encodable, headline

_FLAKY = "it passes on some runs and fails on others"
_HANGS = "it runs out of time on the old code and on the new"


@dataclass
class OldCode(Scenario):
    """The project without the change, but with its new tests: a command must not fail only for want of those."""

    change: Change
    stage = "on the old code"

    def replaced_files(self) -> Overlay:
        return {file.path: file.old for file in self.change.files if file.role not in (Role.TEST, Role.PROSE)}


@dataclass(frozen=True)
class HeldTo:
    """The examples that a change is held to."""

    examples: Sequence[Example] = ()
    # The ids of those that belong to other work. Such a one counts only if the change meets it or breaks it.
    set_aside: Collection[str] = ()
    dropped: Sequence[DroppedExample] = ()  # earlier; they are only shown


@dataclass
class Judged:
    examples: list[Example] = field(default_factory=list)
    dropped: list[DroppedExample] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    not_run: list[str] = field(default_factory=list)  # a sentence for each that could not be tried

    @property
    def ids(self) -> set[str]:
        """The ids of the examples that were tried, whether or not they count."""
        return {example.id for example in self.examples} | {example.id for example in self.dropped}


async def judge(held_to: HeldTo, change: Change, runner: ExampleRunner) -> Judged:
    """Run each example on both trees."""
    judged = Judged()
    if not held_to.examples:
        return judged
    try:
        trees = await BothTrees.of(change, runner)
    except NotRun as reason:
        return Judged(not_run=[f"the examples could not be run: {reason}"])

    async def judge_one(example: Example) -> Example | DroppedExample | None:
        try:
            return await _try_on_both(example, trees)
        except NotRun as reason:
            judged.not_run.append(f"the example “{headline(example.name)}” could not be run: {reason}")
            return None

    for result in await asyncio.gather(*map(judge_one, held_to.examples)):
        if isinstance(result, DroppedExample):
            judged.dropped.append(result)
        elif result and result.after == "passed":
            judged.examples.append(result)
        elif result and (result.before == "passed" or result.id not in held_to.set_aside):
            unmet = _unmet(result, change)
            judged.findings.append(unmet)
            judged.examples.append(replace(result, finding=unmet.id))
    return judged


@dataclass(frozen=True)
class BothTrees:
    """The old code and the new, and the means to run something on each."""

    change: Change
    runner: ExampleRunner
    old: Tree
    new: Tree

    @classmethod
    async def of(cls, change: Change, runner: ExampleRunner) -> "BothTrees":
        """Raises NotRun."""
        new = await runner.tree(Current())
        old = Tree(new.snapshot, await asyncio.to_thread(lambda: OldCode(change).overlay))
        return cls(change, runner, old, new)

    async def run(self, procedure: Procedure) -> tuple[Trial, Trial]:
        """Return a procedure's results before and after. Raises NotRun."""
        if procedure.page and not self.old.overlay:
            only = await self.runner.run(procedure, self.new)
            return only, only
        before = await self.runner.run_on_old(procedure, self.old)
        after = await self.runner.run(procedure, self.new)
        return before, after.held_against(before)


async def _try_on_both(example: Example, trees: BothTrees) -> Example | DroppedExample:
    """Return the example with its results before and after, or drop it if those results can show nothing."""
    # A page takes seconds, so where its repeat is sure to be needed, that starts beside the first run.
    runs = 2 if example.procedure.page and example.before == "failed" else 1
    after, *repeated = await asyncio.gather(*(trees.runner.run(example.procedure, trees.new) for _ in range(runs)))
    if after.ending == "timed out" and example.hung_before:
        return dropped(example, _HANGS)
    before = await trees.runner.run_on_old(example.procedure, trees.old)
    after = after.held_against(before)
    if after.ending == "blocked" and example.by == "reviewer" and example.after:
        raise NotRun(after.why_blocked)  # a defect that was once shown is not mended by being out of reach
    if after.ending == "blocked":
        return dropped(example, after.why_blocked)
    if before.ending == after.ending == "timed out":
        return dropped(example, _HANGS)
    if await _is_flaky(example, before, after, repeated, trees):
        return dropped(example, _FLAKY)

    proves = before.ending in ("failed", "timed out") and after.ending == "passed"
    if proves and example.by == "author":
        proves = await _runs_the_changed_code(example, trees)
    result = with_result_before(example, before)
    return replace(result, after=after.state, output_after=after.text, screenshot=after.screenshot, proves=proves)


async def _is_flaky(example: Example, before: Trial, after: Trial, repeated: Sequence[Trial], trees: BothTrees) -> bool:
    """Repeat the runs that would prove the change or stop it, and say whether one ends otherwise.

    `repeated` are the further runs on the new code that were made already.
    """
    if before.state == after.state == "passed":
        return False
    if any(second.held_against(before).state != after.state for second in repeated):
        return True
    repeats = []
    if after.ending != "timed out" and not repeated:
        repeats.append((trees.new, after))
    if before.ending in ("failed", "timed out") and example.before != "failed":  # else it has failed there twice
        repeats.append((trees.old, before))
    for tree, first in repeats:
        second = await trees.runner.run(example.procedure, tree)
        if tree is trees.new:
            second = second.held_against(before)
        if second.state != first.state:
            return True
    return False


async def _runs_the_changed_code(example: Example, trees: BothTrees) -> bool:
    """The author knows its own change, so it could offer a command that only looks for that text."""
    overlay = await asyncio.to_thread(lambda: Crashing(trees.change.functions).overlay)
    if not overlay:
        return await _loads_the_changed_code(example, trees)
    crashed = await trees.runner.run(example.procedure, Tree(trees.new.snapshot, overlay, is_sabotage=True))
    return any(changed.function.marker in crashed.output for changed in trees.change.functions)


async def _loads_the_changed_code(example: Example, trees: BothTrees) -> bool:
    """Where no function changed, the files keep their text but no longer parse. A search would still pass."""
    changed = trees.change.changed_code
    overlay = {file.path: b")(\n" + file.new for file in trees.change.own_code if file.new}
    if example.procedure.page or not overlay or len(overlay) < len(changed):  # it may rightly read another file
        return True
    spoilt = await trees.runner.run(example.procedure, Tree(trees.new.snapshot, overlay, is_sabotage=True))
    return spoilt.state == "failed"


def _unmet(example: Example, change: Change) -> Finding:
    if example.by == "reviewer":
        text = f"the reviewer has shown a defect: {example.name}"
    else:
        text = f"the example “{headline(example.name, 100)}” fails, though the request says “{example.quote}”"
    # Its id must not depend on where the change happens to begin, or an excuse would lapse with the next edit.
    unmet = finding("unmet", NOWHERE, text, about=example.id)
    place = Place(example.path, example.line) if example.path else change.place
    return replace(unmet, path=encodable(place.path), line=place.line)
