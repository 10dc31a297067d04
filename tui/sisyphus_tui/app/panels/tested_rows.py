"""The evidence panel's rows for tests: under a heading for what the change did to them, and then by file."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from sisyphus_agents.protocol.proof import Proof, ProvedTest, TestEffect
from sisyphus_tui.app.drawing.lines import ending, line
from sisyphus_tui.app.drawing.rows import Row
from sisyphus_tui.app.drawing.spans import Span


class _Look(NamedTuple):
    mark: str
    tone: str
    heading: str


_LOOKS: dict[TestEffect, _Look] = {
    "broken": _Look("✗", "error", "Tests that the change broke"),
    "bent": _Look("✗", "error", "Rewritten tests: each fails as it was written"),
    "flaky": _Look("~", "warning", "Flaky tests"),
    "fixed": _Look("✓", "success", "Tests: each fails without the change and passes with it"),
    "changed": _Look("✓", "success", "Tests that pass with a new expectation"),
    "still-failing": _Look("✗", "warning", "Tests that failed before the change too"),
    "added": _Look("+", "muted", "New tests that pass"),
    "passing": _Look("✓", "muted", "Other tests that pass"),
}
# A runner puts the file first. One that tells no file puts a package or a class there.
_NAMED_BY_FILE = re.compile(r"(.+?)(?:::| > )(.+)", re.DOTALL)
_NAMED_BY_PACKAGE = re.compile(r"([\w./-]+)\.(\w.*)", re.DOTALL)


def tested_key(test: ProvedTest) -> str:
    return f"test {test.check} {test.name}"


def tested_rows(proof: Proof | None, effects: Iterable[TestEffect], width: int) -> list[Row]:
    """Return the rows of the tests on which the change had one of these effects."""
    rows: list[Row] = []
    for effect in effects:
        if proof and (tests := [test for test in proof.tests if test.effect == effect]):
            rows += _rows_under_heading(_LOOKS[effect], tests, proof.waived, width)
    return rows


def place_and_title(name: str) -> tuple[str, str]:
    """Split a test's name into the file or package that holds it, which may be empty, and the rest."""
    parts = _NAMED_BY_FILE.fullmatch(name)
    if not parts and not re.fullmatch(r"\S+\.[a-z]{1,4}", name):  # that is a file which did not load
        parts = _NAMED_BY_PACKAGE.fullmatch(name)
    return (parts[1], parts[2]) if parts else ("", name)


def _rows_under_heading(look: _Look, tests: list[ProvedTest], waived: tuple[str, ...], width: int) -> list[Row]:
    by_place: dict[str, list[Row]] = {}
    for test in tests:
        place, title = place_and_title(test.name)
        is_waived = test.name in waived
        mark = Span("  · ", "muted") if is_waived else Span(f"  {look.mark} ", look.tone)
        note = "waived" if is_waived else ""
        name = Span(ending(title, width - len(note) - 5), "muted" if mark.tone == "muted" else "")
        by_place.setdefault(place, []).append(Row([line(mark, name, right=[Span(note, "muted")])], tested_key(test)))
    rows = [Row([line(Span(look.heading, "muted italic"))])]
    for place in sorted(by_place, key=bool):  # those without a place come first, so as not to stand under another's
        if place:
            rows.append(Row([line(Span(f"  {ending(place, width - 2)}", "muted"))]))
        rows += by_place[place]
    return rows
