"""Starts Chromium so that it reaches this machine alone, and looks at its page."""

import os
import time
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace
from playwright.sync_api import Error, sync_playwright
from playwright.sync_api import TimeoutError as PageTimeout

from sisyphus_agents.proof.pages.driver.watcher import LOCAL_HOSTS, Watcher
from sisyphus_agents.proof.pages.visit import PageError, Visit
from sisyphus_agents.protocol.text import clip, encodable, printable

_WIDTH = 1280
_HEIGHT = 800
_TALLEST_PICTURE = 2400  # of a taller page, the picture shows what is in the window
_TEXT_BYTES = 6_000
_QUIET_SECONDS = 0.1
_SETTLING_SECONDS = 2.0
_LOOK_MILLISECONDS = 10_000

# Playwright turns the browser's own background requests off. These keep a page's requests on this machine, also
# where there is no sandbox, so that a page gives the same result everywhere.
_LOCAL_ONLY = [
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, " + ", ".join(f"EXCLUDE {host}" for host in (*LOCAL_HOSTS, "*.localhost")),
]
# With nothing but a loopback the browser takes itself to be offline, and some apps then send no request at all.
_BE_ONLINE = "if (!navigator.onLine) Object.defineProperty(Navigator.prototype, 'onLine', { get: () => true })"
# Playwright does not say where a script failed to parse.
_LOCATE_SYNTAX_ERRORS = """addEventListener("error", event => {
    if (event.error instanceof SyntaxError) console.error(`${event.message} (${event.filename}:${event.lineno})`);
})"""
_READ_PAGE = """root => ({
    title: document.title,
    height: root.scrollHeight,
    text: document.body?.innerText ?? root.textContent,
})"""


class Tab:
    def __init__(self, program: str, address: str, scratch: Path) -> None:
        """Start a browser whose files all lie in `scratch`. Raises Playwright's Error."""
        # The server has its variables already, and Playwright is a Node program that must not get the project's.
        os.environ.pop("NODE_OPTIONS", None)
        os.environ.update(dict.fromkeys(("TMPDIR", "XDG_CONFIG_HOME"), str(scratch)))
        browser = sync_playwright().start().chromium.launch(executable_path=program, args=_LOCAL_ONLY)
        context = browser.new_context(base_url=address, viewport={"width": _WIDTH, "height": _HEIGHT})
        context.add_init_script(f"{_BE_ONLINE};\n{_LOCATE_SYNTAX_ERRORS}")
        self.watcher = Watcher(context, address)
        self.page = context.new_page()

    def look(self, visit: Visit, screenshot: Path) -> Visit:
        """Return the visit with what the page shows once it has settled, and take its picture."""
        try:
            self.settle()
            visit = self._read(visit, screenshot)
        except PageTimeout:
            self.watcher.note_error(PageError("The page froze: a script kept it from answering"))
        except Error as error:
            visit = replace(visit, text=f"[The page could not be read: {self.watcher.brief(error.message)}]")
        return self.watcher.add_to(replace(visit, address=self.watcher.brief(self.page.url)))

    def settle(self) -> None:
        """Give the last step's requests and errors a moment to arrive. Some pages never come to rest."""
        deadline = time.monotonic() + _SETTLING_SECONDS
        self.page.wait_for_timeout(_QUIET_SECONDS * 1000)
        while self.watcher.quiet_seconds < _QUIET_SECONDS and time.monotonic() < deadline:
            self.page.wait_for_timeout(_QUIET_SECONDS * 1000)

    def _read(self, visit: Visit, screenshot: Path) -> Visit:
        shown = self.page.locator(":root").evaluate(_READ_PAGE, timeout=_LOOK_MILLISECONDS)
        lines = [line.strip() for line in printable(encodable(shown["text"])).splitlines()]
        text = clip("\n".join(filter(None, lines)), _TEXT_BYTES, "To see a part, print its inner_text() in the script.")
        is_short = shown["height"] <= _TALLEST_PICTURE
        with suppress(Error):  # the text stands without it
            self.page.screenshot(path=screenshot, full_page=is_short, animations="disabled", timeout=_LOOK_MILLISECONDS)
        return replace(visit, title=self.watcher.brief(shown["title"]), text=text)
