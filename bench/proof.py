"""What the proof costs, beside the same checks run by hand one after another.

    python bench/proof.py                               # a generated suite of 10,000 tests
    python bench/proof.py PROJECT --harmless FILE OLD NEW --breaking FILE OLD NEW --growth
    python bench/proof.py PROJECT --commits 5 --seed 1  # real commits, drawn from its latest

An edit replaces the first OLD in FILE by NEW. Any may be left out. The project needs a clean working tree and its tools
installed. Its files and its HEAD are put back afterwards.

A change is timed cold, with nothing remembered of the old code, and warm, after a proof of the old code as when one
change follows another. The tools' own caches are warm for both, as they are by hand.
"""

import argparse
import ctypes
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from sisyphus_agents.checks.related import test_files
from sisyphus_agents.checks.runners import language_of
from sisyphus_agents.checks.spec import known_checks
from sisyphus_agents.config.layers import load
from sisyphus_agents.config.options import Options
from sisyphus_agents.config.places import Places
from sisyphus_agents.proof.scenario import OnlyNewCode
from sisyphus_agents.workspace.environment import project_path

SISYPHUS = str(Path(sys.executable).with_name("sisyphus"))
PR_SET_CHILD_SUBREAPER = 36
GREEN_FACTOR = 1.3
OTHER_FACTOR = 2
LATEST_COMMITS = 20  # older ones may need other packages than those that are installed
WAIT_SECONDS = 60
EDITS = {
    "harmless": "changes no result",
    "breaking": "breaks a test",
    "test": "changes a test and leaves it green; it is made together with --harmless",
    "slowing": f"makes a test wait for {WAIT_SECONDS} s; it is committed, and --breaking is made on top",
    "hanging": "makes the code hang; it is committed, and the change undoes it",
}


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
    """Return the time of all the processes that were started from here, once they have ended."""
    with suppress(ChildProcessError):
        while True:
            os.wait()
    return sum(os.times()[2:4])


def timed(command, cwd, **options):
    cpu = cpu_seconds()
    began = time.perf_counter()
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, stdin=subprocess.DEVNULL, **options)
    return Cost(time.perf_counter() - began, cpu_seconds() - cpu), done


def median(costs):
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def against(seconds, most):
    return f"{seconds:.1f} s of at most {most:.1f} s{'' if seconds <= most else ', OVER'}"


class Project:
    def __init__(self, root):
        self.root = root
        self._memory = Places.find(root).project_data / "outcomes"

    def git(self, *arguments):
        identity = ["-c", "user.name=Bench", "-c", "user.email=bench@example.com", "-c", "core.hooksPath=/dev/null"]
        return subprocess.check_output(["git", *identity, *arguments], cwd=self.root, text=True).strip()

    def prove(self):
        cost, done = timed([SISYPHUS, "check", "--json"], self.root)
        if not done.stdout:
            sys.exit(done.stderr)
        runs = [line.removeprefix("running ") for line in done.stderr.splitlines() if line.startswith("running ")]
        return Proved(cost, json.loads(done.stdout.splitlines()[-1]), [run for run in runs if ":" not in run])

    def prove_remembering(self, outcomes=None):
        """Prove the change with no memory of earlier runs, or only with what `outcomes` gave."""
        shutil.rmtree(self._memory, ignore_errors=True)
        self._memory.mkdir(parents=True)
        for name, content in (outcomes or {}).items():
            (self._memory / name).write_bytes(content)
        return self.prove()

    def outcomes(self):
        """Prove the project as it is committed, which runs all its checks, and return what is remembered of that."""
        self.prove_remembering()
        return {file.name: file.read_bytes() for file in self._memory.iterdir()}

    def by_hand(self, checks):
        """Return the cost of each check."""
        config = load(Options(cwd=self.root))
        folders = {check.name: check.folder for check in known_checks(config, self.root, parts_too=True)}
        costs = []
        for check in checks:
            cwd = self.root / folders.get(check["name"], ".")
            env = os.environ | {"PATH": project_path(self.root, cwd)}
            costs.append(timed(check["command"], cwd, shell=True, env=env)[0])
        return costs

    @contextmanager
    def edited(self, *edits):
        with ExitStack() as undoing:
            for file, old, new in edits:
                path = self.root / file
                before = path.read_bytes()
                if old.encode() not in before:
                    sys.exit(f"{file} does not hold {old!r}.")
                undoing.callback(path.write_bytes, before)
                path.write_bytes(before.replace(old.encode(), new.encode(), 1))
            yield

    @contextmanager
    def at(self, commit):
        start = self.git("branch", "--show-current") or self.git("rev-parse", "HEAD")
        self.git("checkout", "-q", "--detach", commit)
        try:
            yield
        finally:
            self.git("checkout", "-qf", start)

    @contextmanager
    def having_committed(self, edit):
        with self.at("HEAD"), self.edited(edit):
            self.git("commit", "-qam", "Prepare a measurement")
            yield


def measure_change(label, project, args, old_outcomes, changes_tests):
    """Time the proof of the working tree, in turns with the runs by hand, so that a busy machine slows all alike."""
    result = project.prove().result
    project.by_hand(result["checks"])  # this warms the tools' caches
    cold = []
    warm = []
    hands = []
    for _ in range(args.rounds):
        cold.append(project.prove_remembering())
        warm.append(project.prove_remembering(old_outcomes))
        hands.append(project.by_hand(result["checks"]))
    each = [median(costs) for costs in zip(*hands, strict=True)]
    cpu = sum(cost.cpu for cost in each)
    slowest = max((cost.wall for cost in each), default=0)
    # A change to the settings of the tests changes them too.
    changes_tests |= any(run.endswith(OnlyNewCode.stage) for run in cold[-1].runs)
    factor = OTHER_FACTOR if changes_tests or result["status"] == "failed" else GREEN_FACTOR
    print(f"\n{label}\n  {result['status']}: {result['reason']}")
    print(
        f"  by hand: CPU {cpu:.1f} s; the slowest check takes {slowest:.1f} s; the aim is {factor} times that, plus 1 s"
    )
    for name, proofs in (("cold", cold), ("warm", warm)):
        cost = median(proof.cost for proof in proofs)
        wall = against(cost.wall, factor * slowest + 1) if factor == GREEN_FACTOR else f"{cost.wall:.1f} s"
        print(f"  {name}: CPU {against(cost.cpu, factor * cpu + 1)}; wall {wall}; ran {', '.join(proofs[-1].runs)}")


def measure_once(label, project):
    proved = project.prove_remembering()
    print(f"\n{label}\n  {proved.result['status']}: {proved.result['reason']}")
    print(f"  CPU {proved.cost.cpu:.1f} s; wall {proved.cost.wall:.1f} s; ran {', '.join(proved.runs)}")
    return proved


def measure_edits(project, args):
    changes = []
    if args.harmless:
        changes.append(("A green change", [args.harmless]))
    if args.breaking:
        changes.append(("A red change", [args.breaking]))
    if args.test:
        changes.append(("A change to a test too", list(filter(None, [args.harmless, args.test]))))
    old_outcomes = project.outcomes() if changes and not args.no_hand else None
    for label, edits in changes:
        with project.edited(*edits):
            if args.no_hand:
                measure_once(label, project)
            else:
                measure_change(label, project, args, old_outcomes, changes_tests=args.test in edits)


def measure_commits(project, args):
    def files_of(commit):
        return project.git("diff", "--name-only", f"{commit}^", commit).splitlines()

    history = project.git("rev-list", "--min-parents=1", "--max-parents=1", "--max-count=200", "HEAD").split()
    latest = [commit for commit in history if any(map(language_of, files_of(commit)))][:LATEST_COMMITS]
    for commit in random.Random(args.seed).sample(latest, min(args.commits, len(latest))):
        with project.at(f"{commit}^"):
            old_outcomes = project.outcomes()
            project.git("read-tree", "-m", "-u", "HEAD", commit)
            changes_tests = not set(test_files(project.root)).isdisjoint(files_of(commit))
            measure_change(
                project.git("log", "-1", "--format=%h %s", commit), project, args, old_outcomes, changes_tests
            )


def measure_first_break(project, args):
    with project.having_committed(args.slowing), project.edited(args.breaking):
        proved = measure_once(f"A red change in a suite of over {WAIT_SECONDS} s", project)
    print(f"  until the broken test goes back: {against(proved.cost.wall, WAIT_SECONDS / 10)}")


def measure_hang(project, args):
    file, working, hanging = args.hanging
    with project.having_committed(args.hanging), project.edited((file, hanging, working)):
        measure_once("A change whose tests hang on the old code", project)


def measure_growth(project):
    site = project.root / "pages-of-the-benchmark"
    site.mkdir()
    costs = []
    try:
        for folders in (300, 3000):
            for number in range(folders):
                (site / str(number)).mkdir(exist_ok=True)
                for page in range(5):
                    (site / f"{number}/page-{page}.html").write_text(f"{number} {page}")
            costs.append(project.prove_remembering().cost.cpu)
    finally:
        shutil.rmtree(site)
    print("\n1,500 new files in 300 folders, and ten times as many")
    print(f"  CPU {costs[0]:.1f} s, and {against(costs[1], 12 * costs[0])}")


def generate(root, args):
    root.mkdir()
    (root / "pytest.ini").write_text("[pytest]\n")
    (root / ".gitignore").write_text("__pycache__\n.pytest_cache\n")
    (root / "double.py").write_text("def double(x):\n    return 2 * x\n")
    (root / "test_double.py").write_text("import double\n\n\ndef test_it():\n    assert double.double(1) == 2\n")
    for number in range(100):
        table = f"@pytest.mark.parametrize('x', range(100))\ndef test_{number}(x):\n    assert x >= 0\n"
        (root / f"test_{number}.py").write_text(f"import pytest\n\n\n{table}")
    project = Project(root)
    project.git("init", "-q")
    project.git("add", "-A")
    project.git("commit", "-qm", "Start")
    args.harmless = ("double.py", "2 * x", "x + x")
    args.breaking = ("double.py", "2 * x", "3 * x")
    args.test = ("test_double.py", "(1) == 2", "(2) == 4")
    args.slowing = ("test_0.py", "assert x >= 0", f"__import__('time').sleep({WAIT_SECONDS} / 100)")
    args.hanging = ("double.py", "return 2 * x", "__import__('time').sleep(3600)")
    args.growth = True
    return Project(root)


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("project", nargs="?", type=Path)
    for name, meaning in EDITS.items():
        parser.add_argument(f"--{name}", nargs=3, metavar=("FILE", "OLD", "NEW"), help=f"an edit that {meaning}")
    parser.add_argument("--growth", action="store_true", help="add many files, and then ten times as many")
    parser.add_argument("--commits", type=int, default=0, help="how many real commits to draw")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=3, help="each figure is the median of this many")
    parser.add_argument("--no-hand", action="store_true", help="run nothing by hand, for a suite that takes hours")
    args = parser.parse_args()
    if args.slowing and not args.breaking:
        parser.error("--slowing needs --breaking")
    return args


def main():
    args = parse_arguments()
    adopt_orphans()
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SISYPHUS_HOME"] = f"{folder}/home"
        project = Project(args.project.resolve()) if args.project else generate(Path(folder, "project"), args)
        if project.git("status", "--porcelain"):
            sys.exit("Commit or stash your changes first.")
        measure_edits(project, args)
        if args.slowing:
            measure_first_break(project, args)
        if args.hanging:
            measure_hang(project, args)
        if args.growth:
            measure_growth(project)
        if args.commits:
            measure_commits(project, args)


if __name__ == "__main__":
    main()
