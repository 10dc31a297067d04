"""Fits a table to a width: as it is, with wrapped cells, or as a list of records."""

from itertools import zip_longest

from sisyphus_tui.app.drawing.spans import Line, Span, Spans, width_of, wrap

_NARROWEST = 8


def table(rows: list[list[Spans]], alignments: list[str], width: int) -> list[Line]:
    wanted = [max(2, *map(width_of, column)) for column in zip(*rows, strict=True)]
    room = width - 3 * len(wanted) - 1
    if sum(min(size, _NARROWEST) for size in wanted) > room:
        return _records(rows, width)
    sizes = _share(wanted, room)

    def rule(left: str, middle: str, right: str) -> Line:
        return Line((Span(left + middle.join("─" * (size + 2) for size in sizes) + right, "faint"),))

    lines = [rule("╭", "┬", "╮")]
    for index, row in enumerate(rows):
        if index == 1 or (index and sizes != wanted):
            lines.append(rule("├", "┼", "┤"))
        for parts in zip_longest(*map(wrap, row, sizes), fillvalue=Line()):
            spans: list[Span] = [Span("│", "faint")]
            for part, size, alignment in zip(parts, sizes, alignments, strict=False):
                spare = size - width_of(part.spans)
                before = {"right": spare, "center": spare // 2}.get(alignment, 0)
                spans += [Span(" " * (before + 1), ""), *part.spans, Span(" " * (spare - before + 1) + "│", "faint")]
            lines.append(Line(tuple(spans)))
    return [*lines, rule("╰", "┴", "╯")]


def _share(wanted: list[int], room: int) -> list[int]:
    """Narrow columns get all that they want, and the wide ones share the rest."""
    sizes = list(wanted)
    for served, column in enumerate(sorted(range(len(wanted)), key=wanted.__getitem__)):
        sizes[column] = min(wanted[column], room // (len(wanted) - served))
        room -= sizes[column]
    return sizes


def _records(rows: list[list[Spans]], width: int) -> list[Line]:
    names, *records = rows
    lines = []
    for record in records or [[()] * len(names)]:
        lines.append(Line((Span("─" * width, "faint"),)))
        for name, value in zip(names, record, strict=True):
            lines += wrap((*name, Span(": ", "muted"), *value), width)
    return lines
