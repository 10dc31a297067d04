"""Examples and tests in the evidence panel."""

import pytest
from msgspec.structs import replace

from sisyphus_agents.protocol import commands as cmd
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.example_text import example_lines
from sisyphus_agents.protocol.examples import DroppedExample, Example, Procedure
from sisyphus_agents.protocol.proof import Finding, Proof, ProvedTest
from sisyphus_agents.protocol.records import Check, Evidence
from sisyphus_tui.app.panels.tested_rows import place_and_title
from support.screens import staged

UNMET = Finding("f1", "unmet", "shop/price.py", 4, "the example “Half a coupon” fails")
MET = Example(
    "e1",
    "A plain discount",
    "10% off 50 must be [b]45",
    "tester",
    Procedure("python -c 'assert price(50, 10) == 45'"),
    before="failed",
    after="passed",
    output_before="OLD-OUTPUT",
    output_after="NEW-OUTPUT",
)
FAILING = replace(MET, id="e2", name="Half a coupon", quote="never below zero", after="failed", finding=UNMET.id)
DROPPED = DroppedExample("e3", "Free post", "NOT-MY-WORDS", "author", Procedure("true"), "it passes on the old code")
FIXED = ("tests/test_price.py::test_tenth", "tests/test_cart.py::test_total", "tests/test_price.py::test_whole")
PROOF = Proof(
    "unverified",
    UNMET.text,
    findings=(UNMET,),
    tests=tuple(ProvedTest(name, "tests", "fixed") for name in FIXED),
    examples=(MET, FAILING),
    dropped_examples=(DROPPED,),
)


def turn(proof=PROOF):
    checks = (Check("tests", "pytest -q", "passed", "12 passed", 0, seconds=1.2, by_test=True),)
    evidence = Evidence(checks, claimed=("python -m shop 50",), proof=proof)
    return [ev.TurnStarted(1), ev.EvidenceChanged(evidence), ev.TurnEnded(proof.status, reason=proof.reason)]


@pytest.mark.parametrize("size", [(160, 48), (80, 24)], ids=["wide", "narrow"])
async def test_example_shows_the_words_the_writer_and_both_results(launch, monkeypatch, size):
    async with staged(launch, monkeypatch, size, *turn()) as terminal:
        await terminal.press("f4")
        await terminal.see("✗ “never below zero”", "failed before → fails now · unmet", "by the tester")
        await terminal.see("✓ “10% off 50 must be [b]45”", "failed before → passes now", "dropped: it passes on the")
        assert "NOT-MY-WORDS" not in terminal.text
        await terminal.press("down", "enter")
        await terminal.see("price(50, 10) == 45", "Before the change: failed", "OLD-OUTPUT", "NEW-OUTPUT")


async def test_keys_waive_an_example_and_ask_for_a_test_or_an_example(launch, monkeypatch):
    async with staged(launch, monkeypatch, (160, 48), *turn()) as terminal:
        sent = []
        monkeypatch.setattr(terminal.app.ctx, "send", sent.append)
        await terminal.press("f4", "w", "down", "t")
        await terminal.press("f4", *["down"] * 7, "s")
        waiver, test, example = sent
        assert waiver == cmd.Waive(UNMET.id)
        assert "into a test" in test.text and MET.procedure.command in test.text
        assert "submit_examples" in example.text and "python -m shop 50" in example.text


async def test_example_shows_as_soon_as_it_is_written(launch, monkeypatch):
    log = [ev.TurnStarted(1), ev.ExamplesJudged((replace(MET, after=None),))]
    async with staged(launch, monkeypatch, (160, 48), *log) as terminal:
        await terminal.see("10% off 50", "not run on the new code yet")


async def test_tests_are_grouped_by_file_under_one_heading(launch, monkeypatch):
    async with staged(launch, monkeypatch, (160, 48), *turn()) as terminal:
        await terminal.see("test_whole", "tests/test_cart.py")
        assert terminal.text.count("fails without the change") == terminal.text.count("tests/test_price.py") == 1


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("tests/test_a.py::Case::test_b[x.y]", ("tests/test_a.py", "Case::test_b[x.y]")),
        ("src/a.test.ts > sums > adds 0.5", ("src/a.test.ts", "sums > adds 0.5")),
        ("Shop.PriceTests.Rounds(value: 0.5)", ("Shop.PriceTests", "Rounds(value: 0.5)")),
        ("tests/test_a.py", ("", "tests/test_a.py")),
        ("rounds 0.5 up", ("", "rounds 0.5 up")),
    ],
)
def test_a_name_is_split_as_its_runner_writes_it(name, parts):
    assert place_and_title(name) == parts


def test_examples_as_lines_of_text():
    assert example_lines(replace(PROOF, examples=(FAILING,))) == [
        "Example for “never below zero” by the tester (Half a coupon): failed before, fails now",
        "Example for “NOT-MY-WORDS” by the agent (Free post): dropped, as it passes on the old code",
    ]
