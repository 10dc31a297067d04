"""Measures the time and disk of ten worktrees of a project with a 300 MB environment.

Usage: python bench/worktrees.py [FOLDER]. FOLDER chooses the file system; only a quiet one gives a true `df`.
"""

import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from sisyphus_agents.changes.branches import Branch
from sisyphus_agents.config.places import Places

WORKTREES = 10
# Like a scientific Python environment: how many files there are of each kind, and the size of one.
ENVIRONMENT = {
    "package{0}/_native{1}.so": (12, 10_000_000),
    "package{0}/module{1}.py": (5_000, 20_000),
    "package{0}/__pycache__/module{1}.cpython-311.pyc": (5_000, 16_000),
}


def build(root: Path) -> None:
    content = random.Random(0).randbytes(10_000_000)
    for pattern, (count, size) in ENVIRONMENT.items():
        for number in range(count):
            path = root / ".venv/lib/python3.11/site-packages" / pattern.format(number // 25, number)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content[:size])
    (root / ".venv/pyvenv.cfg").touch()
    (root / ".gitignore").write_text(".venv\n")
    settings = ("-c", "user.name=Bench", "-c", "user.email=bench@example.com")
    for step in (("init",), ("add", "."), ("commit", "-m", "Start")):
        subprocess.run(["git", *settings, *step], cwd=root, check=True, capture_output=True)


def used_by_du(folder: Path) -> int:
    """Count a hard link once, and a reflink in full."""
    return int(subprocess.check_output(["du", "-sk", folder]).split()[0]) * 1024


def used_by_df(folder: Path) -> int:
    os.sync()
    return shutil.disk_usage(folder).used


def main() -> None:
    with tempfile.TemporaryDirectory(dir=sys.argv[1] if len(sys.argv) > 1 else None) as name:
        folder = Path(name)
        build(folder / "project")
        places = Places.find(folder / "project", folder / "home")
        du_before = used_by_du(folder)
        df_before = used_by_df(folder)
        began = time.perf_counter()
        for number in range(WORKTREES):
            Branch(places, f"task-{number}").enter(f"session-{number}")
        seconds = time.perf_counter() - began
        du = (used_by_du(folder) - du_before) / 1e6
        df = (used_by_df(folder) - df_before) / 1e6
        print(f"{WORKTREES} worktrees: {seconds:.1f} s, {du:,.0f} MB by du, {df:,.0f} MB by df")


if __name__ == "__main__":
    main()
