"""Runs a shell command, at once or as a background job."""

import asyncio
import os
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext

from pydantic import Field

from sisyphus_agents.protocol.processes import CommandEnd
from sisyphus_agents.protocol.text import at_most, headline
from sisyphus_agents.tools.base import Arguments, CallContext, Result, Tool
from sisyphus_agents.tools.effects import Effect, Runs
from sisyphus_agents.workspace.confinement import Confinement
from sisyphus_agents.workspace.files.textfile import MARKS_NOTE, UNKNOWN
from sisyphus_agents.workspace.processes.background import commands_under
from sisyphus_agents.workspace.processes.process import Process, within
from sisyphus_agents.workspace.shell import Finished

_NAMED_PROCESSES = 3
_FIRST_OUTPUT_SECONDS = 1.0  # less than the request that it saves
_IN_TEMP = re.compile(r"(?:/tmp|TMPDIR[}\"]*)/(\w[\w./-]*)")


# Runs a command that is one of the project's checks so that its result counts. Gives None for any other.
RunAsCheck = Callable[[str, float, CallContext], Awaitable[Finished | None]]


class BashArguments(Arguments):
    command: str
    timeout: float = Field(default=120, gt=0, description="Seconds")
    background: bool = Field(default=False, description="Run as a job, with no timeout; you are told when it ends")
    unsandboxed: bool = Field(default=False, description="Ask the user for network, secrets or outside writes")


class Bash(Tool[BashArguments]):
    name = "bash"
    description = (
        "Run a command in a fresh bash in the working folder, with no stdin. Long output keeps its start and end. "
        "Put scratch files in $TMPDIR."
    )
    arguments = BashArguments

    def __init__(self, run_as_check: RunAsCheck | None = None) -> None:
        self._run_as_check = run_as_check

    def effects(self, args: BashArguments, call: CallContext) -> Sequence[Effect]:
        return [Runs(args.command, unsandboxed=args.unsandboxed)]

    async def run(self, args: BashArguments, call: CallContext) -> Result:
        if args.background:
            return await _start_job(args.command, call)
        done = await self._run_to_end(args, call)
        notes = await _notes_on(done, args, call)
        return Result(joined(done.output, *notes) or "[No output]", ok=done.exit_code == 0, ran=done.end)

    async def _run_to_end(self, args: BashArguments, call: CallContext) -> Finished:
        shell, ledger, granted = call.workspace.shell, call.workspace.ledger, call.confinement
        async with attributed(call):
            done = None
            if self._run_as_check and granted.writes and not args.unsandboxed:
                done = await self._run_as_check(args.command, args.timeout, call)
            if done is None:
                done = await shell.run(
                    args.command,
                    cwd=call.cwd,
                    confinement=granted,
                    timeout=args.timeout,
                    owner=call.agent,
                    on_start=call.watch,
                )
            if done.leftovers and granted.writes:
                await shell.hold(ledger.background(call.agent, done.leftovers.writes), done.leftovers.gone)
        return done


async def _start_job(command: str, call: CallContext) -> Result:
    """Start a command in the background, and report what it prints in its first moment."""
    shell, ledger, granted = call.workspace.shell, call.workspace.ledger, call.confinement
    # The job may write before this call returns.
    async with ledger.starting_job(call.agent, sandboxed=granted.sandboxed) if granted.writes else nullcontext():
        job = await shell.start(command, cwd=call.cwd, confinement=granted, owner=call.agent)
        if granted.writes:
            await shell.hold(ledger.background(call.agent, job.process.writes), job.process.gone)
    await within(_FIRST_OUTPUT_SECONDS, job.process.exited)
    first = job.output.peek(2000).strip()
    await shell.learn_output(command, first)
    started = f"Started {job.id}. You are told when it ends; job_output reads it or waits for it."
    return Result(joined(started, first and f"Its output so far:\n{first}"), ran=CommandEnd(None, job=job.id))


async def _notes_on(done: Finished, args: BashArguments, call: CallContext) -> list[str]:
    """Return what the model should know about a finished command beyond its output."""
    shell, granted = call.workspace.shell, call.confinement
    notes = [MARKS_NOTE] if UNKNOWN in done.output else []
    if done.timed_out:
        notes.append(f"[Timed out after {args.timeout:g} s and was ended. Raise `timeout`, or use `background`.]")
    elif done.exit_code != 0:
        notes.append(f"[Exit code {done.exit_code}]")
    if done.denied:
        notes.append(denial(granted))
    if done.leftovers:
        notes.append(await _left_running(done.leftovers))
    if granted.sandboxed and any(os.path.isfile(shell.temp / name) for name in _IN_TEMP.findall(args.command)):
        notes.append(f"[For other tools, the sandbox's /tmp is {shell.temp}]")
    return notes


async def _left_running(leftovers: Process) -> str:
    commands = dict.fromkeys(await asyncio.to_thread(commands_under, leftovers.pid))
    names = ", ".join(at_most(_NAMED_PROCESSES, [f"`{headline(command)}`" for command in commands]))
    what = f"a process running ({names})" if names else "a process running"
    return f"[It left {what}, whose output is dropped. `background` makes a job you can read.]"


def attributed(call: CallContext) -> AbstractAsyncContextManager[object]:
    """Return the context in which a command's changes are put down to the agent, if it could write."""
    granted = call.confinement
    return call.workspace.ledger.command(call.agent, sandboxed=granted.sandboxed) if granted.writes else nullcontext()


def denial(granted: Confinement) -> str:
    if not granted.sandboxed:
        return "[It seems to need a secret, and those are hidden. Run it again with `unsandboxed` to ask the user.]"
    writes = "writes only in the workspace (not .git) and $TMPDIR"
    if not granted.writes:
        writes = "keeps the workspace read-only for a command that only reads, or has no right to write yet"
    return (
        f"[The sandbox seems to have stopped this: it has no network, hides secrets, and {writes}. "
        "If the task needs more, run it again with `unsandboxed`, which asks the user.]"
    )


def joined(output: str, *notes: str) -> str:
    return "\n".join(filter(None, (output.rstrip("\n"), *notes)))
