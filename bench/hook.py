"""Times what `sisyphus hook` adds to another agent's turn in a large repository. Usage: python bench/hook.py [FILES]"""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from snapshot import build, git

ROUNDS = 9
LIMIT_SECONDS = 0.3
HELD_TO_THE_LIMIT = ("A prompt", "A stop with no change")


class Hook:
    """Installs the hook in a scratch home, and starts it through a shell as the agents do."""

    def __init__(self, root: Path, home: Path) -> None:
        self._root = root
        self._env = {"PATH": os.environ["PATH"], "HOME": str(home)}
        install = [sys.executable, "-m", "sisyphus_tui", "hook", "install", "claude"]
        subprocess.run(install, cwd=root, env=self._env, check=True, capture_output=True)
        self._hooks = json.loads((home / ".claude/settings.json").read_text())["hooks"]

    def call(self, event: str) -> None:
        command = self._hooks[event][0]["hooks"][0]["command"]
        given = {"hook_event_name": event, "session_id": "bench", "cwd": str(self._root), "prompt": "Why?"}
        said = subprocess.check_output(
            command, shell=True, cwd=self._root, env=self._env, input=json.dumps(given), text=True
        )
        if said:
            sys.exit(f"The hook said: {said}")


class Time(NamedTuple):
    wall: float
    cpu: float  # on a busy machine, only this one says much

    def __str__(self) -> str:
        return f"{self.wall * 1000:,.0f} ms, and {self.cpu * 1000:,.0f} ms of CPU"


def timed(work: Callable[[], object]) -> Time:
    def cpu() -> float:
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        return used.ru_utime + used.ru_stime

    start = Time(time.perf_counter(), cpu())
    work()
    return Time(time.perf_counter() - start.wall, cpu() - start.cpu)


def measure(root: Path, hook: Hook) -> dict[str, Time]:
    prompt, stop = partial(hook.call, "UserPromptSubmit"), partial(hook.call, "Stop")
    print(f"The first prompt ever in the project: {timed(prompt)}")
    stop()
    samples: defaultdict[str, list[Time]] = defaultdict(list)
    for number in range(ROUNDS):  # interleaved, so that other load weighs on all alike
        (root / "package0/module0/file0.py").write_text(f"changed = {number}\n")
        samples["A prompt after the user saved a file"].append(timed(prompt))
        stop()
        git(root, "commit", "-qam", "Change a file")
        samples["A prompt after the user committed"].append(timed(prompt))
        stop()
    time.sleep(1)  # git reads a file again until the second in which it was written is over
    for _ in range(ROUNDS):
        samples["git status"].append(timed(partial(git, root, "status")))
        samples["A prompt"].append(timed(prompt))
        samples["A stop with no change"].append(timed(stop))
    return {label: Time(*map(statistics.median, zip(*times, strict=True))) for label, times in samples.items()}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "repo")
        build(root, int(sys.argv[1]) if len(sys.argv) > 1 else 50_000)
        medians = measure(root, Hook(root, Path(folder, "home")))
    for label, median in medians.items():
        print(f"{label}: {median}")
    if slow := [label for label in HELD_TO_THE_LIMIT if medians[label].wall > LIMIT_SECONDS]:
        sys.exit(f"Over {LIMIT_SECONDS * 1000:.0f} ms: {', '.join(slow)}.")


if __name__ == "__main__":
    main()
