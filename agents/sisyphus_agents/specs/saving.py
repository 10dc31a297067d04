"""Writes the spec engine's files: through the gate, and into the turn's checkpoint."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from sisyphus_agents.config.paths import seen_from
from sisyphus_agents.loop.gate import admit_program
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.protocol.errors import Refusal, UsageError
from sisyphus_agents.protocol.records import MAIN
from sisyphus_agents.tools.effects import Edits, Reads
from sisyphus_agents.workspace.files.textfile import TextFile, save
from sisyphus_agents.workspace.root import require_root


async def clear(runtime: Runtime, effect: Reads | Edits) -> None:
    """The user's command is the right to write, whatever the preset may do; permissions and the plan lock hold."""
    if isinstance(effect, Edits):
        runtime.rights.require_no_planning()
    try:
        await admit_program(runtime, effect)
    except Refusal as refusal:
        why = str(refusal).split(". ")[0].removesuffix(".")  # the rest is advice for a model
        verb = "read" if isinstance(effect, Reads) else "written"
        raise UsageError(
            f"{shown(runtime, effect.path)} may not be {verb} ({runtime.mode} permissions). {why}."
        ) from None


async def rewrite(runtime: Runtime, path: Path, change: Callable[[str], str]) -> None:
    """`change` gets the text as it stands now. An existing file keeps its encoding and line endings."""

    def write() -> None:
        old = TextFile(real.read_bytes() if real.exists() else b"")
        if (new := change(old.text)) != old.text:
            save(real, old.spliced([(0, len(old.text))], new))

    require_root(runtime.workspace.root)
    real = path.resolve()
    async with runtime.workspace.ledger.editing(real, MAIN):
        await asyncio.to_thread(write)


def shown(runtime: Runtime, path: Path) -> str:
    return seen_from(runtime.top.cwd, path)
