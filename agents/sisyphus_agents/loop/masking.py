"""The gate's part in masking secrets: it learns of new ones from a call, and keeps their markers out of files."""

import asyncio
from typing import Any

from sisyphus_agents.loop.runtime import Invocation
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.masking import MARKER, Mask
from sisyphus_agents.tools.base import Arguments, Tool
from sisyphus_agents.tools.effects import Acts, Edits, Reads, Runs
from sisyphus_agents.workspace.commands import shown


def with_quotation_restored(mask: Mask, tool: Tool[Any], args: Arguments) -> Arguments:
    """The model can quote a line only as it was shown."""
    quotation = getattr(args, tool.quoting, None)
    return args.model_copy(update={tool.quoting: mask.reveal(quotation)}) if quotation else args


def refuse_markers(invocation: Invocation) -> None:
    if not any(isinstance(effect, Edits | Runs | Acts) for effect in invocation.effects):
        return
    if found := MARKER.search(str(invocation.args.model_dump(exclude={invocation.tool.quoting}))):
        raise Refusal(
            f"Not run: {found[0]} only stands for a value that you are not shown, and writing it would destroy that. "
            "Edit the text around it and leave it in place, or have the code read it from its file or variable."
        )


async def learn_before(invocation: Invocation) -> None:
    """Learn the secrets that a command can reach, since its output is shown while it runs."""
    agent = invocation.agent
    if commands := _typed(invocation):
        await asyncio.to_thread(shown.learn_reach, agent.workspace.secrets, commands, agent.cwd, agent.workspace.root)


async def learn_from(invocation: Invocation, output: str) -> None:
    """Learn from a call before its result is masked, since that may be the first sight of a secret."""
    # Other calls do not pause here, so that lanes start in the order of their calls.
    if any(isinstance(effect, Reads | Edits | Runs | Acts) for effect in invocation.effects):
        await asyncio.to_thread(_learn_shown, invocation, output)
    invocation.agent.workspace.secrets.sources.spot(output)


def _learn_shown(invocation: Invocation, output: str) -> None:
    workspace = invocation.agent.workspace
    sources = workspace.secrets.sources
    sources.learn(workspace.root)
    named = [effect.path for effect in invocation.effects if isinstance(effect, Reads | Edits)]
    sources.learn_file(*named, *shown.settings_in_hits(output, invocation.agent.cwd))
    if commands := _typed(invocation):
        shown.learn_output(workspace.secrets, commands, output, workspace.root)


def _typed(invocation: Invocation) -> str:
    """Return what is typed into a terminal. The shell learns from every other command by itself."""
    return "\n".join(effect.command for effect in invocation.effects if isinstance(effect, Runs) and effect.typed)
