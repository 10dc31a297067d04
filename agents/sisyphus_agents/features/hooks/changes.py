"""What a hook such as a formatter changes is the agent's change, and the agent has seen it."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Iterable
from pathlib import Path

from sisyphus_agents.loop.agent import Agent
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.text import clip, encodable
from sisyphus_agents.tools.files import contents
from sisyphus_agents.workspace.files.diffs import unified
from sisyphus_agents.workspace.files.textfile import TextFile, digest

_DIFF_BYTES = 4_000


@contextlib.asynccontextmanager
async def as_agents_change(agent: Agent, wrote: bool, edited: Iterable[Path] = ()) -> AsyncIterator[list[str]]:
    """Gives a list that afterwards holds, for the model, how the files that it has been editing were changed.

    Unless the agent `wrote`, nothing is its change: a hook that keeps a log must not turn an answer into one.
    """
    if not wrote:
        yield []
        return
    ledger, notes = agent.workspace.ledger, list[str]()
    paths = {path.resolve() for path in edited} | {ledger.root / name for name in ledger.touched(agent.id)}
    before = await asyncio.to_thread(_read, paths & agent.seen.keys())
    async with ledger.command(agent.id):
        yield notes
    notes += await asyncio.to_thread(_catch_up, agent, before)


def _catch_up(agent: Agent, before: dict[Path, TextFile]) -> list[str]:
    notes = []
    for path, new in _read(before).items():
        # A file that someone else had changed already must still be read again.
        if new.data != before[path].data and agent.seen.get(path) == digest(before[path].data):
            agent.seen[path] = digest(new.data)
            name = encodable(os.path.relpath(path, agent.cwd))
            diff = clip(unified(name, before[path].text, new.text), _DIFF_BYTES, "Read the file for the rest.")
            notes.append(f"A hook then changed {name}:\n{encodable(diff)}")
    return notes


def _read(paths: Iterable[Path]) -> dict[Path, TextFile]:
    files = {}
    for path in paths:
        with contextlib.suppress(Refusal, ValueError):  # gone, huge or binary: the next edit says so
            files[path] = TextFile(contents(path, path.name))
    return files
