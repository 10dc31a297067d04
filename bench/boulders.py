"""Times `sisyphus run` with one boulder and with eight, against a scripted model that takes a second a reply."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.model import Model, call

RUNS = 3
LIMIT = 2.0  # times one boulder


def after_a_second(reply):
    def slow(request):
        time.sleep(1)
        return reply

    return slow


def seconds(model: Model, boulders: int) -> float:
    """The whole command, in a new folder and home. Each boulder takes a draft and a verdict."""
    criteria = [{"check": "custom", "description": "Is clear"}]
    parts = [{"name": f"Part {n}", "description": "Write it.", "criteria": criteria} for n in range(boulders)]
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as folder:
        Path(home, "config.toml").write_text(
            'model = "local/producer"\n[agents.hades]\nmodel = "local/hades"\n'
            f'[providers.local]\napi = "openai-chat"\nbase_url = "{model.url}/v1"\n'
        )
        spec = {"title": "Bench", "layer": "documentation", "output": "doc.md", "boulders": parts}
        Path(folder, "spec.json").write_text(json.dumps(spec))
        clean = {"PATH": os.environ["PATH"], "HOME": home, "SISYPHUS_HOME": home, "LANG": "C.UTF-8"}
        command = [sys.executable, "-m", "sisyphus_tui", "run", "spec.json"]
        start = time.perf_counter()
        subprocess.run(command, cwd=folder, env=clean, check=True, capture_output=True)
        return time.perf_counter() - start


def main() -> int:
    model = Model()
    model.script("producer", then=after_a_second("A draft."))
    model.script("hades", then=after_a_second(call("submit_verdicts", verdicts=[{"criterion": 1, "pass": True}])))
    try:
        pairs = [(seconds(model, 1), seconds(model, 8)) for _ in range(RUNS)]
    finally:
        model.close()
    one, eight = map(statistics.median, zip(*pairs, strict=True))
    print(f"1 boulder {one:.2f} s, 8 boulders {eight:.2f} s: {eight / one:.2f} times (limit {LIMIT}; median of {RUNS})")
    return int(eight >= LIMIT * one)


if __name__ == "__main__":
    sys.exit(main())
