"""Textual's private names still do what we use them for."""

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
