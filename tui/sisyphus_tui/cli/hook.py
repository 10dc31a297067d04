"""`sisyphus hook`."""

import argparse
import sys
from pathlib import Path

from sisyphus_agents.config.other_agents import OTHER_AGENTS
from sisyphus_agents.config.places import Places
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.text import encodable, printable


def hook(args: argparse.Namespace) -> int:
    if args.action == "trust":
        return _trust()
    if not args.agent:
        raise UsageError(f"Name the agent: sisyphus hook {args.action} {' or '.join(OTHER_AGENTS)}.")
    return _run(args) if args.action == "run" else _change_settings(args)


def _run(args: argparse.Namespace) -> int:
    from sisyphus_agents.engine.hook.run import answer

    if sys.stdin.isatty():
        raise UsageError(f"The agent runs this itself, once you have run `sisyphus hook install {args.agent}`.")
    if said := answer(OTHER_AGENTS[args.agent], sys.stdin.buffer.read(), review=args.review).encode():
        print(said)
    return 0


def _change_settings(args: argparse.Namespace) -> int:
    from sisyphus_agents.engine.hook.install import install, uninstall

    agent = OTHER_AGENTS[args.agent]
    places = Places.find(Path.cwd())
    if args.action == "install":
        lines = install(agent, places, in_project=args.project, review=args.review)
    else:
        lines = uninstall(agent, places, in_project=args.project)
    print(printable(encodable("\n".join(lines))))
    return 0


def _trust() -> int:
    from sisyphus_agents.config.trust import trust

    places = Places.find(Path.cwd())
    trust(places)
    print(
        printable(encodable(f"{places.root} is trusted: its checks run with no sandbox too, and its settings apply."))
    )
    return 0
