"""Every use of Textual's private names. `tests/app/test_textual_private.py` notices when one changes."""

import traceback
from typing import Any, TypeVar

from rich.text import Text
from textual._xterm_parser import XTermParser
from textual.app import App
from textual.binding import Keymap
from textual.events import Key, ScreenResume
from textual.screen import Screen
from textual.widget import Widget

from sisyphus_tui.app.drawing.spans import safe
from sisyphus_tui.app.layouts import in_latin

ExitValue = TypeVar("ExitValue")


class DiscreetApp(App[ExitValue]):
    def _fatal_error(self) -> None:
        """Textual's own crash report prints every variable, a typed API key too."""
        self.panic(Text(safe(traceback.format_exc())))


class FirstScreen(Screen[None], inherit_bindings=False):
    """Painted once at launch. Textual would paint it at each step of its layout, and again for an early key."""

    _is_painted = False

    def _compositor_refresh(self) -> None:
        if self._is_painted:
            super()._compositor_refresh()

    def _on_timer_update(self) -> None:
        super()._on_timer_update()
        if not self._is_painted:
            self._is_painted = True
            self._compositor_refresh()

    def on_screen_resume(self, event: ScreenResume) -> None:
        event.refresh_styles &= self._is_painted  # at launch they have just been applied


def paint_now(widget: Widget) -> None:
    """Paints a refreshed widget ahead of the frame timer, which can hold a frame for up to two periods."""
    if widget.is_attached and widget.is_mounted and widget in (screen := widget.screen)._compositor:
        screen._dirty_widgets.add(widget)
        screen._on_timer_update()


def write_to_terminal(app: App[Any], codes: str) -> None:
    if app._driver and not app.is_headless:
        app._driver.write(codes)


def keymap_of(app: App[Any]) -> Keymap:
    return app._keymap


class KeyParser(XTermParser):
    """Reads a shortcut the same in any keyboard layout."""

    def _parse_extended_key(self, sequence: str) -> list[Key] | None:  # type: ignore[override]
        return super()._parse_extended_key(in_latin(sequence))
