"""What stands under a lane's name: its latest steps and words, or how it ended."""

import re

from rich.cells import cell_len

from sisyphus_agents.protocol.text import headline, last_lines
from sisyphus_tui.app.drawing.lines import ending, line, wrapped
from sisyphus_tui.app.drawing.spans import Line, Span, Spans
from sisyphus_tui.state import LaneView
from sisyphus_tui.state.entries import CallEntry, Streamed
from sisyphus_tui.state.plain_words import tool_words

MARKDOWN_SIGNS = re.compile(r"\*\*|`|(?<!\S)#+ ")
LIST_MARK = re.compile(r"^\s*(?:[-*•]|\d+[.)])\s+")
STRIDE_CHARS = 600  # a long reply is wrapped from a point that moves in such strides, so its lines keep still
LATEST_ENTRIES = 12


def news(lane: LaneView, width: int, doing: str = "") -> Spans:
    """Return one line on a lane: its task while it is queued, then what it is doing, and at last how it ended."""
    if lane.state == "queued":
        return (Span(_task(lane), "muted"),)
    if not lane.live:
        return _how_it_ended(lane)
    transcript = lane.transcript
    latest = "".join(last_lines(transcript.output, 1)).strip() or _plain(transcript.tail)
    room_for_doing = width * 3 // 5 if latest else width
    doing = headline(doing, max(8, room_for_doing))
    lead = Span(f"{doing}  " if doing else "", _doing_tone(lane))
    words = ending(latest, width - cell_len(lead.text)) if latest else _task(lane)
    return lead, Span(words, "" if transcript.doing == "writing" else "muted")


def _how_it_ended(lane: LaneView) -> Spans:
    """Return why a lane ended, and the start of its report."""
    reason = headline(lane.reason, 200)
    report = _plain(headline(lane.report, 200) or lane.transcript.tail) or _task(lane)
    tone = "error" if lane.state == "failed" else ""
    return Span(f"{reason}  " if reason else "", tone), Span("" if report == reason else report, "muted")


def last_line(lane: LaneView) -> Span:
    """Return what a finished lane folds to: the last line of its report that has words."""
    lines = reversed(lane.report[-STRIDE_CHARS * 4 :].splitlines())
    words = LIST_MARK.sub("", next((text for text in lines if re.search(r"\w", text)), ""))
    return Span(_plain(headline(lane.reason or words, 200)) or _task(lane), "muted")


def tail_lines(lane: LaneView, width: int, most: int, doing: str, margin: str) -> list[Line]:
    """Of a lane at work: its task, and under that as much of the latest as fits."""
    latest = _latest(lane, width, most - 1, margin) if most > 1 else []
    if most < 2 or not (latest or lane.transcript.output):
        return [line(margin, *news(lane, width, doing))]
    if most == 2:
        latest = [line(margin, *news(lane, width, doing))]
    elif doing:
        latest.append(line(margin, Span(doing, _doing_tone(lane))))
        output = last_lines(lane.transcript.output, most - 2)
        latest += [line(margin, Span("│ ", "faint"), Span(text, "muted")) for text in output]
    return [line(margin, Span(_task(lane), "muted italic")), *latest[1 - most :]]


def _latest(lane: LaneView, width: int, wanted: int, margin: str) -> list[Line]:
    lines: list[Line] = []
    for entry in reversed(lane.transcript.entries[-LATEST_ENTRIES:]):
        if isinstance(entry, CallEntry) and entry.state != "running":
            mark = Span("▸ ", "muted") if entry.state == "ok" else Span("✗ ", "error")
            lines.insert(
                0, line(margin, mark, Span(headline(f"{tool_words(entry.name)} {entry.summary}", 200), "muted"))
            )
        elif isinstance(entry, Streamed):
            start = max(0, len(entry.text) // STRIDE_CHARS - 1) * STRIDE_CHARS
            tone = "" if entry.live and entry.kind == "text" else "muted"
            if words := " ".join(_plain(entry.text[start:]).split()):
                lines[:0] = wrapped(words, width + len(margin), tone, (Span(margin),), most=STRIDE_CHARS)[-wanted:]
        if len(lines) >= wanted:
            break
    return lines


def _doing_tone(lane: LaneView) -> str:
    return "warning" if lane.transcript.retry else "secondary"


def _task(lane: LaneView) -> str:
    return headline(lane.started.task, 200)


def _plain(text: str) -> str:
    return MARKDOWN_SIGNS.sub("", text)
