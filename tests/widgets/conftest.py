"""Lets Textual's pilot go on as soon as the app has settled."""

import asyncio

import pytest
from textual._context import active_app
from textual.pilot import Pilot


@pytest.fixture(autouse=True)
def quick_pilot(monkeypatch):
    """By itself it sleeps until the process has been idle for 20 ms, at every key, click and pause."""

    async def settled(*_):
        app = active_app.get()
        while app._resize_timer:
            await asyncio.sleep(0.002)
        for _ in range(4):  # each waits for every queue, and a key passes through several on its way
            await Pilot(app).pause(0)

    for module in ("textual.pilot", "textual.app"):
        monkeypatch.setattr(f"{module}.wait_for_idle", settled)
