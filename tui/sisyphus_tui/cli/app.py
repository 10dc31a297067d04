"""Starts the terminal app."""

import argparse
import sys

from sisyphus_agents.config.layers import load
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_tui.cli.arguments import options_of


def launch(args: argparse.Namespace) -> int:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UsageError("The app needs a terminal. For scripts and pipes, use `sisyphus exec PROMPT`.")
    from sisyphus_tui.app.launch import run

    options = options_of(args, watch=True)
    if args.demo or run(options, load(options), args.prompt) == "demo":
        from sisyphus_tui.demo import PROMPT, stage

        with stage() as scratch:
            run(scratch, load(scratch), PROMPT, demo=True)
    return 0


def log_in(args: argparse.Namespace) -> int:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UsageError("--login needs a terminal. Without one, set `model` in config.toml and the key's variable.")
    from sisyphus_tui.app.login import LoginApp

    options = options_of(args)
    (app := LoginApp(options, load(options))).run()
    print(f"{app.model} is set up." if app.model else "Nothing was set up.")
    return 0 if app.model else 1


def version(args: argparse.Namespace) -> int:
    from importlib.metadata import version

    print(f"sisyphus-tui {version('sisyphus-tui')}")
    return 0
