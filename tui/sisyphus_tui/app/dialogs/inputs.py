"""Textual's two text boxes, as the dialogs need them."""

from textual import events
from textual.widgets import Input, TextArea

from sisyphus_tui.app.drawing.spans import safe
from sisyphus_tui.app.prompt.pastes import with_newlines


class SearchBox(Input):
    """Leaves Enter to its dialog, and never blinks, which would need a timer."""

    def on_mount(self) -> None:
        self.cursor_blink = False

    def on_paste(self, event: events.Paste) -> None:
        _clean(event)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "submit"


class Editor(TextArea):
    """Takes pasted lines whole, and leaves Enter to its form."""

    def on_key(self, event: events.Key) -> None:
        if event.key == "enter":
            event.prevent_default()

    def on_paste(self, event: events.Paste) -> None:
        _clean(event)

    def get_cursor_line_start_location(self, smart_home: bool = False) -> tuple[int, int]:
        """Of the whole line, as in the prompt, and not of its row on screen."""
        return self.cursor_location[0], 0

    def get_cursor_line_end_location(self) -> tuple[int, int]:
        row = self.cursor_location[0]
        return row, len(self.document[row])


def _clean(paste: events.Paste) -> None:
    """Both would paint a pasted control code as it is."""
    paste.text = safe(with_newlines(paste.text))
