"""Textual's private names still do what we use them for."""

import subprocess
import sys

from textual.app import App
from textual.widgets import Static

from sisyphus_tui.app.textual_private import keymap_of, paint_now, parse_keys


async def test_private_names():
    app, label, frames = App(), Static("old"), []
    async with app.run_test() as pilot:
        await app.mount(label)
        await pilot.pause()
        app.post_display_hook = lambda: frames.append(1)
        label.refresh()
        paint_now(label)
        assert frames
        app.set_keymap({"some.id": "x"})
        assert keymap_of(app) == {"some.id": "x"}
    assert callable(App._fatal_error)
    assert [event.key for event in parse_keys("a\r")] == ["a", "enter"]


def test_textual_loads_without_its_palette_which_can_still_be_imported():
    script = (
        "import sys; from sisyphus_tui.app.without_palette import load_textual; load_textual()\n"
        "import sisyphus_tui.app.launch; print('textual.command' in sys.modules)\n"
        "from textual.command import CommandPalette; print(CommandPalette.__name__)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["False", "CommandPalette"]
