"""What `sisyphus check` prints of a proof, and to whom."""

import json
import os
import sys

import pytest
from msgspec.structs import replace

from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.proof import BlindSpot, Finding, Proof, Remark
from sisyphus_agents.protocol.records import Check, Evidence
from sisyphus_agents.protocol.report import Report
from sisyphus_tui.cli import main
from sisyphus_tui.cli.headless import exit_code
from sisyphus_tui.headless.progress import Progress

TESTS = Check("tests", "pytest -q", "passed", "3 passed", 0, "... 3 passed", by_test=True)
MISSING = Finding("0a1b2c", "missing", "tests/test_fee.py", 7, "test_empty is gone")
BROKEN = Finding("3d4e5f", "broken", "tests/test_fee.py", 2, "test_whole fails")
FAILED = Proof("failed", "test_empty is gone", findings=(MISSING,))


@pytest.fixture
def printed(monkeypatch, capsys):
    """Runs the command on a given proof, with no variables but the given ones."""

    def run(proof, *args, env=(), terminals=()):
        async def check(*_, **__):
            return Report(proof.status, proof.reason, Evidence((TESTS, Check("lint", "true", "passed")), proof=proof))

        with monkeypatch.context() as patch:
            patch.setattr("sisyphus_tui.cli.check.check", check)
            patch.setattr(os, "environ", dict.fromkeys(env, "1"))
            for name in terminals:
                patch.setattr(getattr(sys, name), "isatty", lambda: True)
            code = main(["check", *args])
        return code, *capsys.readouterr()

    return run


def test_passing_exits_0_and_names_what_it_does_not_speak_for(printed):
    proof = Proof(
        "passing",
        "3 tests pass",
        not_measured=("site.css",),
        blind_spots=(BlindSpot("tool", "ruff", "it is not installed"),),
        remarks=(Remark("fee.py", 3, "suppresses E501"),),
    )
    code, out, _ = printed(proof)
    assert code == exit_code("passing", require_verified=True) == 0
    assert out.splitlines()[-4:] == [
        "- Not measured: site.css",
        "- Not measured: ruff: it is not installed",
        "- Noted: fee.py:3: suppresses E501",
        "passing: 3 tests pass",
    ]


def test_a_flood_of_unmeasured_files_is_counted(printed):
    paths = tuple(f"{number}.css" for number in range(2_000))
    assert "14.css and 1,985 more\n" in printed(Proof("passing", "", not_measured=paths))[1]


@pytest.mark.parametrize(
    ("env", "terminals", "is_told"),
    [
        ((), ("stdout", "stderr"), True),
        ((), ("stderr",), True),  # piped into a pager
        (("GITHUB_ACTIONS",), (), True),
        ((), (), False),  # a hook of any agent
        (("CI",), (), False),
        (("CLAUDECODE",), ("stdout", "stderr"), False),
        (("GITHUB_ACTIONS", "CLAUDE_PROJECT_DIR"), (), False),
    ],
)
def test_only_a_person_is_told_how_to_waive(printed, env, terminals, is_told):
    code, out, err = printed(FAILED, env=env, terminals=terminals)
    assert code == 3 and "- missing: tests/test_fee.py:7: test_empty is gone [0a1b2c]" in out
    assert ("waive" in (out + err).lower()) == ("--waive 0a1b2c" in out) == ("Waive: 0a1b2c" in out) == is_told


def test_a_waiver_that_does_nothing_is_named_and_one_that_holds_is_still_shown(printed):
    proof = replace(FAILED, findings=(replace(MISSING, waived=True), BROKEN))
    _, out, err = printed(proof, "--waive=0a1b2c", "--waive=3d4e5f", "--waive=typo", terminals=("stdout",))
    assert "test_empty is gone (waived) [0a1b2c]" in out and "--waive" not in out
    assert err.splitlines() == [
        "warning: --waive 3d4e5f: a broken test cannot be waived.",
        "warning: --waive typo: no finding has this id.",
    ]


def test_json_has_the_output_of_each_check(printed):
    result = json.loads(printed(FAILED, "--json")[1])
    assert [(check["name"], check["output"]) for check in result["checks"]] == [("tests", "... 3 passed"), ("lint", "")]
    assert result["proof"]["not_measured"] == [] and result["proof"]["findings"][0]["fails"] is True


def test_long_checks_side_by_side_get_a_line_now_and_then():
    progress = Progress()
    lines = []
    for seconds in range(600):
        lines += progress.lines(ev.CheckProgress("tests", seconds, "", "test_\x1b[2Jfee"))
        lines += progress.lines(ev.CheckProgress("types", seconds, ""))
    assert lines[:2] == ["running tests", "running types"] and lines[3] == "running types: 10 s"
    assert lines[2].startswith("running tests: 10 s, at test_") and "\x1b" not in lines[2]
    assert 20 < len(lines) < 40
    assert progress.lines(ev.CheckProgress("tests", 0, "")) == ["running tests"]
