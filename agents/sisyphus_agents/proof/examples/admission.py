"""Decides which new examples count: each must quote the user, and say something about the old code."""

import asyncio
import hashlib
from collections.abc import Sequence

from msgspec.structs import replace

from sisyphus_agents.proof.examples.runner import ExampleRunner
from sisyphus_agents.proof.lab import NotRun
from sisyphus_agents.proof.quotations import is_quoted
from sisyphus_agents.proof.trial import Tree, Trial
from sisyphus_agents.protocol.events import ExamplesJudged
from sisyphus_agents.protocol.examples import DroppedExample, Example, Procedure
from sisyphus_agents.protocol.text import count

MOST_AT_ONCE = 8


def id_of(procedure: Procedure) -> str:
    return hashlib.sha256(procedure.text.encode(errors="replace")).hexdigest()[:12]


def dropped(example: Example, why: str) -> DroppedExample:
    return DroppedExample(example.id, example.name, example.quote, example.by, example.procedure, why, example.turn)


def with_result_before(example: Example, trial: Trial) -> Example:
    return replace(
        example,
        before=trial.state,
        output_before=trial.text,
        screenshot_before=trial.screenshot,
        hung_before=trial.ending == "timed out",
    )


async def admit(
    offered: Sequence[Example], words: Sequence[str], runner: ExampleRunner, old_code: Tree
) -> ExamplesJudged:
    """Run the offered examples on the old code, and sort them into those to keep and those to drop."""
    distinct = list({example.id: example for example in offered}.values())
    tried, surplus = distinct[:MOST_AT_ONCE], distinct[MOST_AT_ONCE:]
    results = await asyncio.gather(*(_admit_one(example, words, runner, old_code) for example in tried))
    if surplus:
        rest = replace(surplus[0], name=count(len(surplus), "more example"))
        results.append(dropped(rest, f"only {MOST_AT_ONCE} are taken at a time"))
    return ExamplesJudged(
        kept=tuple(result for result in results if isinstance(result, Example)),
        dropped=tuple(result for result in results if isinstance(result, DroppedExample)),
    )


async def _admit_one(
    example: Example, words: Sequence[str], runner: ExampleRunner, old_code: Tree
) -> Example | DroppedExample:
    if not is_quoted(example.quote, words):
        return dropped(example, "the user did not write these words")
    try:
        trial = await runner.run_on_old(example.procedure, old_code)
    except NotRun as reason:
        return dropped(example, f"it could not be run: {reason}")
    if trial.ending == "blocked":
        return dropped(example, trial.why_blocked)
    if example.stays and trial.ending != "passed":
        return dropped(example, "it is meant to stay true, but fails on the old code")
    if not example.stays and trial.ending == "passed":
        return dropped(example, "it passes on the old code already")
    return with_result_before(example, trial)
