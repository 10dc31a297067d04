"""A report's formats keep names and output as text."""

import json
import random
import re
from html import unescape

import pytest
from markdown_it import MarkdownIt

from sisyphus_agents.proof.render import github, markdown, render
from sisyphus_agents.proof.render.markdown_text import code, prose
from sisyphus_agents.protocol.examples import Example, Procedure
from sisyphus_agents.protocol.proof import Finding, Proof, ProvedTest
from sisyphus_agents.protocol.records import Check, Evidence
from sisyphus_agents.protocol.report import Report

PIECES = [
    *"`*_~|\\[]()<>!&#@:.,\"' \n$",
    "```",
    "<img src=x>",
    "@team",
    "#12",
    "http://x.example",
    "www.x.example",
    "a",
]
PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def report_of(**fields):
    proof = Proof("failed", "a test is bent", **fields)
    evidence = Evidence((Check("tests", "pytest -q", "passed", "3 passed"),), proof=proof)
    return Report("failed", proof.reason, evidence, "a" * 40, True, "b" * 40, "sisyphus check --base bbbbbbb")


@pytest.mark.parametrize("write", [code, prose])
def test_any_text_stays_text_and_mentions_nobody(write):
    chance = random.Random(1)
    for _ in range(1_500):
        text = "".join(chance.choices(PIECES, k=chance.randrange(1, 12)))
        html = PARSER.render(f"Said: {write(text)}")
        assert set(re.findall(r"</?(\w+)", html)) <= {"p", "code"}, text
        assert not re.search(r"[@#$]|//|www\.", re.sub(r"<code>.*?</code>", "", html)), text
        shown = unescape(re.sub(r"<.*?>", "", html)).removeprefix("Said:")
        assert re.sub(r"[`\s]", "", shown) == re.sub(r"[`\s]", "", text)


def test_the_markdown_gives_all_that_a_reviewer_needs():
    example = Example(
        "1", "a begun kilo", "fee(1200) is 200", "tester", Procedure("true"), before="failed", after="passed"
    )
    findings = (
        Finding("1", "bent", "test_fee.py", 3, "test_whole checks less"),
        Finding("2", "unexercised", "fee.py", 9, "no test runs spare", waived=True),
    )
    report = report_of(fixed=("test_begun",), findings=findings, examples=(example,), not_measured=("site.css",))
    assert [line for line in render(report, "markdown").split("\n") if line] == [
        "## Proof: failed",
        "a test is bent",
        "**Open**",
        "- **bent** at `test_fee.py:3`: `test_whole` checks less",
        "**Examples**",
        "- “`fee(1200)` is 200”",
        "  - **failed before, passed after**: a begun kilo, by the tester",
        "**Fails without the change, and passes with it**",
        "- `test_begun`",
        "**Waived or excused**",
        "- **unexercised** at `fee.py:9`: no test runs spare (waived)",
        "**Not measured**",
        "- `site.css`: no check reads it",
        "**Checks**",
        "- `pytest -q`: passed (3 passed)",
        "Written by sisyphus, from its runs on commit `aaaaaaaaaaaa`, against `bbbbbbbbbbbb`. To repeat the checks:",
        "```sh",
        "sisyphus check --base bbbbbbb",
        "```",
    ]


@pytest.mark.parametrize("room", [markdown.MOST_BYTES, 8_000, 600])
def test_a_report_too_long_for_the_forge_lists_less_and_keeps_its_verdict(room):
    names = tuple(f"{number}{'é@ ' * 500}" for number in range(300))
    findings = tuple(Finding(name, "bent", name, 1, name) for name in names)
    text = markdown.render(report_of(fixed=names, findings=findings, not_measured=names), room)
    assert len(text.encode()) <= room and "## Proof: failed" in text and "sisyphus check" in text
    assert re.search(r"2\d\d more|\* 300", text)


def test_no_name_or_output_can_start_a_workflow_command():
    findings = (
        Finding("1", "bent", "a,b::c.py", 3, "100% less\n::add-mask::x"),
        Finding("2", "hollow", "", 0, "asserts nothing"),
    )
    report = report_of(findings=findings, tests=(ProvedTest("t,1", "tests", "broken", "```\n::stop-commands::x"),))
    assert render(report, "github").split("\n") == [
        "::error file=a%2Cb%3A%3Ac.py,line=3,title=bent::bent: a,b::c.py:3: 100%25 less%0A::add-mask::x [1]",
        "::warning title=hollow::hollow: asserts nothing [2]",
        "::error title=t%2C1::```%0A::stop-commands::x",
        "::error title=sisyphus::failed: a test is bent",
    ]
    assert github.as_plain_log("at ##[error]x\n ::error::y") == "at ## [error]x\n|  ::error::y"
    assert "::stop-commands::x\n</code></pre>" in PARSER.render(render(report, "markdown"))
    assert json.loads(render(report, "json"))["commit"] == "a" * 40


async def test_check_adds_its_markdown_to_the_step_summary_with_secrets_masked(dock, monkeypatch):
    secret = "q7Zr-81kd-Lw02-vvP9"
    dock.harness.config = f'[checks]\nleak = "echo {secret}; grep -q row.2$ rows.txt"'
    dock.repo.commit({".gitignore": ".env\n"})
    dock.repo.write({".env": f"API_TOKEN={secret}\n", "rows.txt": "none\n"})
    summary = dock.harness.root / "summary.md"
    summary.write_text("An earlier step.")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    ran = await dock.run("check", "--format", "github")
    assert ran.code == 3 and "::error title=leak::[secret hidden: API_TOKEN]" in ran.stdout
    assert summary.read_text().startswith("An earlier step.\n## Proof: failed")
    assert secret not in ran.stdout + ran.stderr + summary.read_text()
