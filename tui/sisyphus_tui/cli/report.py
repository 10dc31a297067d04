"""`sisyphus report`, and how any command prints a report."""

import argparse
import os
import sys
from pathlib import Path

from sisyphus_agents.config.places import Places
from sisyphus_agents.engine.report import render, report_of
from sisyphus_agents.protocol.report import Report, ReportFormat


def run(args: argparse.Namespace) -> int:
    print_report(report_of(Places.find(Path.cwd()), args.id), args.format)
    return 0


def print_report(report: Report, format: ReportFormat, advice: str = "") -> None:
    """`advice` goes above the last line, which in the text format is the verdict."""
    *body, last = render(report, format).split("\n")
    print(*body, *advice.splitlines(), last, sep="\n")
    if format == "github":
        _add_to_step_summary(render(report, "markdown"))


def _add_to_step_summary(markdown: str) -> None:
    if not (path := os.environ.get("GITHUB_STEP_SUMMARY")):
        return
    try:
        with open(path, "a", encoding="utf-8") as summary:
            summary.write(f"\n{markdown}\n")
    except OSError as error:  # the verdict still decides the exit code
        print(f"warning: the report was not added to $GITHUB_STEP_SUMMARY: {error.strerror}.", file=sys.stderr)
