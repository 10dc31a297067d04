"""The board's rows: their order, which of them a filter leaves, and their two lines."""

from collections.abc import Sequence
from pathlib import Path

from sisyphus_agents.protocol.board import Card
from sisyphus_agents.protocol.proof import GREEN
from sisyphus_agents.protocol.text import headline
from sisyphus_tui.app.drawing.lines import joined, line
from sisyphus_tui.app.drawing.rows import Row
from sisyphus_tui.app.drawing.spans import Span
from sisyphus_tui.app.words import STATUS, ago, line_counts

AT_WORK = {"waiting": Span("◆ waiting", "warning bold"), "working": Span("● working", "secondary")}
_LANDING = {
    "unlanded": Span("not landed", "warning"),
    "landed": Span("landed", "muted"),
    "gone": Span("deleted", "muted"),
}
_STATE_COLUMNS = 15
_WIDE = 110


def held_still(shown: Sequence[Card], fresh: Sequence[Card], *, may_lift: bool) -> list[Card]:
    """Return the fresh cards in the order that is on screen, with new ones on top.

    If it `may_lift` them, those that wait for the user come before all others.
    """
    places = {card.id: place for place, card in enumerate(shown)}
    return sorted(fresh, key=lambda card: (not (may_lift and card.state == "waiting"), places.get(card.id, -1)))


def is_listed(card: Card, sought: str, conflicts: Sequence[str]) -> bool:
    """A session whose worktree is gone has been dealt with, so only a filter brings it back."""
    if not (words := sought.casefold().split()):
        return card.landing != "gone"
    facts = (_state(card).text, _whereabouts(card, conflicts).text, card.reason, card.ran_in, card.id)
    text = " ".join([card.done, card.title, _project(card), *facts]).casefold()
    return all(word in text for word in words)


def row_of(card: Card, conflicts: Sequence[str], width: int, now: float, *, is_own: bool) -> Row:
    state = _state(card)
    where = [
        Span("this one" if is_own else "open" if card.state == "idle" else "", "primary"),
        Span(card.ran_in, "muted"),
        Span(headline(_project(card), 30), "accent"),
    ]
    first = line(
        state._replace(text=state.text.ljust(_STATE_COLUMNS - 1) + " "),
        Span(card.heading, "bold"),
        right=(Span(" "), *joined(where)),
    )
    facts = [
        _whereabouts(card, conflicts),
        Span(f"${card.cost:.2f}" if card.cost else "", "muted"),
        Span(ago(now - card.updated) if width > _WIDE else "", "muted"),
    ]
    gap = Span("  " if any(fact.text for fact in facts) else "")
    second = line(
        " " * (_STATE_COLUMNS if width > _WIDE else 2),
        Span(headline(card.problem or card.reason, 300), "warning" if card.state == "waiting" else "muted"),
        right=(*line_counts(card.added, card.removed), gap, *joined(facts)),
    )
    return Row([first, second], card.id)


def _state(card: Card) -> Span:
    if card.problem:
        return Span("unreadable", "error")
    return AT_WORK.get(card.state) or (STATUS[card.status] if card.status else Span(""))


def _project(card: Card) -> str:
    return "/".join(filter(None, [Path(card.cwd).name, card.worktree]))


def _whereabouts(card: Card, conflicts: Sequence[str]) -> Span:
    """Say where the session's change has got to."""
    if card.state in AT_WORK:
        return Span("")
    if card.shipment:
        return Span(f"shipped on {headline(card.shipment.branch, 24)}", "success")
    if card.landing == "unlanded" and conflicts:
        more = f" and {len(conflicts) - 1} more" if conflicts[1:] else ""
        return Span(f"will conflict in {headline(Path(conflicts[0]).name, 20)}{more}", "error")
    if card.landing == "landed" and card.landed_status and card.landed_status not in GREEN:
        return Span(f"landed, {card.landed_status} there", "warning")
    return _LANDING.get(card.landing, Span(""))
