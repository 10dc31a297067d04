"""Blocks: pieces of a text that are small enough to lay out at once, each without its neighbours."""

from collections.abc import Iterator
from functools import lru_cache

from msgspec import Struct

from sisyphus_tui.app.drawing.spans import Line, Span, Spans, indented, plain, safe, shortened, width_of, wrap
from sisyphus_tui.app.transcript.syntax import highlight

PIECE_CHARS = 3_000
_MOST_PIECES = 2_000
_NOTHING = Span("")


class Block(Struct, frozen=True):
    """By itself, an empty line."""

    text: str = ""  # its source, by which a search rules it out without laying it out

    def lay_out(self, width: int) -> list[Line]:
        return [Line()]


GAP = Block()


@lru_cache(256)
def lines_of(block: Block, width: int) -> list[Line]:
    return block.lay_out(width)


class OneLiner(Block, frozen=True):
    """One line, whose middle gives way where it is too long."""

    mark: Span = _NOTHING
    spans: Spans = ()
    end: Spans = ()

    def lay_out(self, width: int) -> list[Line]:
        return [Line(shortened(self.spans, width - width_of((self.mark, *self.end))) + self.end, margin=(self.mark,))]


def row(mark: Span, *spans: Span, end: Spans = ()) -> OneLiner:
    spans = tuple(Span(safe(text).replace("\n", " ").replace("\t", " "), role) for text, role, _ in spans)
    return OneLiner(plain(spans + end), mark, spans, end)


class Plain(Block, frozen=True):
    role: str = ""
    margin: Span = _NOTHING
    fill: str = ""
    mark: Span | None = None  # stands for the margin on the first line

    def lay_out(self, width: int) -> list[Line]:
        lines = wrap([Span(safe(self.text), self.role)], width - len(self.margin[0]), self.fill)
        return indented(lines, self.mark or self.margin, self.margin)


class CodeBlock(Block, frozen=True):
    language: str = ""
    indent: int = 0

    def lay_out(self, width: int) -> list[Line]:
        indent = min(self.indent, width // 2)
        lines = wrap(highlight(safe(self.text), self.language), width - indent - 2, "code", hanging=True)
        return indented(indented(lines, Span(" ", "code")), Span(" " * indent, ""))


def pieces(text: str, size: int = PIECE_CHARS) -> Iterator[str]:
    """Cut between lines, or else between sentences or words. More text does not move the earlier cuts."""
    start = 0
    while len(text) - start > size:
        for separator, earliest in (("\n", start), (". ", start + size // 2), (" ", start + size // 2)):
            if (found := text.rfind(separator, earliest, start + size)) >= 0:
                yield text[start : found + len(separator) - 1]
                start = found + len(separator)
                break
        else:
            yield text[start : (start := start + size)]
    yield text[start:]


def plain_blocks(
    text: str, role: str = "", margin: Span = _NOTHING, fill: str = "", mark: Span | None = None
) -> list[Block]:
    parts = enumerate(pieces(text.rstrip("\r\n"), max(PIECE_CHARS, len(text) // _MOST_PIECES)))
    return [Plain(piece, role, margin, fill, None if index else mark) for index, piece in parts]
