"""A spec's run for a shell: each boulder's progress on stderr, and a closing table on stdout."""

import asyncio
import contextlib
import os
import sys
from dataclasses import dataclass

from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from sisyphus_agents.config.options import Options
from sisyphus_agents.engine.spec_session import SpecSession
from sisyphus_agents.engine.specs import Order, Report
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.commands import Interrupt
from sisyphus_agents.protocol.records import MAIN, LaneState, Status
from sisyphus_agents.protocol.text import encodable, headline, printable
from sisyphus_tui.headless.progress import Progress
from sisyphus_tui.headless.signals import on_stop

_MARKS = {"queued": "○", "finished": "✓", "failed": "✗", "cancelled": "–"}
_TONES = {"finished": "green", "passed": "green", "failed": "red", "flagged": "red", "aborted": "yellow"}


@dataclass
class _Row:
    name: str
    state: LaneState = "queued"
    phase: str = "queued"
    written: int = 0  # characters, in this phase
    cost: float | None = 0.0  # None once any request's price is unknown

    def enter_phase(self, state: LaneState, reason: str) -> None:
        self.state = state
        self.phase = headline(f"cancelled: {reason}" if state == "cancelled" else reason, 300)
        self.written = 0

    def charge(self, cost: float | None) -> None:
        self.cost = None if self.cost is None or cost is None else self.cost + cost


class Board:
    """The boulders as the events show them."""

    def __init__(self) -> None:
        self.rows: dict[str, _Row] = {}  # by the boulder's lane
        self._owners: dict[str, _Row] = {}  # by any lane
        self._progress = Progress()

    def apply(self, event: ev.Event, live: bool) -> list[str]:
        """Update the rows, and return the lines to print. A live display shows the phases by itself."""
        match event:
            case ev.LaneStarted():
                if event.parent == MAIN:
                    self.rows[event.id] = _Row(event.task)
                self._owners[event.id] = self.rows.get(event.id) or self._owners[event.parent]
            case ev.LaneChanged() if event.id in self.rows and event.reason:
                row = self.rows[event.id]
                row.enter_phase(event.state, event.reason)
                return [] if live else [f"{row.name}: {row.phase}"]
            case ev.Delta() if event.agent in self._owners:
                self._owners[event.agent].written += len(event.text)
            case ev.Replied() | ev.Charged() if event.agent in self._owners:
                self._owners[event.agent].charge(event.cost)
            case ev.Retrying() | ev.Notice(level="warning" | "error"):
                return self._progress.lines(event)
        return []

    def now(self) -> Table:
        table = Table.grid(padding=(0, 2))
        for row in self.rows.values():
            name = Text(f"{_MARKS.get(row.state, '●')} {headline(row.name, 30)}", _TONES.get(row.state, ""))
            table.add_row(
                name, Text(headline(row.phase, 40)), Text(f"{row.written:,} chars" * bool(row.written), "dim")
            )
        return table

    def closing(self, report: Report, lanes: dict[str, str]) -> Table:
        table = Table("Boulder", "Status", "Attempts", "Cost", box=None, pad_edge=False)
        for one in report.boulders:
            cost = row.cost if (row := self.rows.get(lanes.get(one.name, ""))) else 0.0
            table.add_row(Text(one.name), Text(one.status, _TONES[one.status]), str(one.attempts), _dollars(cost))
        return table


async def run_spec(options: Options, order: Order) -> Status:
    """Run a spec, show its progress and its results, and return how it ended."""
    session = await SpecSession.open(options)
    board = Board()
    try:
        run = await session.start(order)
        on_stop(lambda: session.submit(Interrupt(everything=True)))
        ended = await _show_progress(session, board)
    finally:
        await session.close()
    if not run.report:
        print(printable(f"sisyphus: {ended.reason or ended.status}"), file=sys.stderr)
        return ended.status
    Console().print(board.closing(run.report, run.lanes))
    lines = [f"{boulder.name}: {boulder.reason}" for boulder in run.report.boulders if boulder.reason]
    lines.append(f"{run.report.summary()}. Cost: {_dollars(session.cost)}.")
    lines += [f"Document: {os.path.relpath(run.job.output)}", f"Report: {os.path.relpath(run.job.report)}"]
    print(printable(encodable("\n".join(["", *lines]))))
    return ended.status


async def _show_progress(session: SpecSession, board: Board) -> ev.TurnEnded:
    """Show the events on stderr until the turn ends, and return its end. A terminal gets a live table."""
    errors = Console(stderr=True)
    live = Live(console=errors, auto_refresh=False, transient=True) if errors.is_interactive else None
    with live or contextlib.nullcontext():
        async for batch in session.events():
            for event in batch:
                for line in board.apply(event, bool(live)):
                    print(line, file=sys.stderr)
            if ends := [event for event in batch if isinstance(event, ev.TurnEnded)]:
                return ends[0]
            if live:
                live.update(board.now(), refresh=True)
                await asyncio.sleep(0.05)  # a fast stream's deltas gather into one frame
    return ev.TurnEnded("interrupted")


def _dollars(cost: float | None) -> str:
    return "unknown" if cost is None else f"${cost:.4f}"
