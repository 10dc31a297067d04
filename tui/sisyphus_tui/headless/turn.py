"""One turn for a script: the answer or JSON events on stdout, progress on stderr."""

import asyncio
import signal
import sys

import msgspec

from sisyphus_agents.config.options import Options
from sisyphus_agents.engine.session import Session
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.commands import Interrupt, Prompt
from sisyphus_agents.protocol.proof import Proof
from sisyphus_agents.protocol.records import Evidence, Status
from sisyphus_agents.protocol.text import printable
from sisyphus_tui.headless.progress import Progress
from sisyphus_tui.headless.signals import STOP_SIGNALS, on_stop


async def run_turn(options: Options, prompt: str, as_json: bool) -> Status:
    stop = asyncio.Event()
    on_stop(stop.set)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    session = await Session.open(options)
    try:
        session.submit(Prompt(prompt))
        stopper = asyncio.create_task(_interrupt_on(stop, session))
        ended, proof = await _follow(session, as_json)
        stopper.cancel()
    finally:
        await session.close()
    if as_json:
        result = {"status": ended.status, "text": ended.text, "session": session.id, "cost_usd": session.cost}
        more = {"reason": ended.reason, "proof": proof}
        print_json({"type": "result", **result, **{key: value for key, value in more.items() if value}})
    elif ended.text:
        print(printable(ended.text))
    return ended.status


async def _interrupt_on(stop: asyncio.Event, session: Session) -> None:
    await stop.wait()
    session.submit(Interrupt(everything=True))


async def _follow(session: Session, as_json: bool) -> tuple[ev.TurnEnded, Proof | None]:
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
                for one in evidence.findings:
                    print(printable(one.sentence), file=sys.stderr)
                for flag in (*evidence.flags, *(evidence.proof.not_run if evidence.proof else ())):
                    print(printable(f"note: {flag}"), file=sys.stderr)
            if not as_json or isinstance(event, ev.Notice | ev.TurnEnded):
                for line in progress.lines(event):
                    print(line, file=sys.stderr)
        if not session.in_turn and max(event.seq for event in batch) >= session.seq:
            break
    return ended, evidence.proof


def print_json(value: object) -> None:
    # U+2028 and its kin are legal in JSON, but end a line for many readers.
    line = msgspec.json.encode(value)
    for separator in "\x85\u2028\u2029":
        line = line.replace(separator.encode(), b"\\u%04x" % ord(separator))
    sys.stdout.buffer.write(line + b"\n")
    sys.stdout.buffer.flush()
