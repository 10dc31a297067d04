"""The board: every session in two lines, those that wait for the user on top."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.content import Content

from sisyphus_agents.protocol.board import Card
from sisyphus_agents.protocol.errors import HostFault, UsageError
from sisyphus_agents.protocol.queries import Board
from sisyphus_agents.protocol.text import headline
from sisyphus_tui.app.app_context import AppContext
from sisyphus_tui.app.dialogs.dialog import Dialog
from sisyphus_tui.app.dialogs.sheet import Page
from sisyphus_tui.app.drawing.lines import joined, line, wrapped
from sisyphus_tui.app.drawing.rows import Row
from sisyphus_tui.app.drawing.spans import Span, safe
from sisyphus_tui.app.keys import key
from sisyphus_tui.app.words import STATUS, ago, line_counts

REFRESH_SECONDS = 1.0
_AT_WORK = {"waiting": Span("◆ waiting", "warning bold"), "working": Span("● working", "secondary")}
_LANDING = {
    "unlanded": Span("not landed", "warning"),
    "landed": Span("landed", "muted"),
    "gone": Span("deleted", "muted"),
}
_STATE_COLUMNS = 15
_WIDE = 110


class BoardScreen(Dialog[Card]):
    """Gives the session to open. `act` does what the other keys ask for."""

    BINDINGS: ClassVar[list[BindingType]] = [
        key("board.open", "enter", "open", "open", "Open the session"),
        key("board.answer", "a", "act('answer')", "answer", "Answer what it asks"),
        key("board.review", "d", "act('review')", "diff", "Read its change"),
        key(
            "board.land", "l", "act('land')", "land", "Bring its worktree's change into the project, and prove it there"
        ),
        key("board.stop", "s", "act('stop')", "stop", "Interrupt its turn"),
        key("board.discard", "x", "act('discard')", "discard", "Delete its worktree"),
        key("board.new", "n", "act('new')", "new task", "Start a task in the background"),
    ]

    def __init__(self, ctx: AppContext, act: Callable[[str, Card | None], Awaitable[None]]) -> None:
        super().__init__("Board", "full")
        self._ctx, self._act = ctx, act
        self._cards: list[Card] | None = None
        self._page = Page(self._rows)
        self._due = asyncio.Event()

    @property
    def chosen(self) -> Card | None:
        return next((card for card in self._cards or () if card.id == self._page.cursor), None)

    def body(self) -> ComposeResult:
        yield self._page

    def on_mount(self) -> None:
        self.set_focus(self._page)
        self._page.after_select = self.refresh_bindings
        self.run_worker(self._keep_fresh())

    def on_row_list_opened(self) -> None:
        self.action_open()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        card, what = self.chosen, parameters[0] if parameters else action
        if what == "new" or action not in ("open", "act"):
            return True
        if not card or card.problem:
            return False
        at_work, has_worktree = card.state in _AT_WORK, bool(card.worktree) and card.landing != "gone"
        return {
            "answer": card.asked is not None,
            "review": card.files > 0,
            "land": has_worktree and not at_work,
            "stop": at_work,
            "discard": has_worktree and not at_work,
        }.get(str(what), True)

    def action_open(self) -> None:
        if (card := self.chosen) and not card.problem:
            self.finish(card)

    def action_act(self, what: str) -> None:
        card = self.chosen

        async def work() -> None:
            await self._act(what, card)
            self._due.set()

        self._ctx.start(work)

    async def _keep_fresh(self) -> None:
        while True:
            self._due.clear()
            try:
                cards = await self._ctx.query(Board())
            except (UsageError, HostFault) as error:
                self.frame.border_subtitle = Content(safe(headline(str(error))))
            else:
                if cards != self._cards:
                    self._show(cards)
            with suppress(TimeoutError):
                async with asyncio.timeout(REFRESH_SECONDS):
                    await self._due.wait()

    def _show(self, cards: list[Card]) -> None:
        old, self._cards = self._cards, cards
        counts = Counter[str](card.state if card.state in _AT_WORK else card.landing for card in cards)
        names = (("waiting", "waiting"), ("working", "working"), ("unlanded", "to land"))
        self.frame.border_subtitle = Content(" · ".join(f"{counts[key]} {word}" for key, word in names if counts[key]))
        self._page.refill()
        if len(cards) != len(old or ()):
            self._page.refresh(layout=True)
        self.refresh_bindings()

    def _rows(self, width: int) -> list[Row]:
        if not self._cards:
            words = "Looking…" if self._cards is None else "No session yet. Press n to start a task in the background."
            return [Row(wrapped(words, width, "muted"))]
        return [self._row(card, width) for card in self._cards]

    def _row(self, card: Card, width: int) -> Row:
        state = _AT_WORK.get(card.state) or (STATUS[card.status] if card.status else Span("", "muted"))
        state = Span("unreadable", "error") if card.problem else state
        here = card.id == self._ctx.view.session_id
        project = "/".join(filter(None, [Path(card.cwd).name, card.worktree]))
        where = [
            Span("this one" if here else "open" if card.state == "idle" else "", "primary"),
            Span(headline(project, 30), "accent"),
        ]
        cost = Span(f"${card.cost:.2f}" if card.cost else "", "muted")
        facts = [
            _LANDING.get("" if card.state in _AT_WORK else card.landing, Span("")),
            cost,
            Span(ago(self._ctx.clock() - card.updated) if width > _WIDE else "", "muted"),
        ]
        first = line(
            state._replace(text=state.text.ljust(_STATE_COLUMNS - 1) + " "),
            Span(card.title or card.id, "bold"),
            right=joined(where),
        )
        sentence = Span(headline(card.problem or card.reason, 300), "warning" if card.state == "waiting" else "muted")
        indent = " " * (_STATE_COLUMNS if width > _WIDE else 2)
        return Row(
            [
                first,
                line(
                    indent,
                    sentence,
                    right=(
                        *line_counts(card.added, card.removed),
                        Span("  " * any(one.text for one in facts)),
                        *joined(facts),
                    ),
                ),
            ],
            card.id,
        )
