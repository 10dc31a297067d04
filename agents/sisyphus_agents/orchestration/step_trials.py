"""Tries each step's check before its plan is approved, with the workspace read-only."""

import textwrap

from msgspec.structs import replace

from sisyphus_agents.loop.gate import admit_program
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.records import ALREADY_PASSES, Step
from sisyphus_agents.tools.effects import Runs

_SECONDS = 60
_OUTPUT_CHARACTERS = 300


async def with_trials(runtime: Runtime, steps: tuple[Step, ...], earlier: tuple[Step, ...]) -> tuple[Step, ...]:
    """A command that an earlier revision of the same draft tried is not run again."""
    trials = {step.check: step.trial for step in earlier if step.trial}
    for step in steps:
        if step.check and not step.done and step.check not in trials:
            trials[step.check] = await _try(runtime, step.check)
    return tuple(step if step.done else replace(step, trial=trials.get(step.check, "")) for step in steps)


async def _try(runtime: Runtime, command: str) -> str:
    try:
        confinement = await admit_program(runtime, Runs(command), trial=True)
        assert confinement
        done = await runtime.workspace.shell.run(
            command, cwd=runtime.top.cwd, confinement=confinement, timeout=_SECONDS, owner="checks"
        )
    except Refusal:
        return "could not be tried without the right to write"
    if done.timed_out:
        return f"was stopped after {_SECONDS} s"
    if done.denied:
        return "could not be tried in the read-only sandbox"
    if done.exit_code == 0:
        return ALREADY_PASSES
    end = _end_of(done.output.strip())
    return f"fails with exit code {done.exit_code}{f': {end}' if end else ''}"


def _end_of(output: str) -> str:
    """Return the last lines that fit whole, or else the start of the very last."""
    if len(output) <= _OUTPUT_CHARACTERS:
        return output
    whole_lines = output[-_OUTPUT_CHARACTERS:].partition("\n")[2]
    last_line = output.rpartition("\n")[2][: 2 * _OUTPUT_CHARACTERS]
    return whole_lines or textwrap.shorten(last_line, _OUTPUT_CHARACTERS, placeholder=" …")
