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
    cost: float | None = 0.0


class Board:
    """The boulders as the events show them."""

    def __init__(self) -> None:
        self.rows: dict[str, _Row] = {}  # by the boulder's lane
        self._owners: dict[str, _Row] = {}  # by any lane
        self._progress = Progress()

    def apply(self, event: ev.Event, live: bool) -> list[str]:
        """Gives the lines to print; a live display shows the phases by itself."""
        match event:
            case ev.LaneStarted():
                if event.parent == MAIN:
                    self.rows[event.id] = _Row(event.task)
                self._owners[event.id] = self.rows.get(event.id) or self._owners[event.parent]
            case ev.LaneChanged() if (row := self.rows.get(event.id)) and event.reason:
                phase = f"cancelled: {event.reason}" if event.state == "cancelled" else event.reason
                row.state, row.phase, row.written = event.state, headline(phase, 300), 0
                return [] if live else [f"{row.name}: {row.phase}"]
            case ev.Delta() if row := self._owners.get(event.agent):
                row.written += len(event.text)
            case ev.Replied() | ev.Charged() if row := self._owners.get(event.agent):
                row.cost = None if None in (row.cost, event.cost) else (row.cost or 0) + (event.cost or 0)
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
    session = await SpecSession.open(options)
    board, errors = Board(), Console(stderr=True)
    live = Live(console=errors, auto_refresh=False, transient=True) if errors.is_interactive else None
    ended = ev.TurnEnded("interrupted")
    try:
        run = await session.start(order)
        on_stop(lambda: session.submit(Interrupt(everything=True)))
        with live or contextlib.nullcontext():
            async for batch in session.events():
                for line in (line for event in batch for line in board.apply(event, bool(live))):
                    print(line, file=sys.stderr)
                if ends := [event for event in batch if isinstance(event, ev.TurnEnded)]:
                    ended = ends[0]
                    break
                if live:
                    live.update(board.now(), refresh=True)
                    await asyncio.sleep(0.05)  # a fast stream's deltas gather into one frame
    finally:
        await session.close()
    if not run.report:
        print(printable(f"sisyphus: {ended.reason or ended.status}"), file=sys.stderr)
        return ended.status
    Console().print(board.closing(run.report, run.lanes))
    lines = [f"{one.name}: {one.reason}" for one in run.report.boulders if one.reason]
    lines.append(f"{run.report.summary()}. Cost: {_dollars(session.cost)}.")
    lines += [f"Document: {os.path.relpath(run.job.output)}", f"Report: {os.path.relpath(run.job.report)}"]
    print(printable(encodable("\n".join(["", *lines]))))
    return ended.status


def _dollars(cost: float | None) -> str:
    return "unknown" if cost is None else f"${cost:.4f}"
