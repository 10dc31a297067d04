"""`sisyphus check`."""

import argparse
import asyncio
import sys

from sisyphus_agents.engine.check import check, report_text
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.records import Evidence
from sisyphus_agents.protocol.text import clip, printable
from sisyphus_tui.cli.arguments import options_of
from sisyphus_tui.headless.progress import Progress
from sisyphus_tui.headless.turn import print_json

_SHOWN_FAILURES = 3


def run(args: argparse.Namespace) -> int:
    progress = Progress()

    def show(event: ev.Event) -> None:
        for line in progress.lines(event):
            print(line, file=sys.stderr)

    evidence = asyncio.run(check(options_of(args, unattended=True), args.base, args.review, show))
    proof = evidence.proof
    assert proof
    if args.json:
        print_json({"type": "result", "status": proof.status, "reason": proof.reason, "proof": proof})
    else:
        print(printable("\n".join(filter(None, [*_outputs(evidence), report_text(evidence), proof.sentence]))))
    return 0 if proof.status == "verified" else 3


def _outputs(evidence: Evidence) -> list[str]:
    tests = [
        (test.name, test.output) for test in (evidence.proof.tests if evidence.proof else ()) if test.effect == "broken"
    ]
    checks = [
        (one.name, one.output) for one in evidence.checks if one.state in ("failed", "blocked") and not one.by_test
    ]
    return [f"── {name}\n{clip(output, 2_000).strip()}\n" for name, output in (*checks, *tests[:_SHOWN_FAILURES])]
