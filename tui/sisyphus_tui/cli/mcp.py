"""`sisyphus mcp login` and `logout`."""

import argparse
import asyncio
import threading
import webbrowser

from sisyphus_agents.config.layers import load
from sisyphus_agents.engine import logins
from sisyphus_agents.protocol.text import printable
from sisyphus_tui.cli.arguments import options_of


def mcp(args: argparse.Namespace) -> int:
    config, name = load(options_of(args)), printable(args.server)
    if args.action == "login":
        asyncio.run(logins.log_in(config, args.server, _show))
        print(f"Logged in to {name}. Sessions that start from now on can use it.")
    elif asyncio.run(logins.log_out(config, args.server)):
        print(f"Logged out of {name}.")
    else:
        print(f"There was no login for {name}.")
    return 0


async def _show(url: str) -> None:
    print(f"Log in with your browser. If none opens, go to {url}", flush=True)
    threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()  # some block until they are closed
