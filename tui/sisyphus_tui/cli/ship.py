"""`sisyphus ship`."""

import argparse
import sys

from sisyphus_agents.engine.report import render
from sisyphus_agents.engine.shipping.plan import Plan, Wishes, plan
from sisyphus_agents.engine.shipping.ship import NotProved, ship
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_tui.cli.arguments import options_of
from sisyphus_tui.cli.committing import agreed_message, agrees, can_ask, commit_lines, tell
from sisyphus_tui.headless.progress import Progress


def run(args: argparse.Namespace) -> int:
    wishes = Wishes(args.branch, args.message, args.draft, wants_request=not args.no_request)
    if can_ask():
        tell("Asking the remote, and preparing the commit…")
    planned = plan(options_of(args, unattended=True), args.id, wishes)
    tell(*(f"warning: {warning}" for warning in planned.warnings), *_steps(planned))
    if not _is_agreed(planned, asks=not args.yes):
        tell("Nothing was done.")
        return 1
    progress = Progress()

    def show(event: ev.Event) -> None:
        tell(*progress.lines(event))

    try:
        delivered = ship(planned, show)
    except NotProved as refusal:
        print(render(refusal.report, "text"))
        sys.stdout.flush()
        tell("Nothing was committed or pushed. Mend that, or add --draft to ship it as a draft that says what is open.")
        return 3
    tell(delivered.report.sentence)
    if not delivered.address:
        tell(f"Pushed {planned.route.branch}. The report for its pull request is in:")
    print(delivered.address or delivered.saved)
    return 0


def _steps(planned: Plan) -> list[str]:
    route, forge = planned.route, planned.forge
    lines = ["This will:"]
    if route.branch != planned.checkout.branch:
        lines.append(f"- make the branch {route.branch}, and switch to it")
    if planned.message:
        lines += commit_lines(planned.contents, planned.message)
    unless = "whatever the verdict" if planned.is_draft else "and stop unless it is verified or passing"
    lines.append(f"- prove the commit against {route.remote.name}/{route.target}, {unless}")
    lines.append(f"- push {route.branch} to {route.remote.name}")
    if not forge:
        lines.append("- save the report, and open no pull request; that takes `gh` or `glab`")
    elif planned.request:
        lines.append(f"- update the report in {planned.request.address}")
    else:
        kind = f"draft {forge.noun}" if planned.is_draft else forge.noun
        lines.append(f"- open a {kind} into {route.target} with `{forge.program}`")
    return lines


def _is_agreed(planned: Plan, *, asks: bool) -> bool:
    """`--yes` never speaks for work of the user's own."""
    if planned.users_work:
        tell("The branch would also carry work of yours that the remote lacks:")
        tell(*(f"- {line}" for line in planned.users_work))
        if not can_ask():
            raise Refusal("Nothing was done. Take that off the branch, push it yourself, or agree to it at a terminal.")
        if not agrees("Take that along?", by_default=False):
            return False
    if not (asks and can_ask()):
        return True
    if not planned.message:
        return agrees("Go ahead?", by_default=True)
    planned.message = agreed_message("Go ahead?", planned.message)
    return bool(planned.message)
