"""The board under load, and attaching to a long session: python bench/board.py"""

import statistics
import subprocess
import sys
import time
from pathlib import Path

from scale import history, store
from stage import App, report, stage

DOWN, UP = "\x1b[B", "\x1b[A"
REPLY = "A line of a long answer, which is still on its way.\n" * 1500  # 20 seconds of it


def sisyphus(scene, *args):
    command = [Path(sys.executable).with_name("sisyphus"), *args]
    done = subprocess.run(command, cwd=scene.repo, env=scene.env, stdin=subprocess.DEVNULL, capture_output=True)
    return done.stdout.decode().strip()


def start_work(scene, *args):
    return sisyphus(scene, "exec", "--detach", "--preset", "standard", *args)


def board_echo(working):
    """Each of the ten streams a reply at 40 chunks a second, as a fast model does."""
    with stage() as scene:
        scene.model.answer, scene.model.pace = lambda request: REPLY if working else "Done.", 40
        ids = [start_work(scene, f"Task {number}") for number in range(10)]
        with App(scene, "board") as app:
            app.see("10 working" if working else "Task 0")
            app.idle(3)
            delays = []
            for key in (DOWN, UP) * 40:
                app.idle(0.1)
                typed = app.type(key)
                delays.append((app.see("▌") - typed) * 1000)
        for id in ids * working:
            sisyphus(scene, "stop", id)
        return statistics.quantiles(delays, n=20)[-1]


def board_opening(stored):
    with stage() as scene:
        for _ in range(stored):
            store(scene, history(20, 0))
        sisyphus(scene, "sessions")  # makes the cards that each session's own host leaves behind
        with App(scene, "board") as app:
            return (app.see("Question 1?" if stored else "No session yet") - app.launched) * 1000


def new_launch():
    """Until a session is open, which is when the header names the sandbox."""
    with stage() as scene, App(scene) as app:
        return (app.see("% context") - app.launched) * 1000


def attaching():
    with stage() as scene:
        scene.model.answer = lambda request: time.sleep(30) or "Done."
        id = store(scene, history(2000, 0))
        sisyphus(scene, "exec", "--detach", "-r", id, "Ψ")
        time.sleep(3)
        with App(scene, "attach", id) as app:
            opened = app.see("Ψ") - app.launched
        sisyphus(scene, "stop", id)
        return opened * 1000


def measure():
    return {
        "key echo p95, ten idle, ms": board_echo(False),
        "key echo p95, ten working, ms": board_echo(True),
        "open with no session, ms": board_opening(0),
        "open with 1,000 sessions, ms": board_opening(1000),
        "a new launch, ms": new_launch(),
        "attach to 2,000 messages, ms": attaching(),
    }


if __name__ == "__main__":
    figures = list(report(measure).values())
    ratios = [loaded / plain for plain, loaded in zip(figures[::2], figures[1::2], strict=True)]
    print("Key echo {:.2f}, opening {:.2f} and attaching {:.2f} times the plain case.".format(*ratios))
    sys.exit(max(ratios) > 1.5)
