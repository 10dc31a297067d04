"""Without bubblewrap, a copy lacks an ignored folder that is too large."""

from sisyphus_agents.git.checkout import ignored
from sisyphus_agents.workspace.sandbox.launch import Sandbox
from support.harness import write
from support.model import call
from support.projects import PYTEST, set_up

TESTS = "from fee import fee\n\n\ndef test_rows():\n    assert fee(int(open('rows/first').read())) == 2\n"


async def test_a_test_that_needs_a_folder_that_was_left_out_proves_nothing(harness, monkeypatch):
    async def no_sandbox(self):
        return ""

    monkeypatch.setattr(Sandbox, "_probe", no_sandbox)
    monkeypatch.setattr(ignored, "LARGE", ignored.Size(1, 1))
    set_up(harness, monkeypatch, PYTEST, {PYTEST.tests: TESTS, ".gitignore": "rows\n__pycache__\n.pytest_cache\n"})
    harness.repo.write({"rows/first": "2000"})
    refactored = PYTEST.files[PYTEST.code].replace("// 1000", "// 100 // 10")
    harness.script("main", call("read", path=PYTEST.code), write(PYTEST.code, refactored), "Done.")
    driver = await harness.open(preset="standard", permissions="full")
    await driver.turn("Tidy it.")
    proof = driver.evidence.proof
    assert (proof.status, proof.fixed) == ("passing", ())
    assert any("rows" in sentence for sentence in proof.not_run)
