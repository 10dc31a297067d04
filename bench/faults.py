"""Runs many rounds of the fault test: python bench/faults.py [ROUNDS] [FIRST_SEED]"""

import os
import sys
import tempfile
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

TESTS = str(Path(__file__).parent.parent / "tests")
sys.path.insert(0, TESTS)
from support import faults, file_faults, host_faults  # noqa: E402

KINDS = (faults, file_faults, host_faults)


def one_round(seed):
    # What clears up after a kill may still be at work in the folder when the round ends.
    with tempfile.TemporaryDirectory(prefix="faults-", ignore_cleanup_errors=True) as root:
        try:
            strike, cut_short = KINDS[seed % 3].strike_once(Path(root).resolve(), seed // 3)
        except Exception:
            print(f"seed {seed} failed:\n{traceback.format_exc()[-1500:]}", flush=True)
            return "FAILED"
        return f"{strike}, {'at work' if cut_short else 'late or harmless'}"


def main(rounds=500, first=0):
    identity = {f"GIT_{role}_{part}": "test" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
    os.environ.update(identity, PYTHONPATH=TESTS)
    # Not threads: one that starts a process collects the ended ones of the others, which then read exit code 255.
    with ProcessPoolExecutor(os.cpu_count()) as pool:
        results = Counter(pool.map(one_round, range(first, first + rounds)))
    for result, number in sorted(results.items()):
        print(f"{number:5}  {result}")
    return bool(results["FAILED"])


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
