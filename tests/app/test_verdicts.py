"""Each status, and what its proof did not measure, on the screen."""

from typing import get_args

import pytest
from msgspec.structs import replace
from textual.color import Color

from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.proof import BlindSpot, Finding, Proof, Remark
from sisyphus_agents.protocol.records import Check, Evidence, Status
from sisyphus_tui.app.themes import load_themes
from sisyphus_tui.app.transcript.entries import blocks_of
from sisyphus_tui.app.words import STATUS, finding_mark
from sisyphus_tui.state.transcript import TurnResult
from support.screens import CHANGES, staged

TESTS = Check("tests", "pytest -q", "passed", "235 passed", 0, seconds=2.4, by_test=True)
PASSING = Proof(
    "passing",
    "235 tests pass, and none notices this change",
    passed=235,
    not_measured=("static/site.css", "data/[bold]rates.csv"),
    blind_spots=(BlindSpot("tool", "ruff", "it is configured and not installed"),),
    remarks=(Remark("auth/store.py", 14, "suppresses E501"),),
    related_only=True,
)
UNPROVED = Finding("a1", "unproved", "auth/store.py", 13, "nothing fails without this fix")


def turn(proof):
    return [
        ev.TurnStarted(1),
        ev.MessageQueued("main", 1, "user", "Tidy the store"),
        ev.MessageDelivered("main", 1),
        ev.FilesChanged(CHANGES),
        ev.EvidenceChanged(Evidence((TESTS,), proof=proof)),
        ev.TurnEnded(proof.status, reason=proof.reason),
    ]


@pytest.mark.parametrize("size", [(160, 48), (80, 24)], ids=["wide", "narrow"])
async def test_passing_names_what_was_not_measured(launch, monkeypatch, size):
    async with staged(launch, monkeypatch, size, *turn(PASSING)) as terminal:
        await terminal.see("✓ passing")
        await terminal.press("f4")
        await terminal.see("static/site.css", "[bold]rates.csv", "Not measured: ruff", "Only the tests", "E501")


async def test_many_unmeasured_files_are_counted_and_open_as_a_list(launch, monkeypatch):
    proof = replace(PASSING, not_measured=tuple(f"static/page-{number}.css" for number in range(20)))
    async with staged(launch, monkeypatch, (160, 48), *turn(proof)) as terminal:
        await terminal.see("Not measured (20 files)")
        await terminal.press("f4", "down", "enter")
        await terminal.see("No check reads these files", "static/page-19.css")


async def test_an_unproved_fix_says_what_to_ask_for(launch, monkeypatch):
    proof = Proof("unverified", UNPROVED.text, findings=(UNPROVED,))
    async with staged(launch, monkeypatch, (160, 48), *turn(proof)) as terminal:
        await terminal.see("? unproved  auth/store.py:13", "Ask for a test that fails")


async def test_checks_that_run_side_by_side_each_show_their_progress(launch, monkeypatch):
    checks = (Check("tests", "pytest", "running"), Check("types", "mypy", "running"))
    progress = [ev.CheckProgress("tests", 3, "FROM-TESTS"), ev.CheckProgress("types", 3, "FROM-TYPES")]
    log = [ev.TurnStarted(1), ev.EvidenceChanged(Evidence(checks)), *progress]
    async with staged(launch, monkeypatch, (160, 48), *log) as terminal:
        await terminal.see("FROM-TESTS", "FROM-TYPES")


@pytest.mark.parametrize("status", get_args(Status))
def test_every_status_has_its_word(status):
    assert STATUS[status].text.endswith(status)
    assert blocks_of(TurnResult(status, "", 0, ()), unfolded=False)


def test_a_doubt_does_not_look_like_a_failure():
    bent = Finding("b", "bent", "Makefile", 2, "the check is another one now")
    assert (finding_mark(bent).text, finding_mark(replace(bent, fails=False)).text) == ("✗ bent", "? bent")


def test_passing_has_less_colour_than_verified_in_every_theme(tmp_path):
    def colourfulness(theme, status):
        rgb = Color.parse(theme.variables[f"text-{STATUS[status].tone}"]).rgb
        return max(rgb) - min(rgb)

    for theme in load_themes(tmp_path).by_name.values():
        assert colourfulness(theme, "passing") < colourfulness(theme, "verified"), theme.name
