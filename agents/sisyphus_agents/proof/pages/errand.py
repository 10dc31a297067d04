"""Gives the command that has the driver visit a page, and collects what it leaves."""

import importlib.util
import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import msgspec

from sisyphus_agents.project.files import content_of
from sisyphus_agents.proof.pages.visit import SCREENSHOT_FILE, VISIT_FILE, Order, Visit

_DRIVER = Path(__file__).with_name("driver") / "__main__.py"
_BROWSERS = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
_SECONDS_TO_END = 5.0  # the driver stops this long before its command would be, so that it can say where it was
_PNG = b"\x89PNG\r\n\x1a\n"
_MOST_BYTES = 20_000_000


def why_no_pages() -> str:
    """Return what this machine lacks for opening a page and how to get it; nothing where it lacks nothing."""
    if not importlib.util.find_spec("playwright"):
        return (
            "Playwright is not installed. Install sisyphus-tui again with its `browser` extra: "
            "in its folder, run `uv tool install '.[browser]'` or `pipx install --force '.[browser]'`."
        )
    if not _find_browser():
        return "There is no Chromium or Chrome on PATH. Install one, for example with `apt install chromium`."
    return ""


def check_script(script: str) -> None:
    """Raise ValueError where a page script is not Python."""
    try:
        compile(script, "<page>", "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        advice = "Write Playwright's synchronous Python, with `page` and `expect` in scope"
        raise ValueError(f"`page` does not parse: {error}. {advice}") from None


class Errand:
    """One visit. Its folder lies in `temp`, where a sandboxed command can write, until the block ends."""

    def __init__(self, serve: str, script: str, temp: Path, seconds: float) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="visit-", dir=temp))
        order = Order(serve, script, _find_browser(), str(self._folder), seconds - _SECONDS_TO_END)
        order_file = self._folder / "order.json"
        order_file.write_bytes(msgspec.json.encode(order))
        # The flags keep the project's modules and PYTHONPATH from the driver. The server still gets them.
        self.command = shlex.join([sys.executable, "-E", "-P", str(_DRIVER), str(order_file)])

    def __enter__(self) -> "Errand":
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def visit(self) -> Visit | None:
        """Return None where the driver did not come to its end."""
        try:
            return msgspec.json.decode(self._left(VISIT_FILE), type=Visit)
        except msgspec.DecodeError:
            return None

    def screenshot(self) -> bytes:
        """Return a PNG, or nothing."""
        content = self._left(SCREENSHOT_FILE)
        return content if content.startswith(_PNG) else b""

    def _left(self, name: str) -> bytes:
        """The sandbox could have put a link there, to a file that it may not read."""
        path = self._folder / name
        return (path.resolve() == path and content_of(path, _MOST_BYTES)) or b""


def _find_browser() -> str:
    """Ubuntu's Chromium is a snap, which cannot start in a sandbox, so any other comes first."""
    found = [os.path.abspath(path) for name in _BROWSERS if (path := shutil.which(name))]
    return min(found, key=lambda path: path.startswith("/snap/") or path.endswith("chromium-browser"), default="")
