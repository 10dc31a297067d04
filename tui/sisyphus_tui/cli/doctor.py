"""`sisyphus doctor`."""

import argparse
import asyncio

from sisyphus_agents.config.options import Options
from sisyphus_agents.engine.doctor import examine
from sisyphus_agents.protocol.text import count, encodable, printable
from sisyphus_tui.cli.arguments import options_of


def doctor(args: argparse.Namespace) -> int:
    faults = asyncio.run(_report(options_of(args)))
    print(f"\n{count(faults, 'fault')} to mend." if faults else "\nNo faults.")
    return 1 if faults else 0


async def _report(options: Options) -> int:
    faults = 0
    async for finding in examine(options):
        faults += finding.level == "fault"
        start = f"{finding.level:<6} {finding.topic:<8} "
        print(start + printable(encodable(finding.text)).replace("\n", "\n" + " " * len(start)), flush=True)
    return faults
