"""A terminal that lasts between calls, for REPLs, servers and ordinary commands."""

import asyncio
from collections.abc import Sequence

from pydantic import Field

from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.processes import CommandEnd
from sisyphus_agents.protocol.text import last_lines
from sisyphus_agents.tools.base import Arguments, CallContext, Result, Tool
from sisyphus_agents.tools.bash import attributed, denial, joined
from sisyphus_agents.tools.effects import Effect, Runs
from sisyphus_agents.workspace.terminal import Pty

_INTERRUPT_SECONDS = 3


class TerminalArguments(Arguments):
    command: str | None = Field(
        default=None, description="Typed into the running program, if any. Omit to wait for output"
    )
    timeout: float = Field(default=30, ge=0, description="Seconds to wait; it then keeps running")
    interrupt: bool = Field(default=False, description="Press Ctrl+C first; ends the terminal if that fails twice")
    unsandboxed: bool = Field(default=False, description="Ask the user for network, secrets or outside writes")


class Terminal(Tool[TerminalArguments]):
    name = "terminal"
    gist = "a lasting shell, for interactive programs"
    description = "A bash terminal that keeps its folder and variables. Returns when the command ends or wants input."
    arguments = TerminalArguments

    def effects(self, args: TerminalArguments, call: CallContext) -> Sequence[Effect]:
        return [] if args.command is None else [Runs(args.command, unsandboxed=args.unsandboxed, typed=True)]

    async def run(self, args: TerminalArguments, call: CallContext) -> Result:
        shell = call.workspace.shell
        last = next(reversed(shell.terminals(call.agent)), None)
        if last and args.interrupt:
            await last.interrupt(_INTERRUPT_SECONDS)
        if args.command is None:
            if last is None:
                raise Refusal("No terminal is open. Give a `command` to start one.")
            call.watch(last.output)
            await last.settle(0 if args.interrupt else args.timeout)
            return await _report(last, call)

        async with attributed(call):
            terminal = await shell.terminal(cwd=call.cwd, confinement=call.confinement, owner=call.agent)
            await _enter(terminal, args.command, args.timeout, call)
        note = ""
        if last and last is not terminal and not last.closed:
            note = "[The rights changed, so this ran in another terminal, with its own folder and variables.]"
        return await _report(terminal, call, note)


async def _enter(terminal: Pty, text: str, timeout: float, call: CallContext) -> None:
    call.watch(terminal.output)
    was_idle, typed = terminal.idle.is_set(), terminal.busy
    try:
        await terminal.enter(text)
        await terminal.settle(timeout, typed)
    except asyncio.CancelledError:
        await terminal.process.kill()  # a stop must reach the command, whatever it makes of Ctrl+C
        raise
    finally:
        if call.confinement.writes and was_idle and not terminal.idle.is_set():
            running_on = call.workspace.ledger.background(call.agent, terminal.process.writes)
            await call.workspace.shell.hold(running_on, terminal.idle)


async def _report(terminal: Pty, call: CallContext, note: str = "") -> Result:
    text, _ = terminal.output.take()
    if terminal.closed:
        note = "[The terminal has ended. The next command starts a new one in the working folder.]"
        return Result(joined(text, note), ok=terminal.process.killed or terminal.process.exit_code == 0)
    job = call.workspace.shell.list_terminal(terminal, call.agent)
    if terminal.busy:
        text = joined(text, note, "[Still running. Type into it, wait for it, or `interrupt` it.]")
        return Result(text, ran=CommandEnd(None, job=job))
    ran = CommandEnd(terminal.exit_code, "".join(last_lines(text, 1)))
    if terminal.exit_code == 0:
        return Result(joined(text, note) or "[No output]", ran=ran)
    denied = await call.workspace.shell.denied(terminal.command, text, terminal.confinement, terminal.policy)
    notes = (note, f"[Exit code {terminal.exit_code}]", denial(terminal.confinement) if denied else "")
    return Result(joined(text, *notes), ok=False, ran=ran)
