"""The status and the sentence that each kind of evidence earns."""

import pytest

from sisyphus_agents.proof.verdict import Facts, Verdict, decide
from sisyphus_agents.protocol.proof import BlindSpot, Finding, Proof
from sisyphus_agents.protocol.records import Check, Evidence

TESTS = Check("tests", "pytest", "passed", by_test=True)
RED = Check("tests", "pytest", "failed", by_test=True, already_failing=True)
LINT = Check("lint", "ruff", "passed")
HUNG = Check("tests", "pytest", "failed", "timed out after 5 s", obstacle="timeout")
BLOCKED = Check("lint", "ruff", "blocked", "stopped by the sandbox")
OLD_LINT = Check("lint", "ruff", "failed", already_failing=True, waived=True)
NOTICED = "1 test fails without this change and passes with it"
UNNOTICED = "3 tests pass, and none notices this change"


def bent(**fields):
    return (Finding("id", "bent", "t.py", 4, "it gave way", **fields),)


@pytest.mark.parametrize(
    ("checks", "proof", "sentence"),
    [
        ([TESTS], {"fixed": ("a",)}, f"verified: {NOTICED}; 2 others pass"),
        ([TESTS], {}, f"passing: {UNNOTICED}"),
        ([TESTS], {"is_partly_compared": True}, "passing: 3 tests pass, and none is known to notice this change"),
        (
            [TESTS, LINT],
            {"fixed_checks": ("lint",)},
            "verified: lint fails without this change and passes with it; 3 tests pass",
        ),
        ([], {"is_prose": True}, "passing: only prose changed"),
        ([], {}, "unverified: no check covers this change"),
        ([TESTS], {"not_measured": ("a.css",)}, f"passing: {UNNOTICED}; not measured: a.css"),
        ([TESTS], {"blind_spots": (BlindSpot("tool", "ruff", ""),)}, f"passing: {UNNOTICED}; not measured: ruff"),
        ([TESTS, OLD_LINT], {}, f"passing: {UNNOTICED}; lint fails as before, and is not counted"),
        ([TESTS], {"findings": bent()}, "failed: t.py:4: it gave way"),
        ([TESTS], {"findings": bent(fails=False)}, "unverified: t.py:4: it gave way"),
        ([TESTS], {"findings": bent(waived=True)}, f"passing: {UNNOTICED}; 1 finding waived"),
        ([TESTS], {"gap": "it could not be tried"}, "unverified: it could not be tried"),
        ([TESTS, BLOCKED], {"fixed": ("a",)}, "unverified: lint: stopped by the sandbox"),
        ([HUNG], {}, "failed: tests failed (timed out after 5 s)"),
        ([RED], {"still_failing": ("b",)}, "failed: none fixed, none broken, 1 fails as before"),
        ([RED], {"still_failing": ("b",), "fixed": ("a",)}, "improved: 1 fixed, none broken, 1 fails as before"),
        (
            [TESTS],
            {"related_only": True},
            "passing: only the tests that reach this change ran, since the whole suite would not fit its time; "
            + UNNOTICED,
        ),
    ],
)
def test_verdict(checks, proof, sentence):
    verdict = decide(Facts(Evidence(tuple(checks), proof=Proof("unverified", "", passed=3, **proof))))
    assert f"{verdict.status}: {verdict.reason}" == sentence


@pytest.mark.parametrize(
    ("facts", "status"),
    [
        (Facts(), "answered"),
        (Facts(unfinished="the checks were cancelled"), "unverified"),
        (Facts(out_of_rounds=True), "limit"),
        (Facts(Evidence((TESTS,)), stop=Verdict("interrupted")), "interrupted"),
    ],
)
def test_what_outranks_the_evidence(facts, status):
    assert decide(facts).status == status
