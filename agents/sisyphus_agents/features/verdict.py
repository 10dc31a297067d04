"""Tells the agent the verdict with the user's next message, since the proof comes after its last reply."""

import asyncio
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.config.files import write_atomically
from sisyphus_agents.loop.agent import Agent
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.orchestration.hub import Hub
from sisyphus_agents.orchestration.task_report import task_report
from sisyphus_agents.proof.render import render
from sisyphus_agents.protocol.records import MAIN
from sisyphus_agents.protocol.report import Report
from sisyphus_agents.protocol.text import headline

_SENTENCE_LENGTH = 400


def install(hub: Hub) -> None:
    hub.runtime.hooks.before_step.append(_Teller(hub.runtime).tell)


class _Teller:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._told: Report | None = None

    async def tell(self, agent: Agent) -> None:
        runtime, state = self._runtime, self._runtime.state
        opens_a_turn = agent.id == MAIN and not agent.steps and runtime.thread(agent).is_addressed
        if not (opens_a_turn and state.judgements.all and agent.spec.context != "none"):
            return
        report = await asyncio.to_thread(task_report, state, runtime.workspace.root)
        if not report or report == self._told:
            return
        self._told = report
        news = f"The program's verdict on this session's change so far: {headline(report.sentence, _SENTENCE_LENGTH)}."
        if state.shipments and state.shipments[-1].address:
            news += f" Its pull request is {state.shipments[-1].address}."
        with suppress(OSError):  # the verdict is still worth telling
            news += f" To quote the evidence, read {await asyncio.to_thread(self._save, report)}"
        runtime.tell(MAIN, "context", news)

    def _save(self, report: Report) -> Path:
        """It goes where the long outputs of commands do, which the agent may read."""
        file = self._runtime.workspace.shell.temp / "proof-report.md"
        without_command = replace(report, command="")  # it may show how to waive
        write_atomically(file, render(without_command, "markdown").encode())
        return file
