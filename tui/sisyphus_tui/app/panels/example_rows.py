"""The evidence panel's rows for examples: the user's words, who wrote the example, and its result before and after."""

from collections.abc import Sequence

from sisyphus_agents.protocol.example_text import result_before, result_now, written_by
from sisyphus_agents.protocol.examples import DroppedExample, Example
from sisyphus_agents.protocol.proof import Finding
from sisyphus_tui.app.drawing.lines import line, wrapped
from sisyphus_tui.app.drawing.rows import Row
from sisyphus_tui.app.drawing.spans import Line, Span, Spans

_INDENT = (Span("  "),)


def example_key(example: Example | DroppedExample) -> str:
    return f"example {example.id}"


def screenshot_at(key: str | None, examples: Sequence[Example | DroppedExample]) -> str:
    """Return the path of the screenshot whose row has this key; nothing for any other row."""
    for example in examples:
        for when, path in _screenshots(example).items():
            if key == _screenshot_key(example, when):
                return path
    return ""


def finding_of(example: Example, findings: Sequence[Finding]) -> Finding | None:
    """Return the finding that an example gives while it fails."""
    return next((finding for finding in findings if finding.id == example.finding), None)


def example_rows(examples: Sequence[Example | DroppedExample], findings: Sequence[Finding], width: int) -> list[Row]:
    """Return a heading and a row for each example, with those that fail first and the dropped ones last."""
    if not examples:
        return []
    kept = [example for example in examples if isinstance(example, Example)]
    kept.sort(key=lambda example: example.after != "failed")
    rows = [Row([line(Span("Examples: your request, run before and after the change", "muted italic"))])]
    quote_above = ""
    for example in kept:
        rows.append(_kept_row(example, finding_of(example, findings), quote_above, width))
        quote_above = example.quote
        rows += [_screenshot_row(example, when) for when in _screenshots(example)]
    return rows + [_dropped_row(example, width) for example in examples if isinstance(example, DroppedExample)]


def _screenshots(example: Example | DroppedExample) -> dict[str, str]:
    paths = {"before": example.screenshot_before, "after": example.screenshot} if isinstance(example, Example) else {}
    return {when: path for when, path in paths.items() if path}


def _screenshot_key(example: Example | DroppedExample, when: str) -> str:
    return f"screenshot {when} {example.id}"


def _screenshot_row(example: Example, when: str) -> Row:
    words = line(Span("  ▣ ", "accent"), Span(f"Screenshot {when} the change", "muted"))
    return Row([words], _screenshot_key(example, when))


def _kept_row(example: Example, finding: Finding | None, quote_above: str, width: int) -> Row:
    mark, tone = _mark(example, finding)
    lines = _about(example, (Span(f"{mark} ", tone),), quote_above, width)
    result = [Span(f"  {result_before(example)} → ", "muted"), Span(result_now(example), tone)]
    if finding:
        result.append(Span(f" · {_standing(finding)}", tone))
    lines.append(line(*result))
    if finding and finding.excused:
        lines += wrapped(f"You wrote: “{finding.quote}”", width, "muted italic", _INDENT, 2)
    return Row(lines, example_key(example))


def _dropped_row(example: DroppedExample, width: int) -> Row:
    # Its quotation is left out, since that may be words that the user never wrote.
    lines = wrapped(f"{example.name} · {written_by(example)}", width, "muted", (Span("⊘ ", "muted"),), 2)
    lines += wrapped(f"dropped: {example.why}", width, "muted", _INDENT, 2)
    return Row(lines, example_key(example))


def _about(example: Example, mark: Spans, quote_above: str, width: int) -> list[Line]:
    if not example.quote:
        problem = wrapped(example.name, width, "", mark, 3)
        return [*problem, line(Span(f"  A defect, shown {written_by(example)}", "muted"))]
    author = [Span(written_by(example), "muted")]
    if example.quote == quote_above:
        return [line(*mark, Span(example.name, "muted"), right=author)]
    words = wrapped(f"“{' '.join(example.quote.split())}”", width, "", mark, 2)
    return [*words, line(Span(f"  {example.name}", "muted"), right=author)]


def _mark(example: Example, finding: Finding | None) -> tuple[str, str]:
    if example.after is None:
        return "○", "muted"
    if example.after == "passed":
        return "✓", "success"
    if finding and not finding.is_open:
        return "·", "muted"
    return "✗", "error"


def _standing(finding: Finding) -> str:
    if finding.excused:
        return "excused"
    return "waived" if finding.waived else finding.kind
