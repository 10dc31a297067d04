"""Speaks to the editor over standard input and output, until one of them closes."""

import asyncio
import os
import stat
import sys
from collections.abc import Callable
from typing import cast

import acp
from sisyphus_agents.client.client import Client
from sisyphus_agents.config.options import Options
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_tui.acp.agent import AcpAgent


async def run(options_in: Callable[[str | None], Options], stop: asyncio.Event) -> None:
    if not (_is_stream(sys.stdin.fileno()) and _is_stream(sys.stdout.fileno())):
        raise UsageError("`sisyphus acp` is for an editor to start: its standard input and output must be pipes.")
    agent = AcpAgent(options_in, await Client.start(options_in(None), embedded=True))
    # The library answers "method not found" for the parts of the protocol that an agent leaves out.
    speaking = asyncio.create_task(acp.run_agent(cast(acp.Agent, agent)))
    speaking.add_done_callback(lambda _: stop.set())
    await stop.wait()
    await agent.close()
    speaking.cancel()
    await asyncio.wait([speaking])


def _is_stream(descriptor: int) -> bool:
    mode = os.fstat(descriptor).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or os.isatty(descriptor)
