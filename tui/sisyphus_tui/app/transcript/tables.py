"""Fits a table to a width: as it is, with wrapped cells, or as a list of records."""

from itertools import zip_longest

from sisyphus_tui.app.drawing.runs import Run, Runs, TextLine, cells, wrap

_NARROWEST = 8


def table(rows: list[list[Runs]], alignments: list[str], width: int) -> list[TextLine]:
    wanted = [max(2, *map(cells, column)) for column in zip(*rows, strict=True)]
    room = width - 3 * len(wanted) - 1
    if sum(min(size, _NARROWEST) for size in wanted) > room:
        return _records(rows, width)
    sizes = _share(wanted, room)

    def rule(left: str, middle: str, right: str) -> TextLine:
        return TextLine(((left + middle.join("─" * (size + 2) for size in sizes) + right, "faint"),))

    lines = [rule("╭", "┬", "╮")]
    for index, row in enumerate(rows):
        if index == 1 or (index and sizes != wanted):
            lines.append(rule("├", "┼", "┤"))
        for parts in zip_longest(*map(wrap, row, sizes), fillvalue=TextLine()):
            runs: list[Run] = [("│", "faint")]
            for part, size, alignment in zip(parts, sizes, alignments, strict=False):
                spare = size - cells(part.runs)
                before = {"right": spare, "center": spare // 2}.get(alignment, 0)
                runs += [(" " * (before + 1), ""), *part.runs, (" " * (spare - before + 1) + "│", "faint")]
            lines.append(TextLine(tuple(runs)))
    return [*lines, rule("╰", "┴", "╯")]


def _share(wanted: list[int], room: int) -> list[int]:
    """Narrow columns get all that they want, and the wide ones share the rest."""
    sizes = list(wanted)
    for served, column in enumerate(sorted(range(len(wanted)), key=wanted.__getitem__)):
        sizes[column] = min(wanted[column], room // (len(wanted) - served))
        room -= sizes[column]
    return sizes


def _records(rows: list[list[Runs]], width: int) -> list[TextLine]:
    names, *records = rows
    lines = []
    for record in records or [[()] * len(names)]:
        lines.append(TextLine((("─" * width, "faint"),)))
        for name, value in zip(names, record, strict=True):
            lines += wrap((*name, (": ", "muted"), *value), width)
    return lines
