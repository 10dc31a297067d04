"""`sisyphus completion`: a script for the user's shell, made from the parsers themselves."""

import argparse
from pathlib import Path

import shtab

from sisyphus_tui.cli.arguments import SUBCOMMANDS, app_parser, subcommand_parser


def completion(args: argparse.Namespace) -> int:
    # The real parsers stand apart, because the app takes a free prompt. Completion needs them as one tree.
    root = argparse.ArgumentParser("sisyphus", add_help=False)
    for action in app_parser()._actions:
        if action.option_strings:
            root._add_action(action)
    commands = root.add_subparsers()
    parsers = [
        commands.add_parser(name, help=purpose, parents=[subcommand_parser(name)], add_help=False)
        for name, (_, purpose) in SUBCOMMANDS.items()
    ]
    for action in (action for parser in (root, *parsers) for action in parser._actions):
        if action.type is Path or action.metavar == "PATH":
            vars(action)["complete"] = shtab.FILE
    print(shtab.complete(root, args.shell))
    return 0
