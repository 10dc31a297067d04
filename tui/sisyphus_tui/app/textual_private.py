"""Every use of Textual's private names. `tests/app/test_textual_private.py` notices when one changes."""

import traceback
from collections.abc import Iterable
from typing import Any, TypeVar

from rich.text import Text
from textual._xterm_parser import XTermParser
from textual.app import App
from textual.binding import Keymap
from textual.message import Message
from textual.widget import Widget

from sisyphus_tui.app.drawing.spans import safe

ExitValue = TypeVar("ExitValue")


class DiscreetApp(App[ExitValue]):
    def _fatal_error(self) -> None:
        """Textual's own crash report prints every variable, a typed API key too."""
        self.panic(Text(safe(traceback.format_exc())))


def paint_now(widget: Widget) -> None:
    """Paints a refreshed widget ahead of the frame timer, which can hold a frame for up to two periods."""
    if widget.is_attached and widget.is_mounted and widget in (screen := widget.screen)._compositor:
        screen._dirty_widgets.add(widget)
        screen._on_timer_update()


def keymap_of(app: App[Any]) -> Keymap:
    return app._keymap


def parse_keys(typed: str) -> Iterable[Message]:
    return XTermParser().feed(typed)
