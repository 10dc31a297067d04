"""`sisyphus doctor`."""

import argparse
import asyncio

from sisyphus_agents.config.options import Options
from sisyphus_agents.engine.doctor import examine
from sisyphus_agents.engine.doctor_checks import examine_checks
from sisyphus_agents.protocol.text import count, encodable, printable
from sisyphus_tui.cli.arguments import options_of


def doctor(args: argparse.Namespace) -> int:
    faults = asyncio.run(_report(options_of(args), args.try_checks))
    print(f"\n{count(faults, 'fault')} to mend." if faults else "\nNo faults.")
    return 1 if faults else 0


async def _report(options: Options, try_checks: bool) -> int:
    faults = 0
    for findings in (examine(options), examine_checks(options, try_checks)):
        async for finding in findings:
            faults += finding.level == "fault"
            start = f"{finding.level:<6} {finding.topic:<8} "
            print(start + printable(encodable(finding.text)).replace("\n", "\n" + " " * len(start)), flush=True)
    return faults
