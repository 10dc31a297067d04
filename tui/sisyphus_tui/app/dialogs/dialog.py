"""The frame that every dialog shares: a title, a body and its keys."""

from collections.abc import Callable
from typing import ClassVar, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.geometry import Size
from textual.screen import ModalScreen

from sisyphus_agents.protocol.text import headline
from sisyphus_tui.app.drawing.canvas import Canvas
from sisyphus_tui.app.drawing.lines import fit, wrapped
from sisyphus_tui.app.drawing.spans import Line, Spans, safe
from sisyphus_tui.app.keybar import KeyBar
from sisyphus_tui.app.keys import key
from sisyphus_tui.app.styles import stylesheet

Result = TypeVar("Result")


class Dialog(ModalScreen[Result | None]):
    """Closing it gives None."""

    DEFAULT_CSS = stylesheet(__file__)
    SCOPED_CSS = False
    BINDINGS: ClassVar[list[BindingType]] = [key("dialog.close", "escape", "close", "close", "Close the dialog")]

    def __init__(self, title: str, classes: str = "") -> None:
        super().__init__(classes=classes)
        self.frame = Vertical(id="frame")
        self.frame.border_title = Content(safe(headline(title, 120)))

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        with self.frame:
            yield from self.body()
            yield KeyBar()

    def finish(self, result: Result | None) -> None:
        if self.is_active:  # a second Enter in the same burst must not close the screen below
            self.dismiss(result)

    def action_close(self) -> None:
        self.finish(None)

    def on_click(self, event: events.Click) -> None:
        if not self.frame.region.contains_point(event.screen_offset):
            self.action_close()


class Passage(Canvas):
    """Lines that depend on the width, and take the height that they need."""

    def __init__(self, lines: Callable[[int], list[Line]]) -> None:
        super().__init__()
        self._lines = lines
        self.styles.height = "auto"

    @classmethod
    def of(cls, text: str, tone: str = "muted") -> "Passage":
        return cls(lambda width: wrapped(text, width, tone, most=8))

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._lines(width))

    def draw(self, width: int, height: int) -> list[Spans]:
        return [fit(line, width) for line in self._lines(width)]
