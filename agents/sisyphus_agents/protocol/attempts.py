"""The ranking of attempts, as a table."""

from sisyphus_agents.protocol.events import AttemptsRanked
from sisyphus_agents.protocol.records import Attempt
from sisyphus_agents.protocol.text import count, headline

_HEADINGS = ("", "Attempt", "Verdict", "Others' tests", "Review", "Diff")


def ranking_text(ranked: AttemptsRanked) -> str:
    """Return the attempts as a table, then each one's reason, and how to take one if none was kept."""
    attempts = ranked.attempts
    rows = [("✓" if attempt.id == ranked.kept else "", attempt.id, *grounds(attempt)) for attempt in attempts]
    lines = [*_aligned([_HEADINGS, *rows]), ""]
    lines += [f"{attempt.id} on {attempt.model}: {headline(attempt.reason, 160)}" for attempt in attempts]
    with_a_change = [attempt.id for attempt in attempts if attempt.added or attempt.removed]
    if with_a_change and not ranked.kept:
        lines.append(f"`/attempts take {with_a_change[0]}` brings that one in all the same.")
    return "\n".join(lines)


def _aligned(rows: list[tuple[str, ...]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def grounds(one: Attempt) -> tuple[str, str, str, str]:
    """In the order in which they count."""
    total = one.others_passed + one.others_failed
    review = "–" if one.defects is None else count(one.defects, "defect") if one.defects else "pass"
    return one.status, f"{one.others_passed} of {total}" if total else "–", review, f"+{one.added} −{one.removed}"
