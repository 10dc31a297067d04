"""The board: every session in two lines, those that wait for the user on top."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.content import Content

from sisyphus_agents.protocol.board import Card
from sisyphus_agents.protocol.errors import HostFault, UsageError
from sisyphus_agents.protocol.queries import Board, LandingConflicts
from sisyphus_agents.protocol.text import headline
from sisyphus_tui.app.app_context import AppContext
from sisyphus_tui.app.dialogs.board_rows import AT_WORK, held_still, is_listed, row_of
from sisyphus_tui.app.dialogs.dialog import Dialog
from sisyphus_tui.app.dialogs.inputs import SearchBox
from sisyphus_tui.app.dialogs.sheet import Page
from sisyphus_tui.app.drawing.lines import wrapped
from sisyphus_tui.app.drawing.rows import Row
from sisyphus_tui.app.drawing.spans import safe
from sisyphus_tui.app.keys import key, key_name

REFRESH_SECONDS = 1.0
STILL_SECONDS = 5.0  # no row is lifted until the keys have rested this long
_MERGE_SECONDS = 5.0  # the least time between two looks for conflicts, unless a row has changed


class BoardScreen(Dialog[Card]):
    """Gives the session to open. `act` does what the other keys ask for."""

    DEFAULT_CSS = "BoardScreen #frame Input, BoardScreen #frame Input:focus { margin: 0; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("board.open", "enter", "open", "open", "Open the session"),
        key("board.answer", "a", "act('answer')", "answer", "Answer what it asks"),
        key("board.review", "d", "act('review')", "diff", "Read its change with its proof, and comment on it"),
        key("board.ship", "p", "act('ship')", "ship", "Commit its change, push it, and open a pull request"),
        key(
            "board.land", "l", "act('land')", "land", "Bring its worktree's change into the project, and prove it there"
        ),
        key("board.stop", "s", "act('stop')", "stop", "Interrupt its turn"),
        key("board.new", "n", "act('new')", "new", "Start a task in the background"),
        key("board.filter", "slash", "filter", "filter", "List only the rows that hold some words"),
        key("board.keep_filter", "enter", "keep_filter", "keep", "Keep the filter, and go back to the rows"),
        key("board.clear", "c", "act('clear')", "clear", "Delete every worktree whose work is all landed or shipped"),
        key("board.undo", "u", "act('undo')", "undo", "Take back its latest turn that changed files"),
        key("board.discard", "x", "act('discard')", "discard", "Delete its worktree"),
    ]

    def __init__(self, ctx: AppContext, act: Callable[[str, Card | None], Awaitable[None]]) -> None:
        super().__init__("Board", "full")
        self._ctx = ctx
        self._act = act
        self._cards: list[Card] | None = None
        self._conflicts: dict[str, list[str]] = {}  # by session
        self._page = Page(self._rows)
        self._filter = SearchBox(placeholder="Words of a title, project or state", select_on_focus=False)
        self._filter.display = False
        self._last_key_at = 0.0
        self._cards_due = asyncio.Event()
        self._conflicts_due = asyncio.Event()

    @property
    def chosen(self) -> Card | None:
        return next((card for card in self._cards or () if card.id == self._page.cursor), None)

    @property
    def _is_typing(self) -> bool:
        return self.focused is self._filter

    def body(self) -> ComposeResult:
        yield self._filter
        yield self._page

    def on_mount(self) -> None:
        self.set_focus(self._page)
        self._page.after_select = self._cursor_moved
        self.run_worker(self._keep_cards_fresh())
        self.run_worker(self._keep_conflicts_fresh())

    def on_screen_resume(self) -> None:
        self._last_key_at = time.monotonic()

    def on_row_list_opened(self) -> None:
        self.set_focus(self._page)
        self.action_open()

    def on_input_changed(self) -> None:
        self._redraw()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "keep_filter":
            return self._is_typing
        if action not in ("open", "act", "filter"):
            return True
        return not self._is_typing and self._is_possible(str(parameters[0]) if parameters else action)

    def action_open(self) -> None:
        if (card := self.chosen) and not card.problem:
            self.finish(card)

    def action_filter(self) -> None:
        self._filter.display = True
        self.set_focus(self._filter)

    def action_keep_filter(self) -> None:
        self._filter.display = bool(self._filter.value.strip())
        self.set_focus(self._page)
        self._redraw()

    def action_close(self) -> None:
        if self._filter.display:
            self._filter.value = ""
            self.action_keep_filter()
        else:
            super().action_close()

    def action_act(self, what: str) -> None:
        card = self.chosen

        async def work() -> None:
            try:
                await self._act(what, card)
            finally:
                self._cards_due.set()

        self._ctx.start(work)

    def _is_possible(self, what: str) -> bool:
        """Return whether an action applies now, to the board or to the session under the cursor."""
        if what in ("new", "filter"):
            return True
        if what == "clear":
            return any(card.has_worktree and card.state == "closed" for card in self._cards or ())
        if not (card := self.chosen) or card.problem:
            return False
        is_at_work = card.state in AT_WORK
        has_resting_change = card.files > 0 and card.landing != "gone" and not is_at_work
        return {
            "answer": card.asked is not None,
            "review": card.files > 0,
            "ship": has_resting_change,
            "undo": has_resting_change,
            "land": card.has_worktree and not is_at_work,
            "stop": is_at_work,
            "discard": card.has_worktree and not is_at_work,
        }.get(what, True)

    def _cursor_moved(self) -> None:
        self._last_key_at = time.monotonic()
        self.refresh_bindings()

    async def _keep_cards_fresh(self) -> None:
        while True:
            self._cards_due.clear()
            try:
                self._show(await self._ctx.query(Board()))
            except (UsageError, HostFault) as error:
                self.frame.border_subtitle = Content(safe(headline(str(error))))
            await _wait(self._cards_due, REFRESH_SECONDS)

    async def _keep_conflicts_fresh(self) -> None:
        """Each is a whole merge, so the rows do not wait for them, and they take a tenth of the time at most."""
        while True:
            self._conflicts_due.clear()
            began = time.monotonic()
            for id in _to_land(self._cards or []):
                found = []
                with suppress(UsageError, HostFault):  # landing it gives the reason
                    found = await self._ctx.query(LandingConflicts(id))
                if found != self._conflicts.get(id, []):
                    self._conflicts[id] = found
                    self._redraw()
            await _wait(self._conflicts_due, max(_MERGE_SECONDS, 9 * (time.monotonic() - began)))

    def _show(self, fresh: list[Card]) -> None:
        are_keys_resting = self.is_active and not self._is_typing
        may_lift = are_keys_resting and time.monotonic() - self._last_key_at > STILL_SECONDS
        old = self._cards
        self._cards = held_still(old or [], fresh, may_lift=may_lift)
        if _to_land(self._cards) != _to_land(old or []):
            self._conflicts_due.set()
        if self._cards != old:
            self._redraw()

    def _redraw(self) -> None:
        lines = len(self._page.lines)
        self._page.refill()
        if len(self._page.lines) != lines:
            self._page.refresh(layout=True)
        self.frame.border_subtitle = Content(self._summary())
        self.refresh_bindings()

    def _summary(self) -> str:
        cards = self._cards or []
        counts = Counter[str](card.state for card in cards if card.state in AT_WORK)
        counts["to land"] = len(_to_land(cards))
        return " · ".join(f"{counts[word]} {word}" for word in ("waiting", "working", "to land") if counts[word])

    def _rows(self, width: int) -> list[Row]:
        rows = []
        for card in self._cards or ():
            conflicts = self._conflicts.get(card.id, [])
            if is_listed(card, self._filter.value, conflicts):
                is_own = card.id == self._ctx.view.session_id
                rows.append(row_of(card, conflicts, width, self._ctx.clock(), is_own=is_own))
        return rows or [Row(wrapped(self._why_empty(), width, "muted"))]

    def _why_empty(self) -> str:
        if self._cards is None:
            return "Looking…"
        if self._filter.value.strip():
            return "No session holds those words."
        state = "All is cleared" if self._cards else "No session yet"
        return f"{state}. Press {key_name(self.app, self, 'board.new')} to start a task in the background."


def _to_land(cards: list[Card]) -> list[str]:
    resting = (card for card in cards if card.state not in AT_WORK)
    return [card.id for card in resting if card.landing == "unlanded" and not card.shipment]


async def _wait(due: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await due.wait()
