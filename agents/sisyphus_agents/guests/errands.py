"""Starts a guest for one question or one look, outside any conversation. It can change nothing."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from acp import schema
from sisyphus_agents.config.layers import Config
from sisyphus_agents.guests.access import confinement_of
from sisyphus_agents.guests.link import Link
from sisyphus_agents.loop.runtime import to_the_end
from sisyphus_agents.protocol.messages import Text
from sisyphus_agents.protocol.text import encodable
from sisyphus_agents.providers.base import ProviderError, Reply
from sisyphus_agents.workspace.secrets import Secrets
from sisyphus_agents.workspace.shell import Shell

_OWNER = "guest"


class _Answer:
    """Keeps what the guest says after its last call, and permits nothing."""

    patience = 1.0

    def __init__(self) -> None:
        self.pieces: list[str] = []

    def hear(self, update: object) -> None:
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                self.pieces.append(text)
            case schema.ToolCallStart():
                self.pieces.clear()

    async def permits(self, call: schema.ToolCallUpdate) -> bool:
        return False


async def introduce(config: Config, shell: Shell, model: str, longest_silence: float) -> str:
    """Open a session with the guest, which costs nothing, and return its name and version. Raises ProviderError."""
    async with _started(config, shell, model, config.places.cwd) as link:
        link.stall_seconds = min(link.stall_seconds, longest_silence)
        name = await link.greet()
        await link.begin_session(config.places.cwd)
        return name


async def ask_once(config: Config, shell: Shell, model: str, cwd: Path, question: str) -> Reply:
    """Return the guest's answer to one question. Raises ProviderError."""
    answer = _Answer()
    async with _started(config, shell, model, cwd) as link:
        await link.greet()
        await link.begin_session(cwd)
        await link.prompt(question, (), answer)
    cost = link.meter.take_cost() if link.meter.knows_cost else None
    return Reply((Text(encodable("".join(answer.pieces))),), link.meter.take_context(), cost=cost)


@asynccontextmanager
async def _started(config: Config, shell: Shell, model: str, cwd: Path) -> AsyncIterator[Link]:
    if not await shell.sandbox():
        raise ProviderError("fatal", f"{model} needs the sandbox, and there is none. {shell.remedy}")
    await asyncio.to_thread(Secrets(config).sources.learn_nearby)  # a failure may quote a key
    link = await Link.start(config, model, shell, cwd, confinement_of(config, model, writes=False), _OWNER)
    try:
        yield link
    finally:
        await to_the_end(link.close())
