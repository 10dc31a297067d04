"""Tokens, cache hits and money, lane by lane."""

from sisyphus_agents.protocol.records import MAIN
from sisyphus_tui.app.drawing.lines import line, wrapped
from sisyphus_tui.app.drawing.rows import Row
from sisyphus_tui.app.drawing.spans import Line, Span
from sisyphus_tui.app.words import money, tokens
from sisyphus_tui.state import Spend, View


def cost_rows(view: View, width: int) -> list[Row]:
    lines = [line(Span("Agent", "muted"), right=[Span(_columns("Requests", "In", "Cached", "Out", "Cost"), "muted")])]
    models = {MAIN: view.configured.model if view.configured else ""} | {
        id: one.model for id, one in view.lanes.items()
    }
    for agent in models | view.spends:
        if (spend := view.spends.get(agent)) and spend.requests:
            lines.append(
                line(view.name_of(agent), Span(f"  {models.get(agent, '')}", "muted"), right=[Span(_figures(spend))])
            )
    lines += [line(Span("─" * width, "rule")), line(Span("Total", "bold"), right=[Span(_figures(view.spend), "bold")])]
    if view.spend.unpriced:
        advice = (
            '? A price is unknown. Set input_price and output_price under [models."PROVIDER/MODEL"] in config.toml.'
        )
        lines += [Line(), *wrapped(advice, width, "muted")]
    return [Row(lines)]


def _figures(spend: Spend) -> str:
    hits = f"{spend.cache_read / spend.input:.0%}" if spend.input else "0%"
    return _columns(
        str(spend.requests),
        tokens(spend.input),
        hits,
        tokens(spend.output),
        money(spend) or ("unknown" if spend.requests else ""),
    )


def _columns(*cells: str) -> str:
    return "".join(cell.rjust(size) for cell, size in zip(cells, (8, 8, 8, 8, 9), strict=True))
