"""A suite that does not fit its limit gives a verdict in time, even where its size misleads."""

from sisyphus_agents.proof import first_runs
from support.projects import PYTEST, edit, prove, set_up

LATER = "import fee\n\n\ndef test_later():\n    assert fee.fee(1000) == 1\n"


async def test_related_files_that_come_late_are_not_begun(harness, monkeypatch):
    files = {
        PYTEST.code: PYTEST.files[PYTEST.code].replace(*PYTEST.fix),
        "test_later.py": LATER,
        "test_huge.py": "# padding\n" * 400_000,
    }
    set_up(harness, monkeypatch, PYTEST, files)
    monkeypatch.setattr(first_runs, "CUTOFF_SECONDS", 0)
    edit(harness, PYTEST.code, "grams + 999", "999 + grams")
    proof = await prove(harness)
    assert (proof.status, proof.related_only) == ("passing", True)
    assert {test.name.partition("::")[0] for test in proof.tests} == {PYTEST.tests}
