"""Tells the user the session's state while they look elsewhere: by the window's title, the bell and the desktop."""

import os

from sisyphus_agents.protocol.text import headline
from sisyphus_tui.app.app_context import AppContext
from sisyphus_tui.app.terminal_codes import notification, title
from sisyphus_tui.app.textual_private import write_to_terminal
from sisyphus_tui.app.words import STATUS
from sisyphus_tui.state import View

LONG_TURN_SECONDS = 20
_STATES = {"idle": "○ ready", "working": "● working", "retrying": "↻ retrying", "waiting": "◆ waiting for you"}


class Attention:
    def __init__(self, ctx: AppContext) -> None:
        self.knows_focus = False  # the terminal reports it; else it only seems that somebody watches
        self._ctx = ctx
        self._needs: set[tuple[str, int]] = set()
        self._turn_since: float | None = None
        self._title = ""

    def update(self) -> None:
        ctx, app = self._ctx, self._ctx.app
        folder = ctx.config.places.cwd.name
        if (text := title_of(ctx.view, folder)) != self._title:
            self._title = text
            write_to_terminal(app, title(text))
        if news := self._news(ctx.view, ctx.clock(), app.app_focus):
            app.bell()
            if ctx.config.get("notifications", default=True) and not (self.knows_focus and app.app_focus):
                write_to_terminal(app, notification(f"sisyphus in {folder}", news, os.environ))

    def show_title_again(self) -> None:
        self._title = ""
        self.update()

    def _news(self, view: View, now: float, watched: bool) -> str:
        """Return what to announce: a new ask or plan, or the end of a turn that was long or that nobody watched."""
        needs = {("ask", id): f"Waiting for you: {ask.title}" for id, ask in view.asks.items()}
        if plan := view.waiting_plan:
            needs["plan", 0] = f"A plan waits for your decision: {plan.title}"
        new_needs = [text for need, text in needs.items() if need not in self._needs]
        self._needs = set(needs)
        began = self._turn_since
        self._turn_since = view.turn_since
        if new_needs:
            return new_needs[0]
        if began is None or view.running or not view.ended:  # no turn has ended since the last look
            return ""
        if watched and now - began <= LONG_TURN_SECONDS:
            return ""
        return ": ".join(filter(None, [view.ended.status.capitalize(), view.ended.reason or view.ended.text]))


def title_of(view: View, folder: str) -> str:
    """The state comes first, since a tab shows only the start."""
    kind = view.activity.kind
    status = view.ended.status if view.ended and kind == "idle" else "answered"
    state = _STATES[kind] if status == "answered" else STATUS[status].text
    return " · ".join(filter(None, [state, headline(view.name or view.title, 40), folder, "sisyphus"]))
