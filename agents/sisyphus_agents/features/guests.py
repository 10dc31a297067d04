"""Lets the loop hand a request to a guest. Its code loads only once one is used."""

import asyncio
import importlib
from collections.abc import Sequence
from typing import TYPE_CHECKING

from sisyphus_agents.loop.agent import Agent, Prefix
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.orchestration.hub import Hub
from sisyphus_agents.protocol.messages import Message, text_of
from sisyphus_agents.providers.base import Reply

if TYPE_CHECKING:
    from sisyphus_agents.guests.hosting import Hosting


def install(hub: Hub) -> None:
    guests = _Guests(hub.runtime)
    hub.runtime.ask_guest = guests.reply
    if hub.runtime.top.is_guest:
        hub.runtime.hooks.background.append(_load)


async def _load() -> None:
    await asyncio.to_thread(importlib.import_module, "sisyphus_agents.guests.hosting")


class _Guests:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._hosting: Hosting | None = None

    async def reply(self, agent: Agent, prefix: Prefix, messages: Sequence[Message]) -> Reply:
        await _load()
        from sisyphus_agents.guests import errands, hosting

        runtime = self._runtime
        if messages is runtime.thread(agent).history:
            self._hosting = self._hosting or hosting.Hosting(runtime)
            return await self._hosting.reply(agent)
        # A request beside the conversation, as for a summary or a commit message.
        question = "\n\n".join([prefix.system, *(text_of(message.parts) for message in messages)])
        return await errands.ask_once(runtime.config, agent.workspace.shell, agent.current_model, agent.cwd, question)
