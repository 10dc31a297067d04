"""What each vendor's SDK costs at launch, at Enter and while a reply streams: python bench/sdks.py

It exits 1 if a prompt that is sent three seconds after launch takes more than 50 ms to leave.
"""

import sys
import time
from functools import partial

from stage import App, report, stage

from app import ESSAY

MODELS = {"openai": "deepseek/deepseek-flash", "anthropic": "anthropic/claude-sonnet-5-6"}
TYPING_SECONDS = 3
LONGEST_DELAY_MS = 50
AFTER_TYPING = "Enter to request, three seconds after launch, ms"


def launch(scene, model):
    """A built-in provider is used, so that its list of prices is loaded too."""
    provider = model.partition("/")[0]
    url = f"http://127.0.0.1:{scene.model.server_port}/v1"
    (scene.home / "config.toml").write_text(f'[providers.{provider}]\nbase_url = "{url}"\napi_key_env = "BENCH_KEY"')
    scene.env["BENCH_KEY"] = "dummy-key"
    scene.model.answer = lambda request: ESSAY if "An essay" in str(request["messages"]) else "Hello Δ\n"
    return App(scene, "--model", model)


def at_once(model):
    with stage() as scene, launch(scene, model) as app:
        echo = app.first_echo()
        app.type("Hello\r")
        app.see("Δ")
        arrived, _ = scene.model.arrivals[0]
        return {
            "launch to a key's echo, ms": echo * 1000,
            "launch to first request, ms": (arrived - app.launched) * 1000,
        }


def after_typing(model):
    with stage() as scene, launch(scene, model) as app:
        app.first_echo()
        app.type("Hello")
        app.idle(app.launched + TYPING_SECONDS - time.monotonic())
        entered = app.type("\r")
        app.see("Δ")
        arrived, _ = scene.model.arrivals[0]
        app.idle(1)
        before, _ = app.usage()
        app.type("An essay\r")
        app.see("Ω")
        app.idle(0.5)
        after, memory = app.usage()
        return {
            AFTER_TYPING: (arrived - entered) * 1000,
            "CPU from launch to the end of a short reply, ms": before * 1000,
            "CPU for a 40 KB reply, ms": (after - before) * 1000,
            "memory after it, MB": memory,
        }


def measure(model):
    return at_once(model) | after_typing(model)


if __name__ == "__main__":
    delays = []
    for sdk, model in MODELS.items():
        print(f"{sdk}, for {model}")
        delays.append(report(partial(measure, model))[AFTER_TYPING])
    sys.exit(max(delays) > LONGEST_DELAY_MS)
