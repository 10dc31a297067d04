"""The gate's part in masking secrets: it learns of new ones from a call, and keeps their markers out of files."""

import asyncio
from typing import Any

from sisyphus_agents.loop.runtime import Invocation
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.masking import MARKER, Mask
from sisyphus_agents.tools.base import Arguments, Result, Tool
from sisyphus_agents.tools.effects import Acts, Edits, Reads, Runs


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


async def learn_from(invocation: Invocation, result: Result) -> None:
    """Before the result is masked, since it may be the first sight of a secret."""
    workspace = invocation.agent.workspace
    sources = workspace.secrets.sources

    def learn() -> None:
        sources.learn(workspace.root)
        for effect in invocation.effects:
            if isinstance(effect, Reads | Edits):
                sources.learn_file(effect.path)

    # Other calls do not pause here, so that lanes start in the order of their calls.
    if any(isinstance(effect, Reads | Edits | Runs | Acts) for effect in invocation.effects):
        await asyncio.to_thread(learn)
    sources.spot(result.text)
