"""Ten times the edits, changed files or turns must cost at most 12 times the log's bytes and the CPU.

Usage: python bench/growth.py
"""

import asyncio
import os
import resource
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from sisyphus_agents.config.places import Places
from sisyphus_agents.protocol import queries as q
from support.harness import KEY, Harness, write
from support.model import call

LIMIT = 12
ROUNDS = 3


async def edits(harness, driver, number):
    """One turn of file tool calls, 10 to a reply."""
    writes = [write(f"made/{n}.py", f"x = {n}\n") for n in range(number)]
    harness.script("main", *(writes[start : start + 10] for start in range(0, number, 10)))
    await driver.turn()


async def changed_files(harness, driver, number):
    """One command."""
    harness.script(
        "main", call("bash", command=f"mkdir made; for n in $(seq {number}); do echo x=$n > made/$n.py; done")
    )
    await driver.turn()


async def turns(harness, driver, number):
    """Each with one edit and a check; then the log is paged through, 20 events at a time."""
    for n in range(number):
        harness.script("main", write(f"made/{n}.py", f"x = {n}\n"))
        await driver.turn()
    after = 0
    while page := await driver.session.answer(q.History(after, 20)):
        after = page[-1].seq


def cpu_seconds():
    """Of this process, with the scripted model, and of the programs that it ran."""
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


async def measure(work, number):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder).resolve()
        os.environ.update(HOME=str(root), SISYPHUS_HOME=str(root / "home"))
        harness = Harness(root)
        harness.config = '[checks]\ntests = "true"'
        try:
            driver = await harness.open(preset="standard")
            await driver.turn("Warm up.")
            log = Places.find(harness.repo.path).sessions / f"{driver.session.id}.jsonl"
            size, seconds = log.stat().st_size, cpu_seconds()
            await work(harness, driver, number)
            assert (await driver.rest()).status == "verified"
            return log.stat().st_size - size, cpu_seconds() - seconds
        finally:
            await harness.close()


async def main():
    identity = {f"GIT_{role}_{part}": "bench" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
    os.environ.update(identity, TEST_MODEL_KEY=KEY)
    worst = 0.0
    for work, number in ((edits, 50), (changed_files, 1000), (turns, 10)):
        costs = []
        for size in (number, 10 * number):
            samples = [await measure(work, size) for _ in range(ROUNDS)]
            costs.append([statistics.median(column) for column in zip(*samples, strict=True)])
        (small_log, small_cpu), (large_log, large_cpu) = costs
        worst = max(worst, large_log / small_log, large_cpu / small_cpu)
        print(
            f"{work.__name__}, {number} to {10 * number}: "
            f"log {small_log / 1000:.0f} to {large_log / 1000:.0f} kB ({large_log / small_log:.1f}×), "
            f"CPU {small_cpu:.2f} to {large_cpu:.2f} s ({large_cpu / small_cpu:.1f}×)"
        )
    return worst > LIMIT


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
