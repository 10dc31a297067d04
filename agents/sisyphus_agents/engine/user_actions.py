"""What the user can have done outside a turn: checks, undo, and a command of their own."""

import asyncio
from typing import get_args

from sisyphus_agents.changes import undo
from sisyphus_agents.engine.opening import close_what_was_cut_off
from sisyphus_agents.loop import live_output
from sisyphus_agents.loop.runtime import Runtime, to_the_end
from sisyphus_agents.orchestration.hub import Hub
from sisyphus_agents.proof.verdict import Facts
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.commands import Rewind, Undo
from sisyphus_agents.protocol.proof import ProofStatus
from sisyphus_agents.protocol.records import MAIN
from sisyphus_agents.protocol.restorations import restoration_text
from sisyphus_agents.protocol.text import headline
from sisyphus_agents.workspace.confinement import AS_THE_USER

_SHELL_SECONDS = 3600


async def run_checks(hub: Hub) -> None:
    await hub.evidence.verify(regardless=True, afresh=True)
    if not hub.runtime.state.evidence.checks:
        hub.runtime.emit(ev.Notice("No check is known here. Add one with /check COMMAND.", "warning"))
    revise_status(hub)


def revise_status(hub: Hub) -> None:
    state = hub.runtime.state
    proof = state.evidence.proof
    is_judged = state.changes or (proof and proof.reviewed_tree)  # `/review` judges a change, but makes none
    if state.in_turn or state.evidence.stale or not (state.ended and is_judged):
        return
    verdict = hub.turns.verdict(Facts(state.evidence))
    if state.ended.status in get_args(ProofStatus) and verdict.status != state.ended.status:
        hub.runtime.emit(ev.TurnEnded(verdict.status, reason=verdict.reason))


async def restore(hub: Hub, request: Undo | Rewind) -> None:
    runtime = hub.runtime
    try:
        done = await to_the_end(asyncio.to_thread(undo.restore, runtime.config.places, request, runtime.journal))
        if done.conversation:
            _take_up_conversation(hub)
    finally:
        hub.turns.restoring = False
    runtime.emit(ev.Notice(restoration_text(request, done), "warning" if done.stuck else "info"))
    for problem in done.problems:
        runtime.emit(ev.Notice(problem, "warning"))
    if not done.stuck:
        runtime.emit(ev.FilesChanged(await runtime.workspace.ledger.changes()))
    await hub.evidence.refresh()


def _take_up_conversation(hub: Hub) -> None:
    """Forgets what the agents hold of the conversation that was left."""
    runtime, top = hub.runtime, hub.runtime.top
    runtime.journal.refold()
    runtime.agents.clear()
    runtime.agents[MAIN] = top
    top.seen.clear()
    top.instructed.clear()
    top.prefix = None
    close_what_was_cut_off(hub)
    runtime.rights.turn_started()


async def run_shell(runtime: Runtime, command: str) -> None:
    id = f"shell-{runtime.journal.seq}"
    runtime.emit(ev.ToolStarted(MAIN, id, "shell", headline(command, 200), within=ev.BY_USER))
    text, ok, ran = "Interrupted.", False, None
    try:
        with live_output.showing(runtime, MAIN, id) as watch:
            done = await runtime.workspace.shell.run(
                command,
                cwd=runtime.top.cwd,
                confinement=AS_THE_USER,
                timeout=_SHELL_SECONDS,
                owner=ev.BY_USER,
                on_start=watch,
            )
        ok, ran = done.exit_code == 0, live_output.for_the_log(runtime, done.end)
        text = done.output if ok else f"{done.output}\n[exit code {done.exit_code}]".strip()
        runtime.tell(MAIN, "context", f"The user ran `{command}`:\n{text}")
    finally:
        runtime.emit(ev.ToolFinished(MAIN, id, text, ok, within=ev.BY_USER, ran=ran))
