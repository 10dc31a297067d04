"""`sisyphus check`."""

import argparse
import asyncio
import sys

from sisyphus_agents.engine.check import check
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.proof import GREEN
from sisyphus_agents.protocol.text import encodable, printable
from sisyphus_tui.cli.arguments import options_of
from sisyphus_tui.cli.audience import is_read_by_a_person
from sisyphus_tui.headless import check_report
from sisyphus_tui.headless.progress import Progress
from sisyphus_tui.headless.turn import print_json


def run(args: argparse.Namespace) -> int:
    progress = Progress()

    def show(event: ev.Event) -> None:
        for line in progress.lines(event):
            print(line, file=sys.stderr)

    evidence = asyncio.run(check(options_of(args, unattended=True), args.base, args.review, show, waive=args.waive))
    proof = evidence.proof
    assert proof
    for warning in check_report.unused_waivers(args.waive, proof):
        print(printable(encodable(f"warning: {warning}")), file=sys.stderr)
    if args.json:
        print_json(check_report.as_json(evidence, proof))
    else:
        text = check_report.as_text(evidence, proof, tells_how_to_waive=is_read_by_a_person())
        print(printable(encodable(text)))
    return 0 if proof.status in GREEN else 3
