"""Asks for one or a few pieces of text."""

from typing import ClassVar, NamedTuple

from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.content import Content
from textual.widgets import Input

from sisyphus_tui.app.dialogs.dialog import Dialog, Passage
from sisyphus_tui.app.dialogs.inputs import Editor, SearchBox
from sisyphus_tui.app.drawing.spans import safe
from sisyphus_tui.app.keys import key


class Field(NamedTuple):
    label: str = ""
    value: str = ""
    placeholder: str = ""
    secret: bool = False


class Form(Dialog[list[str]]):
    """Gives the text of each field."""

    BINDINGS: ClassVar[list[BindingType]] = [
        key("form.submit", "enter", "submit", "confirm", "Confirm the text", early=False),
        key("form.next", "tab", "next", "next field", "Next field", early=False),
        key("form.newline", "ctrl+j,shift+enter", "newline", "new line", "New line", early=False),
    ]

    def __init__(self, title: str, *fields: Field, intro: str = "", problem: str = "") -> None:
        super().__init__(title, "compact" if len(fields) > 1 else "")
        self._passages = [Passage.of(text, tone) for text, tone in ((problem, "error"), (intro, "muted")) if text]
        self._boxes = [_box(field) for field in fields]

    def body(self) -> ComposeResult:
        yield from self._passages
        yield from self._boxes

    def on_mount(self) -> None:
        self.set_focus(self._boxes[0])
        for box in self._boxes:
            if isinstance(box, Editor):
                box.cursor_blink = False
                box.move_cursor(box.document.end)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return {"newline": isinstance(self.focused, Editor), "next": len(self._boxes) > 1}.get(action, True)

    def on_click(self, event: events.Click) -> None:
        event.prevent_default()  # a stray click beside the form must not throw its text away

    def action_next(self) -> None:
        self.focus_next()

    def action_newline(self) -> None:
        if isinstance(self.focused, Editor):
            self.focused.insert("\n")

    def action_submit(self) -> None:
        self.finish([(box.text if isinstance(box, Editor) else box.value).strip() for box in self._boxes])


def _box(field: Field) -> Editor | Input:
    box: Editor | Input
    if field.secret:
        box = SearchBox(field.value, field.placeholder, password=True)
    else:
        box = Editor(safe(field.value), placeholder=Content(field.placeholder), highlight_cursor_line=False)
    box.border_title = Content(field.label)
    return box
