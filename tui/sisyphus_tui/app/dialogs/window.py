"""What fills the model's window: one bar, and a row for each share of it."""

from sisyphus_agents.config.guests import is_guest
from sisyphus_agents.protocol.context import WindowUse
from sisyphus_tui.app.drawing.lines import line, wrapped
from sisyphus_tui.app.drawing.rows import Row
from sisyphus_tui.app.drawing.spans import Line, Span
from sisyphus_tui.app.words import tokens

# Neighbours differ in shape too, for a screen without colour.
_TONES = ("primary", "secondary", "accent", "success", "warning")
_SHAPES = "█▓"


def window_rows(use: WindowUse, width: int) -> list[Row]:
    total = sum(share.tokens for share in use.shares)
    summary = f"{'' if use.is_counted else 'about '}{tokens(total)} of {tokens(use.window)} tokens"
    bar: list[Span] = []
    rows, so_far, drawn = [], 0, 0
    for at, share in enumerate(use.shares):
        mark = Span(_SHAPES[at % len(_SHAPES)], _TONES[at % len(_TONES)])
        so_far += share.tokens
        cells = round(so_far / max(use.window, total) * width) - drawn
        drawn += cells
        bar.append(mark._replace(text=mark.text * cells))
        rows.append(line(mark, f" {share.name}", right=[Span(_figures(share.tokens, use.window))]))
        for part in share.largest:
            rows.append(
                line(Span(f"    {part.name}", "muted"), right=[Span(f"{tokens(part.tokens):>8}{'':7}", "muted")])
            )
    free = _figures(max(0, use.window - total), use.window)
    advice = f"Shares are estimates. It is compacted at {tokens(use.compacts_at)}, or now with /compact."
    if is_guest(use.model):
        advice = "A guest reports only the whole, and compacts it by itself."
    lines = [
        line(Span(use.model, "bold"), right=[Span(summary), Span(f"{_percent(total, use.window):>7}", "bold")]),
        line(*bar, Span("░" * (width - drawn), "rule")),
        Line(),
        *rows,
        line(Span("░", "rule"), " Free", right=[Span(free)]),
        Line(),
        *wrapped(advice, width, "muted"),
    ]
    return [Row(lines)]


def _figures(used: int, window: int) -> str:
    return f"{tokens(used):>8}{_percent(used, window):>7}"


def _percent(used: int, window: int) -> str:
    return "<1%" if 0 < used < window / 200 else f"{used / window:.0%}"
