"""Times snapshots of a large repository against `git status`. Usage: python bench/snapshot.py [FILES]"""

import asyncio
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from sisyphus_agents.changes.ledger import Ledger
from sisyphus_agents.changes.logs import own_journal
from sisyphus_agents.config.places import Places

ROUNDS = 15


def git(root: Path, *args: str) -> None:
    settings = ("-c", "user.name=Bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0")
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    subprocess.run(["git", *settings, *args], cwd=root, env=env, check=True, capture_output=True)


def build(root: Path, files: int) -> None:
    for n in range(files):
        path = root / f"package{n // 1000}/module{n // 25}/file{n}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"value = {n}\n" * 40)
    for n in range(2 * files):
        path = root / f"node_modules/package{n // 50}/file{n}.js"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    (root / ".gitignore").write_text("node_modules/\n")
    git(root, "init")
    git(root, "add", ".")
    git(root, "commit", "-qm", "Add files")


async def timed(work: Callable[[], Awaitable[object]]) -> float:
    start = time.perf_counter()
    await work()
    return time.perf_counter() - start


async def first_snapshot(ledger: Ledger) -> tuple[float, float]:
    """How long it takes, and the longest stall of the event loop meanwhile."""
    ledger.begin(1, "Bench")
    task, stall = asyncio.create_task(timed(ledger.tree)), 0.0
    while not task.done():
        stall = max(stall, await timed(lambda: asyncio.sleep(0.002)) - 0.002)
    if ledger.problem:
        sys.exit(ledger.problem)
    return task.result(), stall


async def measure(places: Places) -> bool:
    root = places.root
    for label in ("First snapshot ever", "First of a later session"):
        ledger = Ledger(places, root, own_journal(places.data))
        seconds, stall = await first_snapshot(ledger)
        print(f"{label}: {seconds:.1f} s, longest stall of the event loop {stall * 1000:.0f} ms")
    samples: dict[str, list[float]] = {"git status": [], "Warm, no change": [], "Warm, one change": []}
    for n in range(ROUNDS):  # interleaved, so that other load weighs on all alike
        samples["git status"].append(await timed(lambda: asyncio.to_thread(git, root, "status")))
        samples["Warm, no change"].append(await timed(ledger.tree))
        (root / "package0/module0/file0.py").write_text(f"changed = {n}\n")
        samples["Warm, one change"].append(await timed(ledger.tree))
    medians = {label: statistics.median(times) for label, times in samples.items()}
    for label, median in medians.items():
        print(f"{label}: {median * 1000:.0f} ms ({median / medians['git status']:.1f}×)")
    return medians["Warm, no change"] <= 1.5 * medians["git status"]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "repo")
        build(root, int(sys.argv[1]) if len(sys.argv) > 1 else 50_000)
        if not asyncio.run(measure(Places.find(root, Path(folder, "home")))):
            sys.exit("A warm snapshot takes over 1.5 times `git status`.")


if __name__ == "__main__":
    main()
