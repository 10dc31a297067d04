"""Picks one of a list, narrowed by typing, with an optional preview."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, ClassVar, NamedTuple

from rich.cells import cell_len, set_cell_size
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal
from textual.content import Content
from textual.geometry import Size

from sisyphus_tui.app.dialogs.dialog import Dialog, Passage
from sisyphus_tui.app.dialogs.inputs import SearchBox
from sisyphus_tui.app.drawing.lines import line, wrapped
from sisyphus_tui.app.drawing.rows import Row, RowList
from sisyphus_tui.app.drawing.spans import Line, Span, safe
from sisyphus_tui.app.fuzzy import Index
from sisyphus_tui.app.keys import key
from sisyphus_tui.app.transcript import DocumentView

MOST_ROWS = 22
FEW = 6  # so few rows need no search box until something is typed
CHROME_LINES = 8  # frame, search box and keys


class Item(NamedTuple):
    value: str
    label: str
    description: str = ""
    note: str = ""  # at the right end


class Choices(RowList):
    def __init__(self, height: Callable[[Size, Size], int]) -> None:
        super().__init__()
        self._height = height

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return self._height(container, viewport)


class Picker(Dialog[str]):
    """Gives the picked item's value; with `free`, which words the offer, also whatever was typed."""

    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (100, "-wide")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        key("picker.choose", "enter", "choose", "choose", "Choose the row", early=False),
        key("picker.up", "up,ctrl+p", "move(-1)", "up", "Previous row", show=False, early=False),
        key("picker.down", "down,ctrl+n", "move(1)", "down", "Next row", show=False, early=False),
        key("picker.page_up", "pageup", "move(-10)", "page up", "Ten rows up", show=False, early=False),
        key("picker.page_down", "pagedown", "move(10)", "page down", "Ten rows down", show=False, early=False),
    ]

    def __init__(
        self,
        title: str,
        items: Sequence[Item],
        *,
        current: str | None = None,
        intro: str = "",
        problem: str = "",
        free: str = "",
        roomy: bool = False,
        try_out: Callable[[str], None] | None = None,
        preview: Callable[[str], Awaitable[str]] | None = None,
    ) -> None:
        super().__init__(title, "wide" if preview or roomy else "")
        self._items, self._current, self._free = items, current, free
        self._try_out, self._preview = try_out, preview
        self._passages = [Passage.of(text, tone) for text, tone in ((problem, "error"), (intro, "")) if text]
        self._search = SearchBox(placeholder="Type to search, or to name another" if free else "Type to search")
        self._list, self._query, self._shown = Choices(self._list_height), "", ""
        self._list.cursor = current
        self._about = Passage(self._description)
        self._about.display = roomy
        self.set_class(try_out is not None, "clear")  # what is tried out behind it must show as it is
        self._search.set_class(len(items) <= FEW and not (free or preview), "unneeded")

    def body(self) -> ComposeResult:
        yield from self._passages
        yield self._search
        with Horizontal(id="columns"):
            yield self._list
            if self._preview:
                yield DocumentView()
        yield self._about

    def on_mount(self) -> None:
        self.set_focus(self._search)
        self._show(list(self._items))

    def on_input_changed(self) -> None:
        if self._search.value.strip() != self._query:
            self._query, self._list.cursor = self._search.value.strip(), None
            self._search.remove_class("unneeded")
            self._search_anew()

    async def on_row_list_opened(self) -> None:
        await self.action_choose()

    def action_move(self, rows: int) -> None:
        self.on_input_changed()
        self._list.action_move(rows)
        self._moved()

    async def action_choose(self) -> None:
        self.on_input_changed()  # the text may have come in the same burst
        if self._list.cursor is not None:
            self.finish(self._list.cursor)

    def _list_height(self, frame: Size, screen: Size) -> int:
        """The same whatever is typed, so that the dialog keeps still."""
        passages = sum(passage.get_content_height(frame, screen, frame.width - 2) + 1 for passage in self._passages)
        room = screen.height - CHROME_LINES - passages - (3 if self._about.display else 0)
        wanted = MOST_ROWS if self._preview else len(self._items) + bool(self._free)
        return max(1, min(wanted, MOST_ROWS, room))

    def _search_anew(self) -> None:
        self._show(matching(self._items, self._query))

    def _show(self, items: list[Item]) -> None:
        self.frame.border_subtitle = Content(f"{len(items)} of {len(self._items)}" if self._query else "")
        if self._free and self._query and all(self._query != item.value for item in items):
            items.append(Item(self._query, self._query, self._free))
        column = min(36, max((cell_len(item.label) for item in items if item.description), default=0))
        rows = [Row(self._lines(item, column), item.value) for item in items]
        self._list.fill(rows or [Row([line(Span("Nothing matches.", "muted"))])])
        self._moved()

    def _lines(self, item: Item, column: int) -> list[Line]:
        return [line(*self._label(item, column), right=[Span(item.note, "muted")])]

    def _label(self, item: Item, column: int) -> list[Span]:
        label = safe(item.label)
        padded = set_cell_size(label, max(column, cell_len(label)))
        mark = [] if self._current is None else [Span("● " if item.value == self._current else "  ", "success")]
        return [*mark, Span(padded), Span(f"  {item.description}" if item.description else "", "muted")]

    def _description(self, width: int) -> list[Line]:
        """Always two lines, so that the list stays where it is."""
        text = next((item.description for item in self._items if item.value == self._shown), "")
        return [*wrapped(text, width, most=2), Line()][:2]

    def _moved(self) -> None:
        value = self._list.cursor or ""
        if value == self._shown:
            return
        self._shown = value
        self._about.redraw()
        if self._try_out and value:
            self._try_out(value)
        if self._preview:
            show: Callable[[], Any] = self._show_preview  # not yet a coroutine, as it may be cancelled before it starts
            self.run_worker(show, exclusive=True)

    async def _show_preview(self) -> None:
        try:
            text = await self._preview(self._shown) if self._preview and self._shown else ""
        except Exception as error:
            text = f"There is no preview. {error}"
        for document in self.query(DocumentView):
            document.show_text(text, "markdown")


def confirmation(title: str, effect: str, yes: str) -> Picker:
    """Gives "yes" or "no". The cursor starts on "no", so that a stray Enter does no harm."""
    return Picker(title, [Item("no", "Cancel"), Item("yes", yes)], intro=effect)


def matching(items: Sequence[Item], query: str) -> list[Item]:
    index = Index([item.label for item in items], [item.description for item in items])
    return [items[at] for at in index.match(query)]
