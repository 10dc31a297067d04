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

    paced_show = live_output.Paced(show)
    servers = _ServerNews(runtime)

    def on_change() -> None:
        agents_jobs = [job for job in background.running() if job.owner in runtime.agents]
        for port in (port for job in agents_jobs for port in job.ports):  # the sandbox reports only those inside it
            servers.tell(port, obstacle="")
        if not runtime.options.unattended:
            paced_show()

    background.on_change = on_change
    runtime.workspace.shell.report_servers(servers.tell)


class _ServerNews:
    """Tells the user and the top agent whether the user can reach a server that runs in the background."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._told: dict[int, str] = {}  # by port, the obstacle

    def tell(self, port: int, obstacle: str) -> None:
        if self._told.get(port) == obstacle:
            return
        self._told[port] = obstacle
        address = f"http://localhost:{port}"
        if obstacle:
            notice = f"The agent's server on port {port} is out of your reach, as {obstacle}."
            news = f"The user cannot reach your server on port {port}, as {obstacle}. For them, use another port."
        else:
            notice = f"The agent's server is at {address}."
            end = "your last reply" if self._runtime.options.unattended else "this session"
            news = f"The user can open your server at {address}, from this machine. It ends with {end}."
        self._runtime.emit(ev.Notice(notice))
        self._runtime.tell(MAIN, "context", news)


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
