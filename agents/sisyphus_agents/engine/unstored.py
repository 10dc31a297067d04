"""Agents for a command that is no conversation, such as `sisyphus check --review`. They leave no session behind."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from sisyphus_agents.config.options import Options
from sisyphus_agents.engine import opening
from sisyphus_agents.engine.session import Session
from sisyphus_agents.orchestration.hub import Hub
from sisyphus_agents.protocol import events as ev


@asynccontextmanager
async def unstored_session(options: Options, on_event: Callable[[ev.Event], None]) -> AsyncIterator[Hub]:
    """Hold a whole session whose log stays in memory. Raises UsageError, also where there is no model."""
    hub = await asyncio.to_thread(opening.assemble, options, stored=False)
    session = Session(hub)

    async def follow() -> None:
        async for batch in session.events():
            for event in batch:
                on_event(event)

    following = asyncio.create_task(follow())
    try:
        await hub.runtime.models.check(hub.runtime.top.model)
        opening.begin(hub, await hub.runtime.workspace.shell.sandbox())
        yield hub
    finally:
        await session.close()
        await following
