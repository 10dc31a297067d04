"""The diff view on 500 files and 50,000 changed lines, beside a small one: python bench/diff.py

The two apps run side by side and take turns, so that a busy machine slows both alike.
"""

import contextlib
import statistics
import subprocess
import sys

from stage import App, stage

F5, ROUNDS, LAUNCHES = "\x1b[15~", 5, 3
SIZES = {"small": 3, "large": 500}
# Five hunks a file, each with ten lines removed and ten added.
SOURCE = "".join(
    f"def part_{n}(job):\n" + "    job.total += weigh(job.before, {0}, 1)\n" * 10 + "\n" * 8 for n in range(5)
)
CHANGE = r"sed -i 's/before/\xce\x94/' src/*/*.py"


@contextlib.contextmanager
def after_a_turn(files):
    with stage() as scene:
        for number in range(files):
            (file := scene.repo / f"src/p{number // 25}/m{number}.py").parent.mkdir(parents=True, exist_ok=True)
            file.write_text(SOURCE.format(number))
        for command in ("add -A", "-c user.name=a -c user.email=a@example.com commit -qm Start"):
            subprocess.run(["git", *command.split()], cwd=scene.repo, env=scene.env, check=True)
        replies = iter([[("bash", {"command": CHANGE})], "Done."])
        scene.model.answer = lambda request: next(replies, "Done.")
        with App(scene, "--preset", "standard", "--permissions", "full", "Go.") as app:
            app.see("unverified")
            app.idle(2)
            app.type(F5)
            app.idle(0.5)
            yield app


def timed(app, keys, text):
    app.idle(0.15)
    pressed = app.type(keys)
    return (app.see(text) - pressed) * 1000


def visit(app, figures, is_first):
    def note(name, value):
        figures.setdefault(name, []).append(value)

    note("first opening" if is_first else "opening again", timed(app, "d", "Δ"))
    app.idle(0.5)
    for key, name in (("j", "next line"), ("]", "next hunk")):
        for _ in range(10):
            note(name, timed(app, key, "▌"))
    app.type("\t")
    app.idle(0.6)
    note("to the uncommitted tab", timed(app, "\t", "Uncommitted"))
    app.idle(0.4)
    app.type("q")
    app.idle(0.4)


def measure():
    figures = {size: {} for size in SIZES}
    for launch in range(LAUNCHES):
        with contextlib.ExitStack() as stack:
            apps = [(size, stack.enter_context(after_a_turn(files))) for size, files in SIZES.items()]
            for number in range(ROUNDS):
                for size, app in apps[:: 1 if (launch + number) % 2 else -1]:
                    visit(app, figures[size], not number)
    return figures


if __name__ == "__main__":
    small, large = ({name: statistics.median(all) for name, all in one.items()} for one in measure().values())
    for name in small:
        print(f"{small[name]:7.1f} {large[name]:7.1f} ms  {large[name] / small[name]:.2f} times  {name}")
    sys.exit(any(large[name] > small[name] * (1.5 if name.startswith("next") else 2) for name in small))
