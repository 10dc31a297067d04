"""Opens a page's screenshot in the system's picture viewer."""

import os
import shutil
import subprocess
import sys
import threading

from sisyphus_agents.protocol.errors import UsageError
from sisyphus_tui.app.app_context import AppContext


async def open_screenshot(ctx: AppContext, path: str) -> None:
    if not (os.path.isabs(path) and path.endswith(".png") and os.path.isfile(path)):
        raise UsageError(f"That screenshot is no longer at {path}. Run the checks again for a new one.")
    if not (viewer := _viewer()):
        ctx.app.copy_to_clipboard(path)
        return ctx.tell(f"No picture can be shown here, so its path was copied: {path}")
    quiet = subprocess.DEVNULL
    process = subprocess.Popen([viewer, path], stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)
    threading.Thread(target=process.wait, daemon=True).start()  # some viewers return only when they are closed
    return ctx.tell(f"Opening {path}")


def _viewer() -> str | None:
    if sys.platform == "darwin":
        return shutil.which("open")
    has_desktop = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    return shutil.which("wslview") or (shutil.which("xdg-open") if has_desktop else None)
