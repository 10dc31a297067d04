"""A dialog that shows lines to read: the help, the costs, a wait."""

from collections.abc import Callable
from typing import ClassVar, TypeVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.geometry import Size

from sisyphus_tui.app.dialogs.dialog import Dialog
from sisyphus_tui.app.drawing.rows import Row, RowList
from sisyphus_tui.app.keys import LIST_KEYS

CHROME_LINES = 5  # frame and keys

Result = TypeVar("Result")


class Page(RowList, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = LIST_KEYS

    def __init__(self, rows: Callable[[int], list[Row]]) -> None:
        super().__init__()
        self._rows = rows
        self.after_select: Callable[[], object] = lambda: None

    def select(self, key: str | None) -> None:
        super().select(key)
        self.after_select()

    def refill(self) -> None:
        self.fill(self._rows(self.size.width - 3))

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        self.fill(self._rows(width - 3))
        return max(1, min(len(self.lines), viewport.height - CHROME_LINES))

    def action_page(self, pages: int) -> None:
        self.action_move(pages * self.page)


class Sheet(Dialog[Result]):
    def __init__(self, title: str, rows: Callable[[int], list[Row]], classes: str = "") -> None:
        super().__init__(title, classes)
        self.page = Page(rows)

    def body(self) -> ComposeResult:
        yield self.page

    def on_mount(self) -> None:
        self.set_focus(self.page)
