"""Lays out a piece of Markdown from markdown-it's tokens."""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from sisyphus_tui.app.drawing.spans import Line, Span, Spans, indented, marked, plain, safe, wrap
from sisyphus_tui.app.transcript.blocks import Block, CodeBlock
from sisyphus_tui.app.transcript.tables import table

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_HEADINGS = {"h1": "primary bold underline", "h2": "primary bold", "h3": "bold"}
_EMPHASIS = {"strong": "bold", "em": "italic", "s": "strike", "a": "primary underline"}
_BOXES = {"[ ] ": "☐ ", "[x] ": "☑ ", "[X] ": "☑ "}
_HARD_WRAPPED = 60  # a source line this long was broken to fit, and a shorter one on purpose


class Prose(Block, frozen=True):
    indent: int = 0  # above 0, it continues a list item
    number: int | None = None  # of its first item, where it continues a numbered list
    bad_citations: tuple[str, ...] = ()

    def lay_out(self, width: int) -> list[Line]:
        tokens, indent = _parser().parse(safe(self.text)), min(self.indent, width // 2)
        if self.number is not None and tokens and tokens[0].type == "ordered_list_open":
            tokens[0].attrs["start"] = self.number
        lines = _Layout(tokens, self.bad_citations).blocks(width - indent, depth=min(1, indent))
        return indented(lines, Span(" " * indent, "")) if indent else lines


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # A link's definition may lie in another piece, so it stays in view as text.
    return (
        MarkdownIt("commonmark", {"html": False, "maxNesting": 60})
        .enable(["table", "strikethrough"])
        .disable("reference")
    )


class _Layout:
    """Each method consumes tokens up to the one that closes its element."""

    def __init__(self, tokens: "list[Token]", bad_citations: tuple[str, ...]) -> None:
        self._tokens: Iterator[Token] = iter(tokens)
        self._bad_citations = bad_citations

    def blocks(self, width: int, depth: int, role: str = "", spaced: bool = True) -> list[Line]:
        lines: list[Line] = []
        for token in self._tokens:
            if token.nesting < 0:
                break
            if lines and (spaced or (token.type == "paragraph_open" and not token.hidden)):
                lines.append(Line())
            lines += self._block(token, width, depth, role)
        return lines

    def _block(self, token: "Token", width: int, depth: int, role: str) -> list[Line]:
        match token.type:
            case "paragraph_open":
                return wrap(self._inline(role), width)
            case "heading_open":
                return wrap(self._inline(_HEADINGS.get(token.tag, "bold italic")), width)
            case "blockquote_open":
                return indented(self.blocks(width - 2, depth, "muted italic") or [Line()], Span("▎ ", "faint"))
            case "bullet_list_open" | "ordered_list_open":
                return self._list(token, width, depth, role)
            case "table_open":
                return self._table(width)
            case "hr":
                return [Line((Span("─" * width, "faint"),))]
        return CodeBlock(token.content.removesuffix("\n"), token.info.strip().partition(" ")[0]).lay_out(width)

    def _list(self, opening: "Token", width: int, depth: int, role: str) -> list[Line]:
        lines: list[Line] = []
        for number, token in enumerate(self._tokens, int(opening.attrs.get("start", 1))):
            if token.nesting < 0:
                break
            marker = f"{number}. " if opening.tag == "ol" else f"{'•◦▪'[depth % 3]} "
            first, *rest = self.blocks(width - len(marker), depth + 1, role, spaced=False) or [Line()]
            if first.margin:
                lines += indented([first], Span(marker, "primary"))
            else:  # as text, so that it is copied
                lines.append(first._replace(spans=(Span(marker, "primary"), *first.spans)))
            lines += indented(rest, Span(" " * len(marker), ""))
        return lines

    def _table(self, width: int) -> list[Line]:
        rows: list[list[Spans]] = []
        alignments = []
        for token in self._tokens:
            if token.type == "table_close":
                break
            if token.type == "tr_open":
                rows.append([])
            elif token.type in ("th_open", "td_open"):
                rows[-1].append(self._inline("bold" if token.tag == "th" else ""))
                alignments.append(str(token.attrs.get("style", "")).removeprefix("text-align:"))
        return table(rows, alignments, width)

    def _inline(self, role: str) -> Spans:
        inline, _closing = next(self._tokens), next(self._tokens)
        # Entities and addresses were decoded, so the text is made safe again.
        shown = tuple(Span(safe(span.text), span.tone) for span in _InlineText(inline, role).spans)
        for citation in self._bad_citations:
            for found in re.finditer(rf"(?<![\w/]){re.escape(citation)}(?!\d)", plain(shown)):
                shown = marked(shown, *found.span(), "error strike")
        return shown


class _InlineText:
    """The text of a paragraph, heading or cell, as spans that are styled by its emphasis, links and code."""

    def __init__(self, inline: "Token", role: str) -> None:
        self.spans: list[Span] = []
        self._source_lines = iter(inline.content.split("\n"))
        self._roles = [role]  # one more for each emphasis or link that is open
        self._link_address = ""
        self._link_start = 0  # the index of the open link's first span
        for token in inline.children or ():
            self._add(token)

    def _add(self, token: "Token") -> None:
        role = self._roles[-1]
        if token.markup == "__":  # far more often a name such as __init__ than emphasis
            self.spans.append(Span("__", role))
        elif token.nesting > 0:
            self._open(token)
        elif token.nesting < 0:
            self._close(token)
        elif token.type in ("softbreak", "hardbreak"):
            self.spans.append(Span(self._line_break(token), role))
        elif token.type == "image":
            self.spans.append(Span(f"[image: {token.content}] ({token.attrs['src']})", "muted"))
        elif token.type == "code_inline":
            self.spans.append(Span(token.content, f"{role} accent"))
        elif not self.spans and token.content[:4] in _BOXES:
            self.spans.append(Span(_BOXES[token.content[:4]] + token.content[4:], role))
        elif token.content:
            self.spans.append(Span(token.content, role))

    def _open(self, token: "Token") -> None:
        self._roles.append(f"{self._roles[-1]} {_EMPHASIS[token.tag]}")
        if token.tag == "a":
            self._link_address = _parser().normalizeLinkText(str(token.attrs["href"]))
            self._link_start = len(self.spans)

    def _close(self, token: "Token") -> None:
        """End an emphasis or a link. A link's address follows its label, unless the two are the same."""
        self._roles.pop()
        if token.tag == "a":
            label = plain(self.spans[self._link_start :])
            if self._link_address.removeprefix("mailto:") not in ("", label):
                self.spans.append(Span(f" ({self._link_address})", "muted"))

    def _line_break(self, token: "Token") -> str:
        was_broken_to_fit = len(next(self._source_lines, "")) >= _HARD_WRAPPED
        return " " if was_broken_to_fit and token.type == "softbreak" else "\n"
