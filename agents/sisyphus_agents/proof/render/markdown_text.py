"""Puts outside text into Markdown so that it stays text.

A backslash is not enough, since a forge still makes a mention of `\\@team`, and a link of an address or of `#12`. It
leaves a code span alone. So whatever is not an ordinary word goes into one.
"""

import re

from sisyphus_agents.protocol.text import encodable, headline

_LONGEST = 400  # characters
_PIECE = re.compile(r"(?<!\S)`[^`]+`(?=[.,;:!?)]*(?:\s|$))[.,;:!?)]*|\S+")  # a quotation in backticks, or a word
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
    return " ".join(_piece(piece) for piece in _PIECE.findall(headline(encodable(text), longest)))


def sentence(text: str, longest: int = _LONGEST) -> str:
    """Return some words that may begin a line, where "1." would start a list."""
    return re.sub(r"^(\d+)([.)])(?=\s|$)", r"\1\\\2", prose(text, longest))


def _piece(piece: str) -> str:
    parts = _PARTS.fullmatch(piece)
    assert parts
    core = parts["core"]
    if _ORDINARY.fullmatch(core):
        return piece
    if quoted := re.fullmatch(r"`([^`]+)`([.,;:!?)]*)", core):
        return f"{parts['opening']}{code(quoted[1])}{quoted[2]}{parts['closing']}"
    return f"{parts['opening']}{code(core)}{parts['closing']}"
