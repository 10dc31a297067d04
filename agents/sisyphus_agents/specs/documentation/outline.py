"""What a Markdown text holds, as a parser sees it. Nothing inside a code block is part of it."""

import re
from dataclasses import dataclass, field
from functools import lru_cache

from markdown_it import MarkdownIt
from markdown_it.token import Token

from sisyphus_agents.protocol.data import Data

_PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
# Chinese and Japanese put no space between words, so each character counts as one, as in a word processor.
_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U0002ffff]")


class Heading(Data, frozen=True):
    text: str
    level: int
    line: int  # from 0


@dataclass
class MarkdownTable:
    columns: list[str] = field(default_factory=list)
    rows: int = 0

    def lacks(self, columns: tuple[str, ...]) -> list[str]:
        present = {folded(column) for column in self.columns}
        return [column for column in columns if present.isdisjoint(spellings(column))]


@dataclass
class Outline:
    headings: list[Heading] = field(default_factory=list)
    tables: list[MarkdownTable] = field(default_factory=list)
    words: int = 0
    has_code: bool = False


@lru_cache(maxsize=8)  # each of a boulder's checks asks about the same draft
def outline(text: str) -> Outline:
    found, tokens = Outline(), _PARSER.parse(text)
    for token, following in zip(tokens, [*tokens[1:], *tokens[:1]], strict=True):
        match token.type:
            case "fence" | "code_block":
                found.has_code = True
            case "table_open":
                found.tables.append(MarkdownTable())
            case "th_open":
                found.tables[-1].columns.append(_plain(following))
            case "tr_open" if following.type == "td_open":
                found.tables[-1].rows += 1
            case "heading_open":
                found.headings.append(Heading(_plain(following), int(token.tag[1]), (token.map or [0])[0]))
        if token.type in ("heading_open", "paragraph_open"):
            words = _UNSPACED.sub(r" \g<0> ", _plain(following, code=False)).split()
            found.words += sum(any(map(str.isalnum, word)) for word in words)
    return found


def folded(text: str) -> str:
    return " ".join(text.casefold().split())


def spellings(wanted: str) -> set[str]:
    """A name from a spec, taken literally and as Markdown: `__init__` and `**Name**` both find what was meant."""
    return {folded(wanted), folded(_plain(_PARSER.parseInline(wanted)[0]))} - {""}


def with_fence_closed(text: str) -> str:
    """A code block that is left open would swallow the rest of the document."""
    last = _PARSER.parse(f"{text}\n\nmore")[-1]
    return f"{text}\n{last.markup}" if last.type == "fence" else text


def _plain(inline: Token, code: bool = True) -> str:
    parts = []
    for child in inline.children or ():
        if child.type == "text" or (code and child.type == "code_inline"):
            parts.append(child.content)
        elif child.type in ("softbreak", "hardbreak", "code_inline") or child.content.lower().startswith("<br"):
            parts.append(" ")
    return " ".join("".join(parts).split())
