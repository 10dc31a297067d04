"""What the proof costs, beside the same checks run by hand one after another.

    python bench/proof.py                          # a generated suite of 10,000 tests
    python bench/proof.py PROJECT --harmless FILE OLD NEW --breaking FILE OLD NEW --test FILE OLD NEW

Each edit replaces the first OLD in FILE by NEW: one that changes no result, one that breaks a test, and one that
changes a test and leaves it green. Any may be left out. The project needs a clean working tree and its tools
installed, and its files are put back afterwards. `--no-hand` leaves out the runs by hand, for a suite that takes hours.

Each edit is timed twice: with nothing remembered of the old code, and after a proof of the old code, as when one
change follows another. The tools' own caches are warm for both, as they are by hand.
"""

import argparse
import ctypes
import json
import os
import shutil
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
from sisyphus_agents.config.places import Places
from sisyphus_agents.workspace.environment import project_path

SISYPHUS = str(Path(sys.executable).with_name("sisyphus"))
COMMIT = "git init -q && git add -A && git -c user.name=Bench -c user.email=bench@example.com commit -qm Start"
PR_SET_CHILD_SUBREAPER = 36


class Cost(NamedTuple):
    wall: float
    cpu: float


class Proved(NamedTuple):
    cost: Cost
    result: dict
    runs: list[str]  # those that it told of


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
    cost, done = timed([SISYPHUS, "check", "--json"], root)
    if not done.stdout:
        sys.exit(done.stderr)
    runs = [line.removeprefix("running ") for line in done.stderr.splitlines() if line.startswith("running ")]
    return Proved(cost, json.loads(done.stdout.splitlines()[-1]), [run for run in runs if ":" not in run])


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


def remember_only(root, outcomes):
    """Leaves the program no memory of earlier runs but a copy of this folder, if there is one."""
    shutil.rmtree(memory_of(root), ignore_errors=True)
    if outcomes:
        shutil.copytree(outcomes, memory_of(root))


def memory_of(root):
    return Places.find(root).project_data / "outcomes"


def measure(label, root, edits, factor, args, old_outcomes):
    first_sight, following, hands = [], [], []
    with ExitStack() as stack:
        for edit in edits:
            stack.enter_context(edited(root, *edit))
        result = prove(root).result
        if not args.no_hand:
            by_hand(root, result["checks"])  # this warms the tools' caches
        for _ in range(args.rounds):  # in turns, so that a busy machine slows all three alike
            remember_only(root, None)
            first_sight.append(prove(root))
            if not args.no_hand:
                remember_only(root, old_outcomes)
                following.append(prove(root))
                hands.append(by_hand(root, result["checks"]))
    print(f"\n{label}\n  {result['status']}: {result['reason']}")
    each = [median(costs) for costs in zip(*hands, strict=True)]
    if each:
        print(
            f"  by hand: {sum(cost.cpu for cost in each):.1f} s of CPU; the slowest check takes {max(each).wall:.1f} s"
        )
    report("with nothing remembered", first_sight, each, factor)
    if following:
        report("after a proof of the old code", following, each, factor)


def report(label, proofs, hands, factor):
    cost = median(proof.cost for proof in proofs)
    print(f"  {label}, it runs: {'; '.join(proofs[-1].runs)}")
    if not hands:
        print(f"    {cost.cpu:.1f} s of CPU, {cost.wall:.1f} s")
        return
    slowest = max(hands).wall
    print(f"    CPU: {against(cost.cpu, factor * sum(hand.cpu for hand in hands) + 1)}")
    if factor < 2:
        print(f"    wall time, with cores for all checks: {against(cost.wall, factor * slowest + 1)}")
    if proofs[-1].result["proof"]["broken"] and slowest > 60:
        print(f"    until the broken test goes back: {against(cost.wall, slowest / 10)}")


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
        costs.append(prove(root).cost.cpu)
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
        old_outcomes = None
        if not args.no_hand:  # with no change, the whole suite runs
            prove(root)
            old_outcomes = shutil.copytree(memory_of(root), folder / "outcomes")
        if args.harmless:
            measure("A green change", root, [args.harmless], 1.3, args, old_outcomes)
        if args.breaking:
            measure("A red change", root, [args.breaking], 2, args, old_outcomes)
        if args.test:
            measure("A change to a test too", root, filter(None, [args.harmless, args.test]), 2, args, old_outcomes)
        if not args.project:
            measure_hang(folder)
            measure_growth(folder)


if __name__ == "__main__":
    main()
