"""The proof gives the same verdict where its other tree is mounted and where it is a plain copy."""

import os
import shutil
import subprocess
import sys

import pytest

from sisyphus_agents.workspace.sandbox.bubblewrap import can_layer
from support.projects import prove

TESTS = """\
import subprocess, unittest
from fee import fee

class Fee(unittest.TestCase):
    def test_begun(self):
        self.assertEqual(fee(1500), 2)

    def test_needs_git_and_writes_a_cache(self):
        subprocess.check_call("git rev-parse HEAD && mkdir -p node_modules/.tool", shell=True)
"""
BUBBLEWRAPS = {
    "with layers": 'exec {real} "$@"',
    "with no layers": 'case "$*" in *--overlay-src*) exit 1;; esac; exec {real} "$@"',
    "broken": "echo 'bwrap: No permissions to create new namespace' >&2; exit 1",
}


@pytest.fixture(params=BUBBLEWRAPS)
def bubblewrap(request, tmp_path, monkeypatch):
    if not (real := shutil.which("bwrap")):
        pytest.skip("bubblewrap is not installed")
    (program := tmp_path / "bin/bwrap").parent.mkdir()
    program.write_text(f"#!/bin/sh\n{BUBBLEWRAPS[request.param].format(real=real)}\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent), prepend=os.pathsep)
    can_layer.cache_clear()


async def test_an_editable_install_runs_the_old_code_in_the_old_tree(harness, bubblewrap):
    repo = harness.repo
    repo.commit({".gitignore": ".venv\nnode_modules\n", "src/fee.py": "def fee(grams):\n    return grams // 1000\n"})
    repo.commit({"test_fee.py": TESTS})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", repo.path / ".venv"], check=True)
    (next(repo.path.glob(".venv/lib/*/site-packages")) / "fee.pth").write_text(f"{repo.path}/src\n")
    repo.write({"node_modules/dep/index.js": "", "src/fee.py": "def fee(grams):\n    return -(-grams // 1000)\n"})
    proof = await prove(harness, checks=("python -m unittest",))
    assert proof.status == "verified"
    effects = {test.name.rpartition(".")[2]: test.effect for test in proof.tests}
    assert effects == {"test_begun": "fixed", "test_needs_git_and_writes_a_cache": "passing"}


async def test_a_check_that_rewrites_a_file_leaves_the_users_own_alone(harness, bubblewrap):
    harness.repo.commit({"notes.sh": "true\n"})
    harness.repo.write({"notes.sh": "true  # mine\n"})
    await prove(harness, checks=("echo true > notes.sh",))
    assert harness.repo.read("notes.sh") == b"true  # mine\n"
