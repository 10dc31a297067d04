"""What the user can have done outside a turn: checks, undo, and a command of their own."""

from sisyphus_agents.changes import undo
from sisyphus_agents.evidence.verdict import Facts
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.orchestration.hub import Hub
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.commands import Undo
from sisyphus_agents.protocol.records import MAIN
from sisyphus_agents.protocol.text import count, headline
from sisyphus_agents.workspace.confinement import AS_THE_USER

_SHELL_SECONDS = 3600


async def run_checks(hub: Hub) -> None:
    if not hub.runtime.state.in_turn:
        hub.evidence.runner.forget_refusals()
    await hub.evidence.verify(regardless=True, afresh=True)
    if not hub.runtime.state.evidence.checks:
        hub.runtime.emit(ev.Notice("No check is known here. Name yours under [checks] in config.toml.", "warning"))
    revise_status(hub)


def revise_status(hub: Hub) -> None:
    state = hub.runtime.state
    if state.in_turn or state.evidence.stale or not (state.ended and state.changes):
        return
    verdict = hub.turns.verdict(Facts(state.evidence))
    if state.ended.status in ("verified", "unverified", "failed") and verdict.status != state.ended.status:
        hub.runtime.emit(ev.TurnEnded(verdict.status, reason=verdict.reason))


async def restore(hub: Hub, command: Undo) -> None:
    runtime = hub.runtime
    done = await undo.restore(runtime.config.places, command.redo, command.picked)
    verb, paths = "Redid" if command.redo else "Undid", [change.path for change in done.changes]
    runtime.emit(ev.Notice(f"{verb} “{done.title}”: {count(len(paths), 'file')}."))
    for problem in done.problems:
        runtime.emit(ev.Notice(problem, "warning"))
    runtime.emit(ev.FilesChanged(done.changes if command.redo else ()))
    runtime.tell(
        MAIN, "context", f"The user {verb.lower()} the changes of the turn “{done.title}”: {', '.join(paths[:30])}"
    )
    await hub.evidence.refresh()


async def run_shell(runtime: Runtime, command: str) -> None:
    id = f"shell-{runtime.journal.seq}"
    runtime.emit(ev.ToolStarted(MAIN, id, "shell", headline(command, 200), within=ev.BY_USER))
    text, ok = "Interrupted.", False
    try:
        done = await runtime.workspace.shell.run(
            command, cwd=runtime.top.cwd, confinement=AS_THE_USER, timeout=_SHELL_SECONDS, owner=ev.BY_USER
        )
        ok = done.exit_code == 0
        text = done.output if ok else f"{done.output}\n[exit code {done.exit_code}]".strip()
        runtime.tell(MAIN, "context", f"The user ran `{command}`:\n{text}")
    finally:
        runtime.emit(ev.ToolFinished(MAIN, id, text, ok, within=ev.BY_USER))
