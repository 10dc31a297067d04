"""One turn of 2,000 steps with 200 lanes through a 32,000-token window: python bench/soak.py"""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from support.harness import KEY, Harness, delegate
from support.model import Failure, call

WINDOW, LANES, LANE_STEPS = 32_000, 200, 8
OVERFLOW = Failure(400, f"This model's maximum context length is {WINDOW} tokens.", "context_length_exceeded")


class Soak:
    def __init__(self, harness):
        self.harness, self.child = harness, None
        self.steps = self.overflows = self.twice_running = self.summaries = 0
        self.overflowed, self.memory, self.last = set(), {}, ""
        self.main, self.lane = self._main(), itertools.cycle(range(LANE_STEPS))

    def _main(self):
        steps = [{"id": "1", "title": "THE-PLAN-STEP"}]
        yield call("submit_plan", title="Survey", steps=steps)
        for number in range(LANES):
            yield [f"Thinking about area {number}. " * 60, delegate("explore", f"Area {number}", background=False)]
            yield call("read", path="big.txt", offset=number + 1, limit=200)
        yield call("complete_step", id="1")
        yield from itertools.repeat("Surveyed.")

    def lane_reply(self):
        step = next(self.lane)
        return "A finding. " * 300 if step == LANE_STEPS - 1 else call("read", path="big.txt", offset=step + 1)

    def summary(self):
        self.summaries += 1
        return "Areas were surveyed. " * 50

    def answering(self, name, reply):
        def answer(request):
            self.harness.model.forget()
            if len(json.dumps(request.body, separators=(",", ":"))) // 4 > WINDOW:
                self.overflows += 1
                self.twice_running += name in self.overflowed
                self.overflowed.add(name)
                return OVERFLOW
            self.overflowed.discard(name)
            self.steps += name != "summarizer"
            self.memory[self.steps] = psutil.Process(self.child.pid).memory_info().rss / 1e6
            self.last = request.text
            return reply()

        self.harness.script(name, then=answer)


def main():
    with tempfile.TemporaryDirectory(prefix="soak-") as scratch:
        root, path = Path(scratch).resolve(), os.environ["PATH"]
        os.environ.clear()
        os.environ.update(PATH=path, HOME=scratch, SISYPHUS_HOME=f"{scratch}/home", TEST_MODEL_KEY=KEY)
        (root / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
        soak = Soak(harness := Harness(root))
        harness.repo.commit({"big.txt": "".join(f"line {number} of some filler text\n" for number in range(600))})
        replies = {"main": lambda: next(soak.main), "explore": soak.lane_reply, "summarizer": soak.summary}
        harness.config = "\n".join(f'[models."local/{name}"]\ncontext_window = {WINDOW}' for name in replies)
        for name, reply in replies.items():
            soak.answering(name, reply)
        began = time.monotonic()
        args = ("exec", "--preset", "standard", "--approve-plan", "THE-REQUEST")
        soak.child = harness.start(*args, stderr=subprocess.DEVNULL)
        answer = soak.child.communicate()[0].strip()
        harness.model.close()
    early, late = soak.memory[200], soak.memory[soak.steps]
    kept = "THE-REQUEST" in soak.last and "THE-PLAN-STEP" in soak.last
    print(f"{soak.steps} steps and {soak.summaries} summaries in {time.monotonic() - began:.0f} s: {answer}")
    print(f"overflows: {soak.overflows}, twice running: {soak.twice_running}; request and plan in the last: {kept}")
    print(f"memory: {early:.0f} MB at step 200, {late:.0f} MB at the end ({late / early:.2f} times)")
    return soak.steps < 2000 or soak.twice_running or not kept or late > 1.5 * early


if __name__ == "__main__":
    sys.exit(bool(main()))
