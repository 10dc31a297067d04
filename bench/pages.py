"""What a page example costs, beside the same script run by hand on the old code and on the new.

    python bench/pages.py [--rounds N]

The example's time covers all that a turn spends on it: its admission, and the proof's runs with their repeat. Both
start the same server and the same Chromium. It needs the `browser` extra.
"""

import argparse
import asyncio
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from sisyphus_agents.config.layers import load
from sisyphus_agents.config.options import Options
from sisyphus_agents.engine.check_site import CheckSite
from sisyphus_agents.proof.change import Change
from sisyphus_agents.proof.examples.admission import admit
from sisyphus_agents.proof.examples.judging import BothTrees, HeldTo, judge
from sisyphus_agents.proof.examples.runner import ExampleRunner
from sisyphus_agents.proof.lab import Lab
from sisyphus_agents.protocol.examples import Example, Procedure

WORDS = "count the letters that are left"
OLD = '<!doctype html><title>Post</title><textarea aria-label="Post"></textarea><p></p>\n'
NEW = f"""{OLD}<script>
const box = document.querySelector("textarea");
box.oninput = () => {{ document.querySelector("p").textContent = `${{140 - box.value.length}} left`; }};
</script>
"""
SERVE = f"exec {sys.executable} -m http.server -b 127.0.0.1 $PORT"
TYPING = 'page.goto("/")\npage.get_by_label("Post").fill("hi")\n'
SCRIPTS = {
    "a script that waits for the text": TYPING + 'expect(page.get_by_text("138 left")).to_be_visible()\n',
    "a script that fails at once on the old code": TYPING + 'assert "138 left" in page.inner_text("body")\n',
}
BY_HAND = """
import os, socket, subprocess, sys, time
from playwright.sync_api import expect, sync_playwright

serve, script, program, screenshot = sys.argv[1:]
with socket.create_server(("127.0.0.1", 0)) as free:
    port = free.getsockname()[1]
server = subprocess.Popen(["bash", "-c", serve], env={**os.environ, "PORT": str(port)})
try:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program).new_page(base_url=f"http://127.0.0.1:{port}")
        while socket.socket().connect_ex(("127.0.0.1", port)):
            time.sleep(0.02)
        try:
            exec(script)
        finally:
            page.screenshot(path=screenshot)
finally:
    server.kill()
"""


def by_hand(root, script):
    """Returns the seconds for a run on the old code and one on the new."""
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    command = [sys.executable, "-c", BY_HAND, SERVE, script, browser, root.parent / "by-hand.png"]
    began = time.perf_counter()
    for text, exit_code in ((OLD, 1), (NEW, 0)):
        (root / "index.html").write_text(text)
        done = subprocess.run(command, cwd=root, capture_output=True, text=True)
        assert done.returncode == exit_code, done.stderr
    return time.perf_counter() - began


async def as_example(change, runner, procedure):
    example = Example("bench", "Two letters", WORDS, "tester", procedure)
    admitted = await admit([example], [WORDS], runner, (await BothTrees.of(change, runner)).old)
    judged = await judge(HeldTo(admitted.kept), change, runner)
    assert [example.proves for example in judged.examples] == [True], (admitted, judged)


async def as_comparison(change, runner, procedure):
    before, after = await (await BothTrees.of(change, runner)).run(procedure)
    assert (before.ending, after.ending) == ("failed", "passed"), (before, after)


async def by_the_program(root, script, use):
    """Returns the seconds, in a place that has made no copy and remembers no page."""
    options = Options(cwd=root)
    place = CheckSite(load(options), options, lambda event: None)
    change = Change(root, {"index.html": (OLD.encode(), NEW.encode())})
    try:
        began = time.perf_counter()
        await use(change, ExampleRunner(Lab(place.site())), Procedure(serve=SERVE, page=script))
        return time.perf_counter() - began
    finally:
        await place.close()


def measure(root, label, script, rounds):
    uses = {"example": as_example, "compare": as_comparison}
    times = {name: [] for name in ("by hand", *uses)}
    for _ in range(rounds):  # in turns, so that a busy machine slows all alike
        times["by hand"].append(by_hand(root, script))
        for name, use in uses.items():
            times[name].append(asyncio.run(by_the_program(root, script, use)))
    print(label)
    for name, seconds in times.items():
        ratio = statistics.median(own / hand for own, hand in zip(seconds, times["by hand"], strict=True))
        print(f"  {name:8} {statistics.median(seconds):5.1f} s  {ratio:.2f} times")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        os.environ.update(HOME=folder, SISYPHUS_HOME=f"{folder}/sisyphus")
        root = Path(folder, "site").resolve()
        subprocess.run(["git", "init", "-q", root], check=True)
        for label, script in SCRIPTS.items():
            measure(root, label, script, rounds)


if __name__ == "__main__":
    main()
