"""What all panels share: a titled frame that joins its neighbours, and rows that are built only on a change."""

from typing import ClassVar

from textual.binding import BindingType

from sisyphus_tui.app.app_context import AppContext
from sisyphus_tui.app.drawing.lines import fit, wrapped
from sisyphus_tui.app.drawing.rows import Row, RowList
from sisyphus_tui.app.drawing.spans import Line, Span, Spans
from sisyphus_tui.app.keys import LIST_KEYS, first_key, hint, key, key_name, with_ids

EDGES = 4  # a border and a margin on each side


class Panel(RowList, can_focus=True):
    CLICKS_TO_OPEN = 2
    TITLE: ClassVar[str]
    EMPTY: ClassVar[str] = ""  # what it says when it has nothing to show, and is opened all the same
    BINDINGS: ClassVar[list[BindingType]] = [
        *LIST_KEYS,
        key("panel.back", "escape", "screen.show('prompt')", "back", "Back to the prompt"),
    ]

    def __init__(self, ctx: AppContext) -> None:
        super().__init__(self.TITLE.lower())
        self.ctx = ctx
        self.opens = self.closes = True  # whether it draws the top corners, and the bottom edge
        self.empty = True
        self.styles.height = 1
        self._width = 0

    def rows(self, width: int) -> list[Row]:
        raise NotImplementedError

    def summary(self) -> Spans:
        """A few words beside the title."""
        raise NotImplementedError

    def brief(self) -> Spans:
        """The same for a tab, where there is less room."""
        raise NotImplementedError

    async def action_open(self) -> None:
        raise NotImplementedError

    @property
    def shows_cursor(self) -> bool:
        return self.screen.focused is self

    @property
    def page(self) -> int:
        return max(1, self.size.height - 1 - self.closes)

    @property
    def wanted(self) -> int:
        """The height that would show everything."""
        return 1 + self.closes + (0 if self.empty and not self.shows_cursor else len(self.lines))

    def refill(self) -> None:
        self._width = self.size.width or self.app.size.width
        rows = self.rows(self._width - EDGES)
        self.empty = not rows
        self.fill(rows or [Row(wrapped(self.EMPTY, self._width - EDGES, "muted"))])
        if self.shows_cursor:
            self.refresh_bindings()

    def select(self, key: str | None) -> None:
        super().select(key)
        self.refresh_bindings()

    def hints(self, *ids: str) -> Spans:
        """Some of its own keys, to stand in a row."""
        spans: list[Span] = []
        for id in ids:
            binding = with_ids(self.BINDINGS)[id]
            spans += [*hint(first_key(self.app, binding), binding.description, binding.action, ""), Span("   ")]
        return tuple(spans[:-1])

    def reach(self) -> str:
        """The key that comes here."""
        return key_name(self.app, self.screen, f"show.{self.id}")

    def offer(self, *ids: str) -> Line:
        """A row of its keys. They stay in place when the focus comes, so that a click finds what it aimed at."""
        first = Span("" if self.shows_cursor else f"   ({self.reach()} first)", "warning")
        return Line((*self.hints(*ids), first))

    def corner(self) -> Spans:
        return (Span(self.reach(), "muted"),)

    def edge_tone(self) -> str:
        return "primary" if self.shows_cursor else "rule"

    def draw(self, width: int, height: int) -> list[Spans]:
        tone, inner = self.edge_tone(), max(0, height - 1 - self.closes)
        rule = Span("─", tone)
        quiet = self.empty and not self.shows_cursor
        title = Span(f" {self.TITLE} ", "muted" if quiet else "bold" if tone == "rule" else f"{tone} bold")
        summary = (Span(" "), *spans, Span(" ")) if (spans := self.summary()) else ()
        heading = Line((rule, title, *summary), (Span(" "), *self.corner(), Span(" "), rule))
        left, right = "╭╮" if self.opens else "├┤"
        drawn = [(Span(left, tone), *fit(heading, max(0, width - 2), rule), Span(right, tone))]
        thumb = self.thumb(inner) if inner else range(0)
        for y, spans in enumerate(self.body(width - 2, inner)):
            drawn.append((Span("│", tone), *spans, Span("┃", "muted") if y in thumb else Span("│", tone)))
        return [*drawn, (Span(f"╰{'─' * (width - 2)}╯", tone),)] if self.closes else drawn

    def row_at(self, y: int) -> str | None:
        return super().row_at(y - 1)

    def on_resize(self) -> None:
        if self.size.width != self._width:
            self.ctx.frames.mark({str(self.id)})

    def watch_has_focus(self, _has_focus: bool) -> None:
        """Draws its own focus, which spares a pass over the stylesheets."""
        self.wheeled = False
        self.ctx.frames.mark({str(self.id)})

    async def on_row_list_opened(self) -> None:
        await self.run_action("open")
