"""How each kind of transcript entry looks, folded and unfolded."""

import json
import re

from sisyphus_agents.protocol.processes import CommandEnd
from sisyphus_agents.protocol.records import Status
from sisyphus_agents.protocol.text import count, headline, last_lines
from sisyphus_tui.app.drawing.lines import joined
from sisyphus_tui.app.drawing.spans import Span, Spans
from sisyphus_tui.app.transcript.blocks import Block, plain_blocks, row
from sisyphus_tui.app.transcript.diffs import diff_blocks, tally
from sisyphus_tui.app.words import duration, line_counts
from sisyphus_tui.state.entries import CallEntry, Entry, Note, Said, Streamed, TurnResult
from sisyphus_tui.state.plain_words import tool_words

_SHORT_MESSAGE_LINES, _SHORT_MESSAGE_CHARS, _SHORT_DIFF_LINES, _SHORT_DIFF_CHARS = 12, 1_500, 24, 3_000
_LIVE_LINES = 5
_FOLDED_CHARS = 10_000  # of a long message, in which its words are looked for
_FENCED = re.compile(r"\n(`{3,}+)[^\n]*+\n.*?\n\1$", re.DOTALL | re.MULTILINE)
_INDENT: Span = Span("  ", "")
_QUOTED: Span = Span("  │ ", "faint")
_NOTES = {
    "info": ("· ", "muted"),
    "warning": ("! ", "warning"),
    "error": ("✗ ", "error"),
    "retry": ("↻ ", "warning"),
    "compaction": ("≡ ", "muted"),
    "round": ("↺ ", "primary"),
    "approve": ("✓ ", "success"),
    "reject": ("✗ ", "warning"),
    "revise": ("↺ ", "accent"),
    "shipped": ("↑ ", "success"),
}
_OUTCOMES: dict[Status, tuple[str, str]] = {
    "answered": ("· ", "muted"),
    "verified": ("✓ ", "success"),
    "passing": ("✓ ", "muted"),
    "improved": ("↑ ", "warning"),
    "unverified": ("? ", "warning"),
    "error": ("✗ ", "error"),
    "failed": ("✗ ", "error"),
    "needs-approval": ("◆ ", "warning"),
    "limit": ("! ", "warning"),
    "interrupted": ("■ ", "warning"),
}


def blocks_of(entry: Entry, unfolded: bool) -> list[Block]:
    """Of every entry but a reply, which is Markdown."""
    match entry:
        case Said():
            return _message(entry, unfolded)
        case Streamed():
            return _reasoning(entry, unfolded)
        case CallEntry():
            return _call(entry, unfolded)
        case Note():
            mark, role = _NOTES[entry.kind]
            shown = plain_blocks(entry.text, role, _INDENT, mark=Span(mark, role))
            return shown + plain_blocks(entry.detail, "muted", _QUOTED) if unfolded and entry.detail else shown
        case TurnResult():
            return _outcome(entry)
    return []


def searchable(entry: Entry) -> str:
    """All that an entry could show."""
    match entry:
        case Said():
            return f"{entry.label}\n{entry.text}"
        case Streamed():
            return entry.text
        case CallEntry():
            return f"{tool_words(entry.name)} {entry.summary}\n{_arguments(entry)}\n{entry.diff}\n{entry.result}"
        case Note():
            return f"{entry.text}\n{entry.detail}"
        case TurnResult():
            return " ".join((entry.status, entry.reason, *entry.bad_citations))
    return ""


def _arrow(unfolded: bool) -> str:
    return "▾ " if unfolded else "▸ "


def _message(said: Said, unfolded: bool) -> list[Block]:
    if said.source not in ("user", "parent"):
        head = row(Span(_arrow(unfolded), "secondary"), Span(said.label or headline(said.text, 200), "secondary"))
        return [head, *plain_blocks(said.text, "muted", _QUOTED)] if unfolded else [head]
    bar = Span("▌ ", "band primary" if said.source == "user" else "band faint")
    text = said.text.rstrip()
    shown, notes = text, [count(said.images, "image")] if said.images else []
    if not unfolded:
        if said.label:
            shown = said.label
        elif _is_long(text):
            shown = _folded(text)
            notes.insert(0, f"▸ {count(len(text.splitlines()), 'line')}, {count(len(text), 'character')}")
    blocks = plain_blocks(shown, "", bar, "band")
    return blocks + plain_blocks(" · ".join(notes), "muted", bar, "band") if notes else blocks


def _is_long(text: str) -> bool:
    return text.count("\n") >= _SHORT_MESSAGE_LINES or len(text) > _SHORT_MESSAGE_CHARS


def _folded(text: str) -> str:
    """Quoted code gives way first, so that the user's own words stay."""
    words = _FENCED.sub(" …", text[:_FOLDED_CHARS])
    if _is_long(words) or len(text) > _FOLDED_CHARS:
        return "\n".join(words[: _SHORT_MESSAGE_CHARS // 3].split("\n")[: _SHORT_MESSAGE_LINES // 2]) + " …"
    return words


def _reasoning(thought: Streamed, unfolded: bool) -> list[Block]:
    if not (text := thought.text.strip()):
        return []
    mark, verb = Span(_arrow(unfolded), "faint"), Span("thinking" if thought.live else "thought", "muted")
    if unfolded:
        return [row(mark, verb), *plain_blocks(text, "muted italic", _QUOTED)]
    gist = text[-300:].rpartition("\n")[2].rpartition(". ")[2] if thought.live else text
    return [row(mark, verb, Span("  " + headline(gist, 300).replace("**", ""), "muted italic"))]


def _call(call: CallEntry, unfolded: bool) -> list[Block]:
    indent = "  " * call.depth
    several_files = call.diff.count("\n+++ ") > 1
    diff = diff_blocks(call.diff, len(indent) + 2, name_files=several_files) if call.diff else []
    body = _whole_call(call, diff, indent) if unfolded else _gist_of_call(call, diff, indent)
    return [_call_heading(call, diff, indent, unfolded), *body]


def _call_heading(call: CallEntry, diff: list[Block], indent: str, unfolded: bool) -> Block:
    marks = {"running": ("● ", "warning"), "ok": (_arrow(unfolded), "success"), "failed": ("✗ ", "error")}
    mark, role = marks[call.state]
    end: Spans = ()
    if diff:
        end = (Span(" ", ""), *line_counts(*tally(diff)))
    elif call.images:
        end = (Span(f"  {count(call.images, 'image')}", "muted"),)
    name = Span("!" if call.by_user else tool_words(call.name), "bold")
    summary = Span(f" {call.summary[:500]}", "" if call.by_user else "muted")
    return row(Span(indent + mark, role), name, summary, end=end)


def _whole_call(call: CallEntry, diff: list[Block], indent: str) -> list[Block]:
    """Show the diff of a call or else its arguments, and then all that it gave."""
    quoted = Span(indent + _QUOTED[0], _QUOTED[1])
    role = "" if call.by_user else "muted"
    blocks = list(diff)
    if not diff and (arguments := _arguments(call)):
        blocks += plain_blocks(arguments, "secondary", quoted)
    if call.result.strip():
        blocks += plain_blocks(call.result, role, quoted)
    if call.output:
        blocks += plain_blocks(call.output, role, quoted)
    return blocks


def _gist_of_call(call: CallEntry, diff: list[Block], indent: str) -> list[Block]:
    """Show the first that a folded call has of: live output, a command's end, an error, and a short diff."""
    if call.output:
        quoted = Span(indent + _QUOTED[0], _QUOTED[1])
        return [row(quoted, Span(text, "muted")) for text in last_lines(call.output, _LIVE_LINES)]
    if call.ran:
        return [row(Span(f"{indent}  └ ", "faint"), *_command_end(call.ran))]
    if call.state == "failed":
        first_line = call.result.lstrip().partition("\n")[0]
        return plain_blocks(headline(first_line, 240), "error", Span(indent + "  ", "")) if first_line else []
    is_short = call.diff.count("\n") <= _SHORT_DIFF_LINES and len(call.diff) <= _SHORT_DIFF_CHARS
    return diff if is_short else []


def _command_end(end: CommandEnd) -> Spans:
    if end.job:
        return (Span(f"goes on in the background as {end.job}", "muted"),)
    how = "timed out" if end.exit_code is None else f"exit {end.exit_code}"
    took = duration(end.seconds) if end.seconds >= 1 else ""
    tone = "muted" if end.exit_code == 0 else "error"
    return joined([Span(how, tone), Span(took, "muted"), Span(end.last_line, tone)])


def _arguments(call: CallEntry) -> str:
    try:
        values = json.loads(call.arguments)
    except (ValueError, RecursionError):
        return call.arguments
    if not isinstance(values, dict):
        return call.arguments
    return "\n".join(
        f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in values.items()
    )


def _outcome(outcome: TurnResult) -> list[Block]:
    mark, role = _OUTCOMES[outcome.status]
    minutes, seconds = divmod(round(outcome.seconds), 60)
    took = f" · {minutes} min {seconds} s" if minutes else f" · {seconds} s" if seconds > 0 else ""
    blocks: list[Block] = [row(Span(mark, role), Span(outcome.status, role), Span(took, "muted"))]
    if outcome.reason:
        blocks += plain_blocks(outcome.reason, role, _INDENT)
    if outcome.bad_citations:
        warning = f"Cited, but does not exist: {', '.join(outcome.bad_citations)}"
        blocks += plain_blocks(warning, "warning", _INDENT, mark=Span("! ", "warning"))
    return blocks
