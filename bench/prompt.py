"""Our prompt beside Textual's TextArea, in CPU time: python bench/prompt.py

Each is alone in an app, in a new process that has imported all else that the first frame needs.
"""

import asyncio
import gc
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RUNS, KEYS = 7, 60
DRAFT = "Round each fee up to the next whole cent, and keep the old rule for parcels that were sent before May. " * 6


def ours(folder):
    for name in [name for name in sys.modules if name.startswith("sisyphus_tui.app.prompt")]:
        del sys.modules[name]
    from sisyphus_tui.app.prompt import PromptBox

    return lambda: PromptBox(Path(folder, "history"), None)


def text_area(_):
    from textual.widgets import TextArea

    def make():
        box = TextArea(compact=True, highlight_cursor_line=False)
        box.cursor_blink, box.styles.height = False, "auto"
        return box

    return make


async def run(load, folder):
    from textual import events
    from textual.app import App

    import sisyphus_tui.app.launch  # noqa: F401

    class Alone(App):
        def compose(self):
            self.box = make()
            yield self.box

        def _display(self, screen, update):
            if update is not None and not self._batch_count:
                update.render_segments(self.console)
                painted.set()

    async def echo():
        painted.clear()
        cpu, wall = time.process_time(), time.perf_counter()
        app.post_message(events.Key("x", "x"))
        await painted.wait()
        wall = time.perf_counter() - wall
        await asyncio.sleep(0.04)  # for any later layout and frame
        return (time.process_time() - cpu) * 1000, wall * 1000

    gc.set_threshold(100_000)
    painted, began = asyncio.Event(), time.process_time()
    make = load(folder)
    figures = {"import, CPU ms": (time.process_time() - began) * 1000}
    async with (app := Alone()).run_test(size=(160, 48)):
        await painted.wait()
        figures["import to first frame, CPU ms"] = (time.process_time() - began) * 1000
        for label, text in (("a key", ""), ("a key in a 600-character draft", DRAFT)):
            app.box.text = ""
            app.box.post_message(events.Paste(text or "x"))
            await asyncio.sleep(0.3)
            cpu, wall = zip(*[await echo() for _ in range(KEYS)], strict=True)
            figures |= {f"{label}, CPU ms": statistics.median(cpu), f"{label}, ms to frame": statistics.median(wall)}
    return figures


if __name__ == "__main__":
    if sys.argv[1:]:
        with tempfile.TemporaryDirectory() as scratch:
            print(json.dumps(asyncio.run(run(globals()[sys.argv[1]], scratch))))
    else:
        runs = {"ours": [], "text_area": []}
        for name in [*runs] * RUNS:
            runs[name].append(json.loads(subprocess.check_output([sys.executable, __file__, name])))
        print(f"{'':<48}{'ours':>8}{'TextArea':>10}")
        for figure in runs["ours"][0]:
            mine, theirs = (statistics.median(one[figure] for one in found) for found in runs.values())
            print(f"{figure:<48}{mine:>8.1f}{theirs:>10.1f}")
