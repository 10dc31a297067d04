"""Hands a text to the user's own editor."""

import asyncio
import os
import tempfile
from pathlib import Path

from textual.app import App, SuspendNotSupported

from sisyphus_agents.protocol.errors import UsageError


async def edit(app: App[object], text: str) -> str:
    """The agents work on meanwhile; only painting stops."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    try:
        with tempfile.TemporaryDirectory(prefix="sisyphus-") as folder:
            file = Path(folder, "prompt.md")
            file.write_text(text, "utf-8")
            with app.batch_update(), app.suspend():
                process = await asyncio.create_subprocess_exec("/bin/sh", "-c", f'{editor} "$1"', "sh", file)
                code = await process.wait()
            if code:
                raise UsageError(
                    f"{editor} ended with code {code}, so the draft is unchanged. $EDITOR names the editor."
                )
            return file.read_text("utf-8-sig", errors="replace").removesuffix("\n")
    except (OSError, SuspendNotSupported) as error:
        raise UsageError(f"The editor cannot be used: {error}") from None
