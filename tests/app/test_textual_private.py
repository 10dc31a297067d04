"""Textual's private names still do what we use them for."""

import subprocess
import sys
import traceback

from textual.app import App
from textual.widgets import Static

from sisyphus_tui.app.textual_private import FirstScreen, KeyParser, keymap_of, paint_now
from support.harness import eventually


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
    assert [event.key for event in KeyParser().feed("a\r")] == ["a", "enter"]


async def test_the_first_screen_is_painted_first_by_the_frame_timer_and_then_as_usual():
    painters = []

    class Launched(App):
        def get_default_screen(self):
            return FirstScreen()

        def post_display_hook(self):
            painters.append([frame.name for frame in traceback.extract_stack()])

    async with Launched().run_test() as pilot:
        await eventually(lambda: painters)
        assert "_on_timer_update" in painters[0] and "_refresh_layout" not in painters[0]
        await pilot.resize_terminal(50, 20)
        await eventually(lambda: any("_refresh_layout" in callers for callers in painters))


def test_what_is_left_out_of_textual_can_still_be_imported():
    script = (
        "import sys; from sisyphus_tui.app.textual_loading import load_textual; load_textual()\n"
        "import sisyphus_tui.app.launch\n"
        "print(*{'textual.command', 'ssl', 'sisyphus_tui.app.transcript'} & sys.modules.keys())\n"
        "from textual.command import CommandPalette; from ssl import SSLContext\n"
        "print(CommandPalette.__name__, SSLContext.__name__)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == [
        "CommandPalette",
        "SSLContext",
    ]
