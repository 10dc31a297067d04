"""Files, search and the shell."""

import asyncio
import functools

from sisyphus_agents.loop import wording
from sisyphus_agents.loop.agent import Agent
from sisyphus_agents.loop.context import tell_nested_instructions
from sisyphus_agents.orchestration.hub import Hub
from sisyphus_agents.protocol.records import MAIN
from sisyphus_agents.protocol.text import at_most, headline
from sisyphus_agents.tools.bash import Bash
from sisyphus_agents.tools.edit import Edit
from sisyphus_agents.tools.glob import Glob
from sisyphus_agents.tools.grep import Grep
from sisyphus_agents.tools.jobs import JobKill, JobList, JobOutput
from sisyphus_agents.tools.read import Read
from sisyphus_agents.tools.read_image import ReadImage
from sisyphus_agents.tools.str_replace_editor import StrReplaceEditor
from sisyphus_agents.tools.terminal import Terminal
from sisyphus_agents.tools.write import Write

_LISTED = 20
_PATIENCE = 0.2  # seconds; in a huge tree the news comes a step later rather than holding the request


def install(hub: Hub) -> None:
    runtime = hub.runtime
    runtime.add_tools(Read(), ReadImage(), Write(), Edit(), StrReplaceEditor(), Glob(), Grep())
    runtime.add_tools(Bash(hub.evidence.run_as_check), JobList(), JobOutput(), JobKill(), Terminal())
    runtime.hooks.after_tool.append(functools.partial(tell_nested_instructions, runtime))
    runtime.hooks.before_step.append(_OutsideChanges(hub).before_step)
    runtime.workspace.shell.on_job_end = functools.partial(_job_ended, hub)


def _job_ended(hub: Hub, owner: str, text: str) -> None:
    runtime = hub.runtime
    runtime.tell(owner, "notice", text, headline(text))
    if owner == MAIN and hub.turns.is_free and not runtime.options.unattended:
        hub.turns.open(text)


class _OutsideChanges:
    """Tells the top agent what the user has changed meanwhile."""

    def __init__(self, hub: Hub) -> None:
        self._hub, self._runtime = hub, hub.runtime
        self._looking: asyncio.Task[None] | None = None

    async def before_step(self, agent: Agent) -> None:
        if not agent.is_lane and agent.spec.context != "none":
            first = self._looking is None
            if not self._looking or self._looking.done():
                self._looking = self._runtime.spawn(self._look())
            await asyncio.wait([self._looking], timeout=0 if first else _PATIENCE)

    async def _look(self) -> None:
        if paths := await self._runtime.workspace.ledger.foreign():
            news = (
                "The user changed these files meanwhile. Keep their changes, and read a file again before editing it."
            )
            self._runtime.tell(MAIN, "context", f"{news}\n{wording.bullets(at_most(_LISTED, paths))}")
            await self._hub.evidence.refresh()
