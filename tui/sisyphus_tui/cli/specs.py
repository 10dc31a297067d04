"""`sisyphus validate` and `sisyphus run`."""

import argparse
import asyncio
import json
import os
import sys

from sisyphus_agents.engine.specs import Order, SpecRun, json_schema, load_spec, rehearse
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.text import count, encodable, headline, printable
from sisyphus_tui.cli.arguments import options_of

EXIT_CODES = {"verified": 0, "passing": 0, "limit": 4, "interrupted": 130}


def validate(args: argparse.Namespace) -> int:
    if args.schema == bool(args.spec):
        raise UsageError("Give either a spec to validate, or --schema.")
    if args.schema:
        print(json.dumps(json_schema(), indent=2))
    else:
        spec = load_spec(args.spec, str(args.spec))
        print(printable(encodable(f"{args.spec} is valid: {spec.title}, {count(len(spec.boulders), 'boulder')}.")))
    return 0


def run(args: argparse.Namespace) -> int:
    spec = load_spec(args.spec, str(args.spec))  # first, so that its faults are named even where no model is set
    options, order = options_of(args, unattended=True), Order(args.spec, args.section, args.output, spec)
    if args.dry_run:
        _list(rehearse(options, order))
        return 0
    from sisyphus_tui.headless.spec_run import run_spec

    return EXIT_CODES.get(asyncio.run(run_spec(options, order)), 1)


def _list(job: SpecRun) -> None:
    lines = [f"{job.spec.title} → {os.path.relpath(job.output)}"]
    for load in job.loads:
        lines.append(f"\n{load.boulder.name} (up to {count(job.spec.attempts(load.boulder), 'attempt')})")
        lines += [f"  reads {file.name}{' through the extractor' if file.is_long else ''}" for file in load.files]
        lines += [f"  {one.check}: {headline(one.description, 200)}" for one in load.boulder.criteria]
    print(printable(encodable("\n".join(lines))))
    for warning in job.warnings:
        print(printable(encodable(f"warning: {warning}")), file=sys.stderr)
