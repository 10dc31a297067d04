"""Two lines that always say how the session is set up, and what it is doing or waiting for."""

import math

from sisyphus_agents.protocol.events import Configured
from sisyphus_agents.protocol.records import MAIN
from sisyphus_agents.protocol.text import headline
from sisyphus_tui.app.app_context import AppContext
from sisyphus_tui.app.drawing.canvas import Canvas
from sisyphus_tui.app.drawing.lines import fit, joined
from sisyphus_tui.app.drawing.spans import Line, Span, Spans, width_of
from sisyphus_tui.app.keys import key_name
from sisyphus_tui.app.words import duration, money

SPINNER = "◐◓◑◒"
MODE_TONES = {"read-only": "secondary", "ask": "secondary", "workspace": "", "full": "error bold"}
# What each permission mode means, and the same where there is little room.
MODES = {
    "read-only": ("read-only: changes nothing", "read-only"),
    "ask": ("ask: you allow each change", "asks first"),
    "workspace": ("workspace: edits without asking", "auto-edits"),
    "full": ("full access: no sandbox", "full access"),
}
INTENTS = {
    "explain": "explaining",
    "investigate": "investigating",
    "evaluate": "evaluating",
    "implement": "implementing",
    "fix": "fixing",
    "refactor": "refactoring",
    "operate": "running things",
}
FULL_CONTEXT = 0.75


class StatusHeader(Canvas):
    def __init__(self, ctx: AppContext) -> None:
        super().__init__()
        self.ctx = ctx

    def draw(self, width: int, height: int) -> list[Spans]:
        identity = self._identity(short=False)
        settings = self._settings(short=False)
        if width_of((*identity, *settings)) + 2 > width:
            settings = self._settings(short=True)
        if width_of((*identity, *settings)) + 2 > width:
            identity = self._identity(short=True)
        if width_of((*identity, *settings)) + 2 > width:
            settings = self._settings(short=True, is_cramped=True)
        if width_of((*identity, *settings)) + 2 > width:
            identity = self._identity(short=True, with_preset=False)
        return [fit(Line(identity, settings), width), fit(Line(self._activity(), self._rights(width)), width)]

    def _identity(self, short: bool, with_preset: bool = True) -> Spans:
        ctx, view = self.ctx, self.ctx.view
        preset = view.configured.preset if view.configured else ctx.preset(ctx.options)
        is_told = view.running and not short and not (view.plan and view.plan.locks)
        intent = Span(INTENTS.get(view.rights.intent, "") if view.rights and is_told else "")
        worktree = Span(
            view.worktree and f"worktree {headline(view.worktree, 24)}", "accent", "screen.command('board')"
        )
        name = Span(headline(view.name, 16 if short else 40), "", "screen.command('rename')")
        chosen_preset = Span(preset if with_preset else "", "primary bold", "screen.command('preset')")
        badge = (Span(" scripted demo ", "accent bold reverse"), Span(" ")) if ctx.demo else ()
        return *badge, *joined([*self._place(short), chosen_preset, name, worktree, intent])

    def _place(self, short: bool) -> Spans:
        """The project and its branch come first, so that they are the last to be cut."""
        git = self.ctx.view.git
        project = Span(headline(self.ctx.config.places.project.name, 16 if short else 40), "bold")
        return project, Span(headline(git.branch, 20 if short else 40) if git else "", "accent", "screen.show('git')")

    def _settings(self, short: bool, is_cramped: bool = False) -> Spans:
        view = self.ctx.view
        if not (configured := view.configured):
            return ()
        model = headline(configured.model.rpartition("/")[2], 20) if short else configured.model
        effort = configured.effort and (configured.effort if short else f"{configured.effort} effort")
        locked = bool(view.plan and view.plan.locks)
        cost = str(view.spend) if view.spend.unpriced and not short else money(view.spend)
        return joined(
            [
                Span("" if is_cramped else model, "", "screen.command('model')"),
                Span(effort or "", "", "screen.command('effort')"),
                Span("plan mode" if locked else "", "accent bold", "screen.show('plan')"),
                _permissions(configured, locked, short),
                _context(view.context_share, is_cramped),
                Span(cost, "muted", "screen.command('cost')"),
            ]
        )

    def _activity(self) -> Spans:
        view, now = self.ctx.view, self.ctx.clock()
        if not view.configured:
            return (Span("○ starting", "muted"),)
        kind, words = view.activity
        if kind == "idle":
            return (Span("○ ready", "muted"),)
        if kind == "waiting":
            reach = key_name(self.app, self.screen, "show.waiting" if view.asks else "show.plan")
            action = "screen.show('waiting')"
            return Span(f"◆ {reach} ", "warning bold", action), Span(words, "warning", action)
        mark = Span("↻ ", "warning") if kind == "retrying" else Span(f"{SPINNER[int(now * 2) % 4]} ", "secondary")
        took = "" if view.turn_since is None else duration(now - view.turn_since)
        round = f"round {view.round.round} of {view.round.cap}" if view.round else ""
        if retry := view.transcripts[MAIN].retry:
            took = f"next try in {duration(math.ceil(retry.at + retry.delay - now))}"
        return mark, *joined([Span(took, "muted"), Span(round, "accent"), Span(words, mark.tone)])

    def _rights(self, width: int) -> Spans:
        """Each turn earns its rights anew, so between turns only a plan's lock is worth telling."""
        view = self.ctx.view
        if not (rights := view.rights) or not (view.running or (view.plan and view.plan.locks)):
            return ()
        may = Span("may edit", "success") if rights.may_write else Span("no edits", "muted")
        room = max(width // 3, width - width_of(self._activity()) - 2) - len(may.text) - 2
        return Span(" "), may, Span(f": {headline(rights.reason, room)}" if rights.reason and room > 3 else "", "muted")


def _permissions(configured: Configured, locked: bool, short: bool) -> Span:
    mode = configured.permissions
    words = f"then {MODES[mode][True]}" if locked else MODES[mode][short]
    if mode != "full" and not configured.sandbox:
        words += " (no sandbox)"
    elif mode != "full" and not short:
        words += ", sandboxed"
    return Span(words, MODE_TONES[mode], "screen.command('permissions')")


def _context(share: float, is_cramped: bool) -> Span:
    is_full = share >= FULL_CONTEXT
    if is_cramped and not is_full:
        return Span("")
    return Span(f"{share:.0%} context", "warning" if is_full else "muted", "screen.command('context')")
