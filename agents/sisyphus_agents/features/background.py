"""Shows the user what runs in the background, and lets them read and stop it."""

from sisyphus_agents.loop import live_output
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.orchestration.hub import Hub
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.processes import JobInfo
from sisyphus_agents.protocol.records import MAIN
from sisyphus_agents.protocol.text import headline
from sisyphus_agents.workspace.processes.background import Lasting


def install(hub: Hub) -> None:
    runtime = hub.runtime
    background = runtime.workspace.shell.background

    def show() -> None:
        runtime.emit(ev.JobsChanged(tuple(_info(runtime, one) for one in background.all.values())))

    if not runtime.options.unattended:
        background.on_change = live_output.Paced(show)


def stop(runtime: Runtime, id: str | None) -> None:
    """The agent that started one is told, and is not woken by that."""
    running = [one for one in runtime.workspace.shell.background.running() if id in (None, one.id)]
    if id and not running:
        raise Refusal(f"{headline(id)} is not running.")
    for one in running:
        if one.is_stopped:
            continue
        one.is_stopped = True
        news = f"The user stopped {one.id} ({headline(one.command)}). Do not start it again unasked."
        runtime.tell(one.owner if one.owner in runtime.agents else MAIN, "context", news)
        runtime.emit(ev.Notice(f"Stopped {one.id}: {headline(one.command)}"))
        runtime.spawn(one.process.kill())


def output_of(runtime: Runtime, id: str) -> str:
    if not (one := runtime.workspace.shell.background.all.get(id)):
        raise Refusal(f"The output of {headline(id)} is not kept.")
    return live_output.masked(runtime, one.output.recent())


def _info(runtime: Runtime, one: Lasting) -> JobInfo:
    return JobInfo(
        one.id,
        one.owner,
        headline(runtime.config.mask.hide(one.command), 300),
        "running" if one.ended is None else "stopped" if one.is_stopped else "exited",
        one.started,
        one.ended,
        one.exit_code,
        one.ports,
        live_output.ending_of(runtime, one.output),
    )
