"""The lines of panels and dialogs: spans that can be clicked, set left and right in an exact width."""

from collections.abc import Iterable
from functools import lru_cache

from rich.cells import cell_len, set_cell_size

from sisyphus_tui.app.drawing.spans import Line, Span, Spans, safe, shortened, width_of, wrap


def line(*left: Span | str, right: Iterable[Span] = ()) -> Line:
    return Line(tuple(Span(part) if isinstance(part, str) else part for part in left), tuple(right))


def joined(parts: Iterable[Span], separator: str = " · ") -> Spans:
    """The parts that have text, with a quiet separator between them."""
    spans = [span for part in parts if part.text for span in (Span(separator, "muted"), part)]
    return tuple(spans[1:])


@lru_cache(maxsize=1024)
def fit(whole: Line, width: int, filler: Span = Span(" ")) -> Spans:  # noqa: B008
    """Exactly `width` cells. The right part keeps up to two thirds of them, and more if the left needs none."""
    left, right = (tuple(span._replace(text=_flat(span.text)) for span in part) for part in (whole.spans, whole.right))
    right = shortened(right, max(width * 2 // 3, width - width_of(left) - 1))
    room = width - width_of(right)
    left = shortened(left, room - bool(right))
    return (*left, filler._replace(text=filler.text * (room - width_of(left))), *right)


def ending(text: str, width: int) -> str:
    """The last `width` cells of a text."""
    return text if cell_len(text) <= width else "…" + set_cell_size(text[::-1], max(0, width - 1))[::-1]


def wrapped(text: str, width: int, tone: str = "", lead: Spans = (), most: int = 200) -> list[Line]:
    """A paragraph that hangs from `lead`, cut after `most` lines."""
    indent = width_of(lead)
    room = max(4, width - indent)
    rows = _wrap(text[: room * (most + 1)], room)
    if len(rows) > most or len(text) > room * (most + 1):
        *kept, last = rows[:most]
        rows = (*kept, f"{last} …")
    hanging = (Span(" " * indent),)
    return [Line((*(hanging if number else lead), Span(row, tone))) for number, row in enumerate(rows)]


def filled(text: Line, width: int) -> Line:
    """A line of running text, such as a diff's, with its background across the width."""
    spans = (*text.margin, *(Span(span.text, f"{text.fill} {span.tone}") for span in text.spans))
    return Line((*spans, Span(" " * (width - width_of(spans)), text.fill)))


@lru_cache(maxsize=512)
def _wrap(text: str, width: int) -> tuple[str, ...]:
    return tuple(row.text for row in wrap([Span(safe(text).rstrip())], width))


def _flat(text: str) -> str:
    return text if text.isprintable() else safe(text).replace("\n", " ").replace("\t", "    ")
