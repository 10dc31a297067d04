"""`sisyphus check`."""

import argparse
import asyncio
import sys
from collections.abc import Sequence

from sisyphus_agents.engine.check import check
from sisyphus_agents.engine.report import as_plain_log
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.limits import PROMPT_BYTES
from sisyphus_agents.protocol.proof import GREEN, Finding
from sisyphus_agents.protocol.text import encodable, printable
from sisyphus_tui.cli.arguments import options_of
from sisyphus_tui.cli.audience import is_read_by_a_person
from sisyphus_tui.cli.report import print_report
from sisyphus_tui.headless.progress import Progress


def run(args: argparse.Namespace) -> int:
    progress = Progress()

    def tell(text: str) -> None:
        shown = printable(encodable(text))
        print(as_plain_log(shown) if args.format == "github" else shown, file=sys.stderr)

    def show(event: ev.Event) -> None:
        for line in progress.lines(event):
            tell(line)

    options = options_of(args, unattended=True)
    request = "" if args.request is None else _read_request(args.request)
    report = asyncio.run(check(options, args.base, args.review, show, waive=args.waive, request=request))
    findings = report.evidence.findings
    for warning in _unused_waivers(args.waive, findings):
        tell(f"warning: {warning}")
    tells_how_to_waive = args.format == "text" and is_read_by_a_person()
    print_report(report, args.format, advice=_how_to_waive(findings) if tells_how_to_waive else "")
    return 0 if report.status in GREEN else 3


def _read_request(given: str) -> str:
    """Return these words, or those of the file that `@FILE` names. Raises UsageError."""
    text = given
    if given.startswith("@"):
        path = given.removeprefix("@")
        try:
            with open(path, encoding="utf-8-sig") as file:
                text = file.read(PROMPT_BYTES + 1)
        except OSError as error:
            raise UsageError(f"The request {path} cannot be read: {error.strerror}.") from None
        except UnicodeError:
            raise UsageError(f"The request {path} is not UTF-8 text. Convert it first.") from None
    if not text.strip():
        raise UsageError("The request is empty.")
    if len(encodable(text).encode()) > PROMPT_BYTES:
        raise UsageError(f"The request is over the limit of {PROMPT_BYTES:,} bytes.")
    return encodable(text.strip())


def _unused_waivers(ids: Sequence[str], findings: Sequence[Finding]) -> list[str]:
    """Return a warning for each of these ids that waived nothing."""
    by_id = {finding.id: finding for finding in findings}
    warnings = []
    for id in dict.fromkeys(ids):
        if id not in by_id:
            warnings.append(f"--waive {id}: no finding has this id.")
        elif by_id[id].kind == "broken":
            warnings.append(f"--waive {id}: a broken test cannot be waived.")
    return warnings


def _how_to_waive(findings: Sequence[Finding]) -> str:
    waivable = [finding.id for finding in findings if finding.is_open and finding.kind != "broken"]
    if not waivable:
        return ""
    id = waivable[0]
    return (
        f"To accept a finding, run this again with `--waive {id}`.\n"
        f"With --base, the line `Waive: {id}` at the end of a commit message on the branch does the same."
    )
