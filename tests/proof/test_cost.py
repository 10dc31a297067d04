"""Runs that cannot change the verdict are left out."""

import pytest

from support.projects import PYTEST, prove, set_up

CODE = PYTEST.code
GREEN = {CODE: PYTEST.files[CODE].replace(*PYTEST.fix)}
# It fails on its first run only.
ONCE = """
def test_{name}():
    mark = os.environ["TMPDIR"] + "/{name}"
    assert os.path.exists(mark) or open(mark, "w").close()
"""
ALWAYS = "\ndef test_{name}():\n    assert False\n"


@pytest.mark.parametrize(("first", "broken", "flaky"), [(ALWAYS, 7, 0), (ONCE, 5, 2)], ids=["real", "flaky"])
async def test_a_few_failures_are_tried_again_and_the_rest_if_one_is_flaky(harness, monkeypatch, first, broken, flaky):
    set_up(harness, monkeypatch, PYTEST, GREEN)
    tests = [first, *[ALWAYS] * 5, ONCE]
    text = "".join(test.format(name=number) for number, test in enumerate(tests))
    (harness.repo.path / "test_many.py").write_text("import os\n" + text)
    proof = await prove(harness)
    assert (proof.status, len(proof.broken)) == ("failed", broken)
    assert sum(finding.kind == "flaky" for finding in proof.findings) == flaky
