"""Times a sandboxed command that writes 10,000 files, from the agent's call to its result.

Usage: python bench/writes.py [PROGRAM]...

Each PROGRAM is another installation's `sisyphus`, such as the last release's. Runs alternate, and are compared with
the first of them. This checkout's must take at most 1.1 times as long to create or to overwrite the files.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from support.harness import KEY, Harness
from support.model import call

FILES = 10_000
ROUNDS = 5
LIMIT = 1.1
WRITE = f"mkdir -p made; for n in $(seq {FILES}); do echo {{text}} $n > made/$n.txt; done"
# For each case: what is there before, and the command.
CASES = {
    "create": ("true", WRITE.format(text="new")),
    "overwrite": (WRITE.format(text="old"), WRITE.format(text="new")),
    "create, ignored": ("echo made > .gitignore", WRITE.format(text="new")),
    "delete": (WRITE.format(text="old"), "find made -type f -delete"),
}
HELD_TO_THE_LIMIT = ("create", "overwrite")


def seconds_of_call(program: str, preparation: str, command: str) -> float:
    with tempfile.TemporaryDirectory(dir=Path.home()) as folder:
        root = Path(folder).resolve()
        harness = Harness(root, root / "home")
        subprocess.run(preparation, shell=True, cwd=harness.repo.path, check=True)
        # The first call waits for the turn's checkpoint, so the second is the one to time.
        harness.script("main", call("bash", command="touch first"), call("bash", command=command))
        harness.options()
        env = {"PATH": os.environ["PATH"], "HOME": str(root), "SISYPHUS_HOME": str(harness.home), "TEST_MODEL_KEY": KEY}
        argv = [program, "exec", "--json", "--preset", "standard", "Write them."]
        events = []
        options = {"cwd": harness.repo.path, "env": env, "stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
        with subprocess.Popen(argv, **options) as child:
            for event in map(json.loads, child.stdout):
                events += [event] if event["type"] in ("tool_started", "tool_finished") else []
                if len(events) == 4:
                    child.kill()  # the proof is not what is measured
                    break
        harness.model.close()
        assert events[3].get("ok", True), events[3]
        return events[3]["at"] - events[2]["at"]


def main(others: list[str]) -> bool:
    os.environ.update({f"GIT_{role}_{part}": "bench" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")})
    programs = [*others, str(Path(sys.executable).with_name("sisyphus"))]
    is_too_slow = False
    for name, case in CASES.items():
        rounds = [[seconds_of_call(program, *case) for program in programs] for _ in range(ROUNDS)]
        medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
        print(f"{name}: {', '.join(f'{median:.2f} s' for median in medians)} ({medians[-1] / medians[0]:.2f}×)")
        is_too_slow |= name in HELD_TO_THE_LIMIT and medians[-1] > LIMIT * medians[0]
    return is_too_slow


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
