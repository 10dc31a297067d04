"""The real app under Textual's pilot, read as the text on its screen."""

import asyncio
import contextlib
import gc
import os
from pathlib import Path

import pytest
from textual import events
from textual._context import visible_screen_stack
from textual.keys import _character_to_key

from sisyphus_agents.config.sources import read_sources
from sisyphus_tui.app.application import SisyphusApp
from support.harness import PATIENCE

SNAPSHOTS = Path(__file__).with_name("snapshots")


class Terminal:
    def __init__(self, app, pilot):
        self.app, self.pilot, self.ctx = app, pilot, app.ctx
        self._text = None
        display = app._display

        def displayed(*frame):
            self._text = None  # reading the screen is dear, so it is read once for each frame
            display(*frame)

        app._display = displayed

    @property
    def view(self):
        return self.ctx.view

    @property
    def draft(self):
        return self.app.cockpit.composer.box.text

    @property
    def focus(self):
        return self.app.focused.id or type(self.app.focused).__name__

    @property
    def text(self):
        if self._text is None:
            screen = self.app.screen
            if screen.is_modal:  # or what lies behind a dialog would be read only if the app had painted it first
                visible_screen_stack.set([])
                screen._layout_cache.clear()
                screen._styles_cache.clear()
                screen._dirty_regions.add(screen.size.region)
            strips = screen._compositor.render_strips()
            self._text = "\n".join(strip.text.rstrip() for strip in strips) + "\n"
        return self._text

    async def until(self, condition):
        try:
            async with asyncio.timeout(PATIENCE / 2):
                while not condition():
                    assert self.app.is_running
                    await asyncio.sleep(0.02)
        except TimeoutError:
            pytest.fail(f"It never came to that:\n{self.text}")

    async def see(self, *texts):
        await self.until(lambda: all(text in shown for shown in [self.text] for text in texts))

    async def lose(self, text):
        await self.until(lambda: text not in self.text)

    def burst(self, *keys):
        """As a terminal delivers keys that came in one read."""
        for key in keys:
            self.app.post_message(events.Key(_character_to_key(key), key) if len(key) == 1 else events.Key(key, None))

    async def press(self, *keys):
        self.burst(*keys)
        await self.settle()

    async def type(self, text):
        await self.press(*text)

    async def submit(self, text):
        """Sends the draft. In a form, confirms the text."""
        await self.type(text)
        await self.press("enter")
        await self.until(lambda: text not in self.draft or not text)

    async def click(self, text):
        await self.see(text)
        y, row = next((y, row) for y, row in enumerate(self.text.splitlines()) if text in row)
        await self.pilot.click(offset=(row.index(text), y))

    async def handled(self):
        """Waits for the app and the focused widget to have read their keys."""
        for node in (self.app, self.app.focused):
            done = asyncio.Event()
            if node and node.call_later(done.set):
                await done.wait()

    async def settle(self):
        handled = asyncio.Event()
        self.app.call_later(handled.set)
        await handled.wait()
        await self.pilot.pause(0)

    async def snapshot(self, name):
        path = SNAPSHOTS / f"{name}-{self.app.size.width}x{self.app.size.height}.txt"
        if os.environ.get("UPDATE_SNAPSHOTS"):
            await self.pilot.pause(0.4)
            SNAPSHOTS.mkdir(exist_ok=True)
            path.write_text(self.text, "utf-8")
        expected = path.read_text("utf-8")
        with contextlib.suppress(pytest.fail.Exception):
            await self.until(lambda: self.text == expected)
        assert self.text == expected


@pytest.fixture
def rare_collections():
    """Textual makes many short-lived objects, and each full collection walks every module loaded so far."""
    usual = gc.get_threshold()
    gc.set_threshold(50_000)
    yield
    gc.set_threshold(*usual)


@pytest.fixture
def launch(harness, rare_collections):
    @contextlib.asynccontextmanager
    async def launched(prompt=None, size=(160, 48), options=None, opens=True, demo=False, kind=SisyphusApp, **more):
        options = options or harness.options(**more)
        app = kind(options, read_sources(options), prompt, demo)
        try:
            async with app.run_test(size=size, notifications=True) as pilot:
                terminal = Terminal(app, pilot)
                if opens:
                    await terminal.until(lambda: terminal.view.configured)
                yield terminal
        finally:
            await app.ctx.connection.end()

    return launched
