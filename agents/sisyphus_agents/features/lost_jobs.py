"""Tells a resumed agent that what it ran in the background has ended with the program."""

from sisyphus_agents.loop import wording
from sisyphus_agents.loop.agent import Agent
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.orchestration.hub import Hub
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.records import MAIN
from sisyphus_agents.protocol.text import encodable, headline

_KEY = "running-jobs"


class _RunningJobs:
    """Keeps in the log which jobs the top agent last knew to be running."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._lost = runtime.state.remembered.get(_KEY, "")

    async def before_step(self, agent: Agent) -> None:
        if agent.is_lane:
            return
        runtime = self._runtime
        if self._lost:
            news = "These ended when the program stopped. Start one again if you still need it."
            runtime.tell(MAIN, "context", f"{news}\n{self._lost}")
            self._lost = ""
        jobs = [job for job in runtime.workspace.shell.background.running() if job.owner == MAIN]
        commands = (f"{job.id}: {headline(runtime.config.mask.hide(job.command))}" for job in jobs)
        running = encodable(wording.bullets(commands))
        if running != runtime.state.remembered.get(_KEY, ""):
            runtime.emit(ev.Remembered(_KEY, running))


def install(hub: Hub) -> None:
    hub.runtime.hooks.before_step.append(_RunningJobs(hub.runtime).before_step)
