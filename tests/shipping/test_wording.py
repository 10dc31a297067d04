"""What shipping says, at the terminal and in the pull request."""

import pytest
from msgspec.structs import replace

from sisyphus_agents.engine.shipping.route import branch_name
from sisyphus_agents.proof.render import render
from sisyphus_agents.protocol import commands as cmd
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.examples import Example, Procedure
from sisyphus_agents.protocol.proof import Proof
from sisyphus_agents.protocol.records import Evidence
from sisyphus_agents.protocol.report import Report
from sisyphus_tui.cli.committing import wrapped
from support.model import call

SHOWN = {"command": "grep -q SWEET rows.txt"}


@pytest.mark.parametrize("shown", [{}, SHOWN], ids=["said", "shown"])
async def test_a_defect_that_was_waived_after_a_later_review_is_in_the_pull_request(dock, shown):
    assert await dock.work() == "verified"
    defect = {"problem": "The plum is sour.", "path": "rows.txt", "line": 3, **shown}
    dock.harness.script("reviewer", call("submit_review", verdict="FAIL", findings=[defect]))
    driver = await dock.harness.open(latest=True, permissions="full")
    assert (await driver.turn("/review")).status == "unverified"
    [finding] = driver.evidence.findings
    driver.submit(cmd.Waive(finding.id))
    await driver.next(ev.TurnEnded, status="verified")
    ran = await dock.ship()
    assert ran.code == 0, ran.stdout + ran.stderr
    [request] = dock.forge["requests"]
    assert "The plum is sour. (waived)" in request["body"]


def test_examples_of_the_same_words_stand_under_one_quotation():
    first = Example("e1", "one", "Refuse a slash", "tester", Procedure("true"), before="failed", after="passed")
    defect = replace(first, id="e3", name="It crashes.", quote="", by="reviewer", before="passed")
    proof = Proof("verified", "", examples=(first, defect, replace(first, id="e2", name="two")))
    assert (
        "- “Refuse a slash”\n"
        "  - **failed before, passed after**: one, by the tester\n"
        "  - **failed before, passed after**: two, by the tester\n"
        "- A defect that the reviewer showed: It crashes.\n"
        "  - **failed in review, passes now**\n"
    ) in render(Report("verified", "", Evidence(proof=proof)), "markdown")


@pytest.mark.parametrize(
    ("subject", "name"),
    [
        ("Refuse a slash in the username on the registration form", "refuse-a-slash-in-the-username"),
        ("Let users log in", "let-users-log-in"),
        ("x" * 60, "change"),
        ("?!", "change"),
    ],
)
def test_a_branch_is_named_in_whole_words(subject, name):
    assert branch_name(subject) == name


def test_a_long_line_is_broken_between_paths():
    assert wrapped("- commit: a/long-name.py, b/other-name.py", 30) == "- commit: a/long-name.py,\n  b/other-name.py"
