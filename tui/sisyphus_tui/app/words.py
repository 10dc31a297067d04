"""Short ways to write times, money, counts and states."""

from sisyphus_agents.protocol.proof import Finding
from sisyphus_agents.protocol.records import MAIN, Mode, Status
from sisyphus_tui.app.drawing.spans import Span, Spans
from sisyphus_tui.state import Spend

STATUS: dict[Status, Span] = {
    "answered": Span("answered", "muted"),
    "verified": Span("✓ verified", "success"),
    "passing": Span("✓ passing", "muted"),
    "improved": Span("↑ improved", "warning"),
    "unverified": Span("? unverified", "warning"),
    "failed": Span("✗ failed", "error"),
    "error": Span("✗ error", "error"),
    "needs-approval": Span("◆ needs-approval", "warning"),
    "limit": Span("■ limit", "warning"),
    "interrupted": Span("■ interrupted", "warning"),
}
FILE_TONES = {"A": "success", "?": "success", "M": "warning", "R": "accent", "D": "error", "U": "error bold"}
PERMISSIONS: dict[Mode, str] = {
    "read-only": "Reads, and changes nothing",
    "ask": "Asks before each edit, and each command that could change something",
    "workspace": "Edits this project and runs sandboxed commands without asking",
    "full": "No sandbox, and asks only before destructive git commands",
}


def duration(seconds: float) -> str:
    minutes, rest = divmod(int(max(0, seconds)), 60)
    if minutes >= 60:
        return f"{minutes // 60}h{minutes % 60:02}m"
    return f"{minutes}m{rest:02}s" if minutes else f"{rest}s"


def ago(seconds: float) -> str:
    for size, unit in ((86400, "d"), (3600, "h"), (60, "min")):
        if seconds >= size:
            return f"{int(seconds // size)} {unit} ago"
    return "just now"


def money(spend: Spend) -> str:
    """Nothing where no price is known, and a plus where only some are."""
    if not spend.requests:
        return ""
    if spend.unpriced:
        return f"${spend.priced:.2f}+" if spend.priced else ""
    return "<1¢" if 0 < spend.priced < 0.005 else f"${spend.priced:.2f}"


def author(by: str) -> str:
    """The top agent's id would read as a branch."""
    return "agent" if by == MAIN else by


def finding_mark(finding: Finding) -> Span:
    if not finding.is_open:
        return Span(f"· {finding.kind}, {'excused' if finding.excused else 'waived'}", "muted")
    return Span(f"✗ {finding.kind}", "error") if finding.fails else Span(f"? {finding.kind}", "warning")


def tokens(number: int) -> str:
    if number >= 1_000_000:
        return f"{number / 1_000_000:.1f}M"
    return f"{number / 1000:.1f}k" if number >= 1000 else str(number)


def line_counts(added: int, removed: int) -> Spans:
    return Span(f" +{added}" if added else "", "success"), Span(f" −{removed}" if removed else "", "error")
