"""One turn for a script: the answer or JSON events on stdout, progress on stderr."""

import asyncio
import signal
import sys

import msgspec

from sisyphus_agents.client.client import Client
from sisyphus_agents.config.options import Options
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.board import TurnOutcome
from sisyphus_agents.protocol.commands import Command, Interrupt
from sisyphus_agents.protocol.example_text import example_lines
from sisyphus_agents.protocol.proof import Proof
from sisyphus_agents.protocol.proof_notes import notes_of
from sisyphus_agents.protocol.records import Evidence, Status
from sisyphus_agents.protocol.text import printable
from sisyphus_tui.headless.progress import Progress
from sisyphus_tui.headless.signals import STOP_SIGNALS, on_stop


async def run_turn(options: Options, command: Command, as_json: bool, task: str = "") -> Status:
    """`task` is the session that the result names, where the turn is no session's own."""
    stop = asyncio.Event()
    on_stop(stop.set)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    session = await Client.opened(options, embedded=True)
    try:
        await session.submit(command)
        stopper = asyncio.create_task(_interrupt_on(stop, session))
        ended, proof = await _follow(session, as_json)
        stopper.cancel()
    finally:
        await session.close()
    outcome = TurnOutcome(task or session.id, ended.status, ended.text, ended.reason, session.cost, proof)
    print_outcome(outcome, as_json)
    return ended.status


def print_outcome(outcome: TurnOutcome, as_json: bool) -> None:
    if as_json:
        result = {"status": outcome.status, "text": outcome.text, "session": outcome.session, "cost_usd": outcome.cost}
        more = {"reason": outcome.reason, "proof": outcome.proof}
        print_json({"type": "result", **result, **{key: value for key, value in more.items() if value}})
    elif outcome.text:
        print(printable(outcome.text))


async def _interrupt_on(stop: asyncio.Event, session: Client) -> None:
    await stop.wait()
    session.send(Interrupt(everything=True))


async def _follow(session: Client, as_json: bool) -> tuple[ev.TurnEnded, Proof | None]:
    """Print the session's events until it is at rest, and return how its turn ended, with the proof."""
    progress, evidence = Progress(), Evidence()
    ended = ev.TurnEnded("answered")
    async for batch in session.events(after=session.opened_at):
        for event in batch:
            if as_json:
                print_json(event)
            if isinstance(event, ev.EvidenceChanged):
                evidence = event.evidence
            if isinstance(event, ev.TurnEnded):
                ended = event
                _print_findings_and_notes(evidence)
            if not as_json or isinstance(event, ev.Notice | ev.TurnEnded):
                for line in progress.lines(event):
                    print(line, file=sys.stderr)
        if not session.in_turn and max(event.seq for event in batch) >= session.seq:
            break
    return ended, evidence.proof


def _print_findings_and_notes(evidence: Evidence) -> None:
    notes = [*evidence.flags, *(notes_of(evidence.proof) if evidence.proof else ())]
    for example in example_lines(evidence.proof) if evidence.proof else ():
        print(printable(example), file=sys.stderr)
    for finding in evidence.findings:
        print(printable(finding.sentence), file=sys.stderr)
    for note in notes:
        print(printable(f"note: {note}"), file=sys.stderr)


def print_json(value: object) -> None:
    # U+2028 and its kin are legal in JSON, but end a line for many readers.
    line = msgspec.json.encode(value)
    for separator in "\x85\u2028\u2029":
        line = line.replace(separator.encode(), b"\\u%04x" % ord(separator))
    sys.stdout.buffer.write(line + b"\n")
    sys.stdout.buffer.flush()
