"""`sisyphus completion`: a script for the user's shell, made from the parsers themselves."""

import argparse

import shtab

from sisyphus_tui.cli.arguments import SUBCOMMANDS, app_parser, subcommand_parser


def completion(args: argparse.Namespace) -> int:
    # The real parsers stand apart, because the app takes a free prompt. Completion needs them as one tree.
    app = app_parser(takes_prompt=False)
    subcommands = {name: subcommand_parser(name) for name in SUBCOMMANDS}
    for parser in (app, *subcommands.values()):
        for action in parser.path_arguments:
            vars(action)["complete"] = shtab.FILE
    root = argparse.ArgumentParser("sisyphus", parents=[app], add_help=False)
    commands = root.add_subparsers()
    for name, (_, purpose) in SUBCOMMANDS.items():
        commands.add_parser(name, help=purpose, parents=[subcommands[name]], add_help=False)
    print(shtab.complete(root, args.shell))
    return 0
