"""Counts what a reviewer's probes ran, where no author is there to add a test for it."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from sisyphus_agents.proof.change import Change, ChangedFunction
from sisyphus_agents.proof.examples.runner import ExampleRunner
from sisyphus_agents.proof.findings import Place
from sisyphus_agents.proof.lab import NotRun
from sisyphus_agents.proof.scenario import Crashing
from sisyphus_agents.protocol.examples import Procedure
from sisyphus_agents.protocol.proof import Proof, Remark

_MOST_FUNCTIONS = 8
_MOST_PROBES = 4


async def with_probed_code(proof: Proof, probes: Sequence[Procedure], change: Change, runner: ExampleRunner) -> Proof:
    """Return the proof with a remark in place of each finding that no test runs a new function, if a probe ran it."""
    # A crash shows only that a function was entered, which says nothing of one changed branch in an old one.
    functions = {changed.place: changed for changed in change.functions if changed.is_new}
    untested = {
        found: functions[place]
        for found in proof.findings
        if found.kind == "unexercised" and (place := Place(found.path, found.line)) in functions
    }
    if len(untested) > _MOST_FUNCTIONS:
        return proof
    were_run = await asyncio.gather(*(_is_run_by(probes, changed, runner) for changed in untested.values()))
    probed = [found for found, was_run in zip(untested, were_run, strict=True) if was_run]
    remarks = [Remark(found.path, found.line, f"{found.text}, but the reviewer ran it") for found in probed]
    findings = tuple(found for found in proof.findings if found not in probed)
    return replace(proof, findings=findings, remarks=(*remarks, *proof.remarks))


async def _is_run_by(probes: Sequence[Procedure], changed: ChangedFunction, runner: ExampleRunner) -> bool:
    """A probe often prints an error and goes on, so the crash is looked for in its output."""
    with suppress(NotRun):
        crashing = await runner.tree(Crashing([changed]))
        for probe in probes[-_MOST_PROBES:]:
            trial = await runner.run(probe, crashing)
            if changed.function.marker in trial.output:
                return True
    return False
