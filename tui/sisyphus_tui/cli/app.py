"""Starts the terminal app."""

import argparse
import sys
from typing import Literal

from sisyphus_agents.client.process import start_host
from sisyphus_agents.config.garbage import pause_collection
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_tui.app import typeahead
from sisyphus_tui.app.textual_loading import load_textual
from sisyphus_tui.cli.arguments import options_of


def launch(args: argparse.Namespace) -> int:
    return _run(args, args.prompt, "", demo=args.demo)


def board(args: argparse.Namespace) -> int:
    return _run(args, None, "board")


def attach(args: argparse.Namespace) -> int:
    args.resume = args.id
    return _run(args, None, "attach")


@typeahead.kept()
def _run(
    args: argparse.Namespace, prompt: str | None, start: Literal["", "board", "attach"], demo: bool = False
) -> int:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UsageError("The app needs a terminal. For scripts and pipes, use `sisyphus exec PROMPT`.")
    pause_collection()
    host = None if demo or start == "attach" else start_host()  # it loads on another core while the app does
    load_textual()
    from sisyphus_agents.config.sources import read_sources
    from sisyphus_tui.app.launch import run

    options = options_of(args, watch=True)
    if demo or run(options, read_sources(options), prompt, start=start, host=host) == "demo":
        from sisyphus_tui.demo import PROMPT, stage

        with stage() as scratch:
            run(scratch, read_sources(scratch), PROMPT, demo=True)
    return 0


def log_in(args: argparse.Namespace) -> int:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UsageError("--login needs a terminal. Without one, set `model` in config.toml and the key's variable.")
    from sisyphus_agents.config.layers import load
    from sisyphus_agents.config.sources import read_sources
    from sisyphus_tui.app.login import LoginApp

    load(options := options_of(args))  # a fault in it is named before the screen is taken
    (app := LoginApp(options, read_sources(options))).run()
    print(f"{app.model} is set up." if app.model else "Nothing was set up.")
    return 0 if app.model else 1


def version(args: argparse.Namespace) -> int:
    from importlib.metadata import version

    print(f"sisyphus-tui {version('sisyphus-tui')}")
    return 0
