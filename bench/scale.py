"""Long sessions, many lanes and huge outputs in the real app: python bench/scale.py"""

import sys

from msgspec.structs import replace
from stage import App, report, stage

from sisyphus_agents.config.places import Places
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.messages import Text, ToolCall, Usage
from sisyphus_agents.protocol.records import MAIN
from sisyphus_agents.store import index, log

ANSWER = (
    "The **claim** is one write:\n\n```python\nqueue.swap(job.id, owner=None, to=worker)\n```\n\n- so none runs twice\n"
)
F4, F5 = "\x1bOS", "\x1b[15~"


def history(messages, lanes):
    """A prompt, a call, its result and an answer, over and over. The last line on screen is Ω."""
    yield ev.Configured("sisyphus", "local/main", "workspace")
    for turn in range(1, messages // 4 + 1):
        yield ev.TurnStarted(turn)
        yield from (ev.MessageQueued(MAIN, turn, "user", f"Question {turn}?"), ev.MessageDelivered(MAIN, turn))
        yield ev.Replied(MAIN, "local/main", (ToolCall(f"c{turn}", "read", '{"path": "a"}'),), Usage(9, 9), 0, 128000)
        yield ev.ToolStarted(MAIN, f"c{turn}", "read", "queue.py")
        yield ev.ToolFinished(MAIN, f"c{turn}", "1\ta line of the file\n" * 50)
        yield ev.Replied(MAIN, "local/main", (Text(ANSWER),), Usage(9, 9), 0, 128000)
        yield ev.TurnEnded("answered", ANSWER)
    for number in range(1, lanes + 1):
        yield ev.LaneStarted(f"explore-{number}", "explore", MAIN, "local/lane", f"Area {number}")
        yield ev.LaneChanged(f"explore-{number}", "finished", report=ANSWER)
    yield ev.Notice("Ω")


def store(scene, events):
    """Gives the id of the session."""
    path = index.new_path(Places.find(scene.repo, scene.home))
    path.parent.mkdir(parents=True, exist_ok=True)
    events = [ev.SessionStarted(ev.FORMAT_VERSION, path.stem, str(scene.repo)), *events]
    path.write_bytes(b"".join(log.encode(replace(event, seq=seq)) for seq, event in enumerate(events, 1)))
    return path.stem


def resumed(messages, lanes=0):
    with stage() as scene:
        store(scene, history(messages, lanes))
        with App(scene, "--continue") as app:
            opened = app.see("Ω") - app.launched
            app.idle(3)
            return opened * 1000, app.echoes(gap=0.03)[0]


def huge():
    flood = "echo Σ; for part in $(seq 20); do yes 'a line of output' | head -c 5000000; sleep 0.1; done; echo Σ"
    with stage(f'[checks]\nflood = "{flood}"') as scene:
        replies = iter([[("bash", {"command": "seq -f 'Δ line %g' 10000 > long.txt"})], "Done."])
        scene.model.answer = lambda request: next(replies)
        with App(scene, "--preset", "standard", "--permissions", "full", "Go.") as app:
            app.see("flood")
            figures = {"longest key echo while a check prints 100 MB, ms": app.echoes(20)[1]}
            app.idle(3)
            for name, key, mark in (("that check's output", F4, "Σ"), ("a 10,000-line diff", F5, "Δ")):
                app.type(key)
                app.idle(0.5)
                pressed = app.type("\r")
                figures[f"open {name}, ms"] = (app.see(mark) - pressed) * 1000
                app.type("\x1b")
                app.idle(0.5)
    return figures


def measure():
    figures = {}
    for name, size in {"empty": (0,), "2,000": (2000,), "20,000": (20000,), "20,000 and 64 lanes": (20000, 64)}.items():
        figures[f"{name}: open, ms"], figures[f"{name}: key echo p95, ms"] = resumed(*size)
    return figures | huge()


if __name__ == "__main__":
    got = report(measure)
    opening = got["2,000: open, ms"] / got["empty: open, ms"]
    echo = max(value for name, value in got.items() if name.endswith("p95, ms")) / got["empty: key echo p95, ms"]
    print(f"2,000 messages open in {opening:.2f} times an empty session; key echo is at worst {echo:.2f} times usual.")
    sys.exit(opening > 2 or echo > 1.5)
