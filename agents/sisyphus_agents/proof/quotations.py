"""Checks that a model's quotation is really the user's."""

import re
from collections.abc import Sequence

_SHORTEST_QUOTE = 3  # words, unless it is a whole message


def is_quoted(quote: str, words: Sequence[str]) -> bool:
    """Say whether one of these messages holds the quotation, whatever its letter case, spacing and punctuation."""
    wanted = _plain(quote)
    if not wanted:
        return False
    is_long = len(wanted.split()) >= _SHORTEST_QUOTE or (len(wanted) >= 4 and not wanted.isascii())
    if is_long:
        return any(wanted in _plain(message) for message in words)
    return any(wanted == _plain(message) for message in words)


def _plain(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))
