"""The lines above and below the diff: its scopes, and what the proof and the agent are at."""

from collections.abc import Callable, Sequence

from sisyphus_agents.protocol.diffs import ChangeList, Scope, ScopeKind
from sisyphus_agents.protocol.proof import Finding
from sisyphus_agents.protocol.records import Status
from sisyphus_agents.protocol.text import count, headline
from sisyphus_tui.app.diff.page import COMMENT, MISSED, RAN, Page
from sisyphus_tui.app.drawing.lines import joined, line
from sisyphus_tui.app.drawing.spans import Line, Span, Spans
from sisyphus_tui.app.words import STATUS
from sisyphus_tui.state import View

NOTHING: dict[ScopeKind, str] = {
    "turn": "No change of the latest turn stands.",
    "session": "No change of this session stands.",
    "uncommitted": "Nothing is uncommitted.",
    "branch": "Nothing differs from the base.",
}


def tabs(scopes: Sequence[Scope], shown: Scope, listing: ChangeList, turn: int) -> Spans:
    def name(scope: Scope) -> str:
        if scope.kind == "turn":
            return "This turn" if listing.turn in (0, turn) else f"Turn {listing.turn}"
        return f"Since {headline(scope.base, 24)}" if scope.base else scope.kind.capitalize()

    return tuple(
        Span(f" {name(one)} ", "primary bold reverse" if one.kind == shown.kind else "muted", f"screen.scope({at})")
        for at, one in enumerate(scopes)
    )


def waiting(findings: Sequence[Finding], comments: int, key_of: Callable[[str], str], waivable: object = None) -> Spans:
    """The open findings and unsent comments with their keys, for which the key bar may have no room.

    `waivable` is what the cursor is on, in a diff that can waive a finding.
    """
    parts = []
    if isinstance(waivable, Finding) and waivable.is_open and waivable.kind != "broken":
        parts.append(Span(f"{key_of('diff.comment')} answers it, {key_of('diff.waive')} waives it", "warning"))
    elif found := sum(one.is_open for one in findings):
        parts.append(Span(f"{count(found, 'finding')}, {key_of('diff.finding')} goes there", "warning"))
    if comments:
        parts.append(Span(f"{COMMENT.text} {count(comments, 'comment')}, {key_of('diff.send')} sends", COMMENT.tone))
    return joined(parts)


def status_line(state: Spans, has_coverage: bool, said: Span, page: Page | None, waiting: Spans, width: int) -> Line:
    if said.text:
        return line(said, right=waiting if width > 100 else ())
    is_marked = has_coverage if width > 100 else bool(page and (page.ran or page.missed) and not waiting)
    legend = [RAN, Span(" a test ran it  ", "muted"), MISSED, Span(" none did", "muted")] * is_marked
    return line(*state, right=(Span(" "), *legend, *[Span("   ")] * bool(legend and waiting), *waiting))


def verdict(status: Status, reason: str) -> Spans:
    return STATUS[status], Span(f"  {reason}", "muted")


def state_of(view: View) -> Spans:
    activity, proof = view.activity, view.evidence.proof
    if activity.kind == "waiting":
        return (Span(f"◆ Close this to answer: {activity.words}", "warning"),)
    if activity.kind != "idle":
        return (Span(f"● {activity.words}", "secondary"),)
    if not proof:
        return (Span("No check has judged this change.", "muted"),)
    if view.evidence.stale:
        return Span("stale", "warning bold"), Span("  files have changed since the proof", "muted")
    return verdict(proof.status, proof.reason)
