"""What the proof costs, beside the same checks run by hand one after another.

    python bench/proof.py                          # a generated suite of 10,000 tests
    python bench/proof.py PROJECT --harmless FILE OLD NEW --breaking FILE OLD NEW --test FILE OLD NEW

Each edit replaces the first OLD in FILE by NEW: one that changes no result, one that breaks a test, and one that
changes a test and leaves it green. Any may be left out. The project needs a clean working tree and its tools
installed, and its files are put back afterwards. `--no-hand` leaves out the runs by hand, for a suite that takes hours.
"""

import argparse
import ctypes
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from sisyphus_agents.checks.spec import known_checks
from sisyphus_agents.config.layers import load
from sisyphus_agents.config.options import Options
from sisyphus_agents.workspace.environment import project_path

SISYPHUS = str(Path(sys.executable).with_name("sisyphus"))
COMMIT = "git init -q && git add -A && git -c user.name=Bench -c user.email=bench@example.com commit -qm Start"
PR_SET_CHILD_SUBREAPER = 36


class Cost(NamedTuple):
    wall: float
    cpu: float


def adopt_orphans():
    """Bubblewrap does not wait for its sandbox, whose time would then be counted for nobody."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def cpu_seconds():
    """Returns the time of all the processes that were started from here, once they have ended."""
    with suppress(ChildProcessError):
        while True:
            os.wait()
    return sum(os.times()[2:4])


def timed(command, cwd, **options):
    began, cpu = time.perf_counter(), cpu_seconds()
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, stdin=subprocess.DEVNULL, **options)
    return Cost(time.perf_counter() - began, cpu_seconds() - cpu), done


def median(costs):
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def prove(root):
    """Returns the cost of `sisyphus check`, its result, and the further runs that it told of."""
    cost, done = timed([SISYPHUS, "check", "--json"], root)
    if not done.stdout:
        sys.exit(done.stderr)
    runs = [line.removeprefix("running ") for line in done.stderr.splitlines() if line.startswith("running ")]
    return cost, json.loads(done.stdout.splitlines()[-1]), [run for run in runs if ":" not in run]


def by_hand(root, checks):
    """Returns the cost of each check."""
    config = load(Options(cwd=root))
    folders = {check.name: check.folder for check in known_checks(config, root, parts_too=True)}
    costs = []
    for check in checks:
        cwd = root / folders.get(check["name"], ".")
        costs.append(timed(check["command"], cwd, shell=True, env=os.environ | {"PATH": project_path(root, cwd)})[0])
    return costs


@contextmanager
def edited(root, file, old, new):
    path = root / file
    before = path.read_bytes()
    if old.encode() not in before:
        sys.exit(f"{file} does not hold {old!r}.")
    path.write_bytes(before.replace(old.encode(), new.encode(), 1))
    try:
        yield
    finally:
        path.write_bytes(before)


def measure(label, root, edits, factor, args):
    with ExitStack() as stack:
        for edit in edits:
            stack.enter_context(edited(root, *edit))
        proofs = [prove(root) for _ in range(args.rounds)]
        _, result, runs = proofs[-1]
        hands = [by_hand(root, result["checks"]) for _ in range(0 if args.no_hand else args.rounds)]
    proof = median(cost for cost, _, _ in proofs)
    print(f"\n{label}\n  {result['status']}: {result['reason']}\n  runs: {'; '.join(runs)}")
    print(f"  the proof: {proof.cpu:.1f} s of CPU, {proof.wall:.1f} s (the first time, {proofs[0][0].wall:.1f} s)")
    if not (hands and hands[0]):
        return
    each = [median(costs) for costs in zip(*hands, strict=True)]
    cpu, wall, slowest = sum(cost.cpu for cost in each), sum(cost.wall for cost in each), max(each).wall
    print(f"  by hand: {cpu:.1f} s of CPU, {wall:.1f} s, of which the slowest check {slowest:.1f} s")
    print(f"  CPU: {against(proof.cpu, factor * cpu + 1)}")
    if factor < 2:
        print(f"  wall time, with cores for all checks: {against(proof.wall, factor * slowest + 1)}")
    if result["proof"]["broken"] and slowest > 60:
        print(f"  until the broken test goes back: {against(proof.wall, slowest / 10)}")


def against(seconds, most):
    return f"{seconds:.1f} s of at most {most:.1f} s{'' if seconds <= most else ', OVER'}"


def measure_hang(folder):
    root = small_project(folder / "hang")
    (root / "double.py").write_text("def double(x):\n    while x < 0:\n        pass\n    return 2 * x\n")
    subprocess.run(COMMIT, shell=True, cwd=root, check=True)
    (root / "double.py").write_text("def double(x):\n    x = int(x)\n    return 2 * x\n")
    (root / "test_new.py").write_text("import double\n\n\ndef test_it():\n    assert double.double(-1) == -2\n")
    cost, result, _ = prove(root)
    print(f"\nA new test that hangs on the old code\n  {result['status']} in {cost.wall:.1f} s")


def measure_growth(folder):
    root = small_project(folder / "growth")
    subprocess.run(COMMIT, shell=True, cwd=root, check=True)
    costs = []
    for folders in (300, 3000):
        for number in range(folders):
            (root / f"site/{number}").mkdir(parents=True, exist_ok=True)
            for page in range(5):
                (root / f"site/{number}/page-{page}.html").write_text(f"{number} {page}")
        costs.append(prove(root)[0].cpu)
    print(f"\n1,500 and 15,000 new files\n  {costs[0]:.1f} s of CPU, and {against(costs[1], 12 * costs[0])}")


def small_project(root):
    root.mkdir()
    (root / "pytest.ini").write_text("[pytest]\n")
    (root / ".gitignore").write_text("__pycache__\n.pytest_cache\n")
    (root / "double.py").write_text("def double(x):\n    return 2 * x\n")
    (root / "test_double.py").write_text("import double\n\n\ndef test_it():\n    assert double.double(1) == 2\n")
    return root


def generate(folder, args):
    root = small_project(folder / "project")
    for number in range(100):
        table = f"@pytest.mark.parametrize('x', range(100))\ndef test_{number}(x):\n    assert x >= 0\n"
        (root / f"test_{number}.py").write_text(f"import pytest\n\n\n{table}")
    subprocess.run(COMMIT, shell=True, cwd=root, check=True)
    args.harmless = ("double.py", "2 * x", "x + x")
    args.breaking = ("double.py", "2 * x", "3 * x")
    args.test = ("test_double.py", "(1) == 2", "(2) == 4")
    return root


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("project", nargs="?", type=Path)
    for name in ("--harmless", "--breaking", "--test"):
        parser.add_argument(name, nargs=3, metavar=("FILE", "OLD", "NEW"))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--no-hand", action="store_true")
    args = parser.parse_args()
    adopt_orphans()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["SISYPHUS_HOME"] = str(folder / "home")
        root = args.project.resolve() if args.project else generate(folder, args)
        if args.harmless:
            measure("A green change", root, [args.harmless], 1.3, args)
        if args.breaking:
            measure("A red change", root, [args.breaking], 2, args)
        if args.test:
            measure("A change to a test too", root, filter(None, [args.harmless, args.test]), 2, args)
        if not args.project:
            measure_hang(folder)
            measure_growth(folder)


if __name__ == "__main__":
    main()
