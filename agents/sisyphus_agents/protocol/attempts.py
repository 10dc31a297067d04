"""The ranking of attempts, as a table."""

from sisyphus_agents.protocol.events import AttemptsRanked
from sisyphus_agents.protocol.records import Attempt
from sisyphus_agents.protocol.text import count, headline

_HEADINGS = ("", "Attempt", "Verdict", "Others' tests", "Review", "Diff")


def ranking_text(ranked: AttemptsRanked) -> str:
    rows = [_HEADINGS, *(("✓" if one.id == ranked.kept else "", one.id, *grounds(one)) for one in ranked.attempts)]
    widths = [max(len(row[column]) for row in rows) for column in range(len(_HEADINGS))]
    lines = ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]
    reasons = [f"{one.id} on {one.model}: {headline(one.reason, 160)}" for one in ranked.attempts]
    spare = next((one.id for one in ranked.attempts if one.added or one.removed), "")
    advice = [f"`/attempts take {spare}` brings that one in all the same."] if spare and not ranked.kept else []
    return "\n".join([*lines, "", *reasons, *advice])


def grounds(one: Attempt) -> tuple[str, str, str, str]:
    """In the order in which they count."""
    total = one.others_passed + one.others_failed
    review = "–" if one.defects is None else count(one.defects, "defect") if one.defects else "pass"
    return one.status, f"{one.others_passed} of {total}" if total else "–", review, f"+{one.added} −{one.removed}"
