"""Hands a text or a file to the user's own editor."""

import asyncio
import contextlib
import os
import re
import tempfile
import termios
from pathlib import Path

from textual.app import App, SuspendNotSupported

from sisyphus_agents.protocol.errors import UsageError

# How editors take a line. The others, from vi to Emacs, take +LINE.
_PLACES = {
    "code|code-insiders|codium|cursor|windsurf": ("--goto", "{file}:{line}"),
    "hx|helix|subl|zed": ("{file}:{line}",),
    "idea|pycharm|goland|webstorm|clion|mate|kate": ("--line", "{line}", "{file}"),
    "open|xdg-open|notepad": ("{file}",),
}


async def edit(app: App[object], text: str) -> str:
    try:
        with tempfile.TemporaryDirectory(prefix="sisyphus-") as folder:
            file = Path(folder, "prompt.md")
            file.write_text(text, "utf-8")
            await edit_file(app, file, ", so the draft is unchanged")
            return file.read_text("utf-8-sig", errors="replace").removesuffix("\n")
    except OSError as error:
        raise UsageError(f"The editor cannot be used: {error}") from None


async def edit_file(app: App[object], file: Path, if_failed: str = "", line: int = 0) -> None:
    """The agents work on meanwhile; only painting stops."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    try:
        with app.batch_update(), app.suspend():
            place = place_arguments(editor, file, line)
            process = await asyncio.create_subprocess_exec("/bin/sh", "-c", f'{editor} "$@"', "sh", *place)
            code = await process.wait()
            # An editor with a window of its own reads no key from the terminal, so those would act in the app.
            with contextlib.suppress(termios.error):
                termios.tcflush(0, termios.TCIFLUSH)
    except (OSError, SuspendNotSupported) as error:
        raise UsageError(f"The editor cannot be used: {error}") from None
    if code:
        raise UsageError(f"{editor} ended with code {code}{if_failed}. $EDITOR names the editor.")


def place_arguments(editor: str, file: Path, line: int) -> list[str]:
    if not line:
        return [str(file)]
    forms = (form for names, form in _PLACES.items() if re.search(rf"(^|[\s/'\"])({names})(\.\w+)?($|[\s'\"])", editor))
    return [part.format(file=file, line=line) for part in next(forms, ("+{line}", "{file}"))]
