"""How each kind of transcript entry looks, folded and unfolded."""

import json

from sisyphus_agents.protocol.records import Status
from sisyphus_agents.protocol.text import count, headline
from sisyphus_tui.app.drawing.runs import Run, Runs
from sisyphus_tui.app.transcript.blocks import Block, plain_blocks, row
from sisyphus_tui.app.transcript.diffs import diff_blocks, tally
from sisyphus_tui.app.words import line_counts
from sisyphus_tui.state.entries import Call, Entry, Note, Outcome, Said, Streamed

_SHORT_MESSAGE_LINES, _SHORT_MESSAGE_CHARS, _SHORT_DIFF_LINES, _SHORT_DIFF_CHARS = 12, 1_500, 24, 3_000
_INDENT: Run = ("  ", "")
_QUOTED: Run = ("  │ ", "faint")
_NOTES = {
    "info": ("· ", "muted"),
    "warning": ("! ", "warning"),
    "error": ("✗ ", "error"),
    "retry": ("↻ ", "warning"),
    "compaction": ("≡ ", "muted"),
    "round": ("↺ ", "primary"),
}
_OUTCOMES: dict[Status, Run] = {
    "answered": ("· ", "muted"),
    "verified": ("✓ ", "success"),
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
        case Call():
            return _call(entry, unfolded)
        case Note():
            mark, role = _NOTES[entry.kind]
            shown = plain_blocks(entry.text, role, _INDENT, mark=(mark, role))
            return shown + plain_blocks(entry.detail, "muted", _QUOTED) if unfolded and entry.detail else shown
        case Outcome():
            return _outcome(entry)
    return []


def searchable(entry: Entry) -> str:
    """All that an entry could show."""
    match entry:
        case Said():
            return f"{entry.label}\n{entry.text}"
        case Streamed():
            return entry.text
        case Call():
            return f"{entry.name} {entry.summary}\n{_arguments(entry)}\n{entry.diff}\n{entry.result}"
        case Note():
            return f"{entry.text}\n{entry.detail}"
        case Outcome():
            return " ".join((entry.status, entry.reason, *entry.bad_citations))
    return ""


def _arrow(unfolded: bool) -> str:
    return "▾ " if unfolded else "▸ "


def _message(said: Said, unfolded: bool) -> list[Block]:
    if said.source not in ("user", "parent"):
        head = row((_arrow(unfolded), "secondary"), (said.label or headline(said.text, 200), "secondary"))
        return [head, *plain_blocks(said.text, "muted", _QUOTED)] if unfolded else [head]
    bar = ("▌ ", "band primary" if said.source == "user" else "band faint")
    text = said.text.rstrip()
    shown, notes = text, [count(said.images, "image")] if said.images else []
    if not unfolded:
        if said.label:
            shown = said.label
        elif text.count("\n") >= _SHORT_MESSAGE_LINES or len(text) > _SHORT_MESSAGE_CHARS:
            shown = "\n".join(text[: _SHORT_MESSAGE_CHARS // 3].split("\n")[: _SHORT_MESSAGE_LINES // 2]) + " …"
            notes.insert(0, f"▸ {count(len(text.splitlines()), 'line')}, {count(len(text), 'character')}")
    blocks = plain_blocks(shown, "", bar, "band")
    return blocks + plain_blocks(" · ".join(notes), "muted", bar, "band") if notes else blocks


def _reasoning(thought: Streamed, unfolded: bool) -> list[Block]:
    if not (text := thought.text.strip()):
        return []
    mark, verb = (_arrow(unfolded), "faint"), ("thinking" if thought.live else "thought", "muted")
    if unfolded:
        return [row(mark, verb), *plain_blocks(text, "muted italic", _QUOTED)]
    gist = text[-300:].rpartition("\n")[2].rpartition(". ")[2] if thought.live else text
    return [row(mark, verb, ("  " + headline(gist, 300).replace("**", ""), "muted italic"))]


def _call(call: Call, unfolded: bool) -> list[Block]:
    indent = "  " * call.depth
    mark, role = {"running": ("● ", "warning"), "ok": (_arrow(unfolded), "success"), "failed": ("✗ ", "error")}[
        call.state
    ]
    several_files = call.diff.count("\n+++ ") > 1
    diff = diff_blocks(call.diff, len(indent) + 2, name_files=several_files) if call.diff else []
    end: Runs = ()
    if diff:
        end = ((" ", ""), *((span.text, span.tone) for span in line_counts(*tally(diff))))
    elif call.images:
        end = ((f"  {count(call.images, 'image')}", "muted"),)
    name, summary = ("!", "") if call.by_user else (call.name, "muted")
    blocks: list[Block] = [row((indent + mark, role), (name, "bold"), (f" {call.summary[:500]}", summary), end=end)]
    quoted = (indent + _QUOTED[0], _QUOTED[1])
    if unfolded:
        if not diff and (arguments := _arguments(call)):
            blocks += plain_blocks(arguments, "secondary", quoted)
        blocks += diff
        if call.result.strip():
            blocks += plain_blocks(call.result, "" if call.by_user else "muted", quoted)
    elif call.state == "failed":
        first_line = call.result.lstrip().partition("\n")[0]
        blocks += plain_blocks(headline(first_line, 240), "error", (indent + "  ", "")) if first_line else []
    elif call.diff.count("\n") <= _SHORT_DIFF_LINES and len(call.diff) <= _SHORT_DIFF_CHARS:
        blocks += diff
    return blocks


def _arguments(call: Call) -> str:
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


def _outcome(outcome: Outcome) -> list[Block]:
    mark, role = _OUTCOMES[outcome.status]
    minutes, seconds = divmod(round(outcome.seconds), 60)
    took = f" · {minutes} min {seconds} s" if minutes else f" · {seconds} s" if seconds > 0 else ""
    blocks: list[Block] = [row((mark, role), (outcome.status, role), (took, "muted"))]
    if outcome.reason:
        blocks += plain_blocks(outcome.reason, role, _INDENT)
    if outcome.bad_citations:
        warning = f"Cited, but does not exist: {', '.join(outcome.bad_citations)}"
        blocks += plain_blocks(warning, "warning", _INDENT, mark=("! ", "warning"))
    return blocks
