"""What the proof costs beside the suite itself. Usage: python bench/proof.py [PROJECT CODE_FILE TEST_FILE]

With no arguments: a generated suite of 10,000 tests. Else a pytest project with a .venv and a clean working tree,
where the last `return` of the code file gets a harmless change. The files are put back afterwards.
"""

import asyncio
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from sisyphus_agents.config.options import Options
from sisyphus_agents.engine.check import check

ROUNDS = 3


def generate(root):
    root.mkdir()
    (root / "pytest.ini").write_text("[pytest]\n")
    (root / ".gitignore").write_text("__pycache__\n")
    (root / "double.py").write_text("def double(x):\n    return 2 * x\n")
    (root / "test_double.py").write_text("import double\n\n\ndef test_it():\n    assert double.double(1) == 2\n")
    for n in range(100):
        table = f"@pytest.mark.parametrize('x', range(100))\ndef test_{n}(x):\n    assert x >= 0\n"
        (root / f"test_{n}.py").write_text(f"import pytest\n\n\n{table}")
    identity = "-c user.name=Bench -c user.email=bench@example.com"
    subprocess.run(f"git init -q && git add -A && git {identity} commit -qm Start", shell=True, cwd=root, check=True)
    return root, root / "double.py", root / "test_double.py"


def measure(label, root, home):
    suite, proof = [], []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        evidence = asyncio.run(check(Options(cwd=root, home=home, unattended=True), None, False, lambda event: None))
        proof.append(time.perf_counter() - start)
        start = time.perf_counter()
        for one in evidence.checks:
            subprocess.run(one.command, shell=True, cwd=root, capture_output=True, check=True)
        suite.append(time.perf_counter() - start)
    alone, proved = statistics.median(suite), statistics.median(proof)
    print(f"{label}: the checks alone {alone:.1f} s, the proof {proved:.1f} s ({evidence.proof.sentence})")


def main(project="", code="", tests=""):
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(PYTHONDONTWRITEBYTECODE="1")
        root = Path(project).resolve()
        root, code, tests = (root, root / code, root / tests) if project else generate(Path(folder, "project"))
        before = {path: path.read_text() for path in (code, tests)}
        try:
            head, _, tail = before[code].rpartition("return ")
            code.write_text(f"{head}return None if False else {tail}")
            measure("No test touched", root, Path(folder, "home"))
            head, _, tail = before[tests].rpartition("assert ")
            tests.write_text(f"{head}assert 1 and {tail}")
            measure("A test changed", root, Path(folder, "home"))
        finally:
            for path, text in before.items():
                path.write_text(text)


if __name__ == "__main__":
    main(*sys.argv[1:])
