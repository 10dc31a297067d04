"""Puts outside text into Markdown so that it stays text.

A backslash is not enough, since a forge still makes a mention of `\\@team`, and a link of an address or of `#12`. It
leaves a code span alone. So whatever is not an ordinary word goes into one.
"""

import re
from itertools import groupby

from sisyphus_agents.protocol.text import encodable, headline

_LONGEST = 400  # characters
_PIECE = re.compile(r"(?<!\S)`[^`]+`(?=[.,;:!?)]*(?:\s|$))[.,;:!?)]*|\S+")  # a quotation in backticks, or a word
_QUOTATION = re.compile(r"`(?P<quoted>[^`]+)`(?P<closing>[.,;:!?)]*)")
_PARTS = re.compile(r"(?P<opening>[\"“]*)(?P<core>.*?)(?P<closing>[.,;:!?\"”]*)")
_ORDINARY = re.compile(r"\(?(?:[^\W_]+(?:['\u2019,-][^\W_]+)*|\d+\.\d+%?)?[,.]?\)?")


def code(text: str) -> str:
    """Return a code span of one line, which the text cannot close."""
    line = headline(encodable(text), _LONGEST)
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    padding = " " if "`" in line or not line else ""
    return f"{fence}{padding}{line}{padding}{fence}"


def prose(text: str, longest: int = _LONGEST) -> str:
    """Return some words on one line, to stand after others."""
    written: list[str] = []
    for is_code, group in groupby(_PIECE.findall(headline(encodable(text), longest)), _is_bare_code):
        pieces = list(group)
        written += [_in_code(" ".join(pieces))] if is_code else map(_word_or_quotation, pieces)
    return " ".join(written)


def sentence(text: str, longest: int = _LONGEST) -> str:
    """Return some words that may begin a line, where "1." would start a list."""
    return re.sub(r"^(\d+)([.)])(?=\s|$)", r"\1\\\2", prose(text, longest))


def _is_bare_code(piece: str) -> bool:
    return not (_ORDINARY.fullmatch(_parts(piece)["core"]) or _QUOTATION.fullmatch(piece))


def _word_or_quotation(piece: str) -> str:
    quotation = _QUOTATION.fullmatch(piece)
    return f"{code(quotation['quoted'])}{quotation['closing']}" if quotation else piece


def _in_code(words: str) -> str:
    """The sentence's own punctuation stays outside the span."""
    parts = _parts(words)
    return f"{parts['opening']}{code(parts['core'])}{parts['closing']}"


def _parts(words: str) -> re.Match[str]:
    parts = _PARTS.fullmatch(words)
    assert parts
    return parts
