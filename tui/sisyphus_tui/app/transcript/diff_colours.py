"""Colours the lines of a hunk: their syntax, and the words that changed."""

import difflib
import re
from collections.abc import Sequence
from itertools import accumulate, groupby
from typing import Protocol

from sisyphus_tui.app.drawing.spans import Spans, marked
from sisyphus_tui.app.transcript.syntax import highlight_excerpt

_TOKEN = re.compile(r"\d+\.\d+|\w+|\s+|[-+*/<>=!&|]+|.")
_UNSEEN = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u200b\u2028\u2029\u202a-\u202e\u2066-\u2069\ufeff]")
_ALIKE = 0.5  # of two lines' tokens; below that, marks would cover most of both
_REACH = 4  # how many added lines are tried as the new form of a removed one
_LONGEST = 500


class SignedLine(Protocol):
    """A line of a hunk, without its sign."""

    @property
    def sign(self) -> str: ...

    @property
    def text(self) -> str: ...


def visible(text: str) -> str:
    """A reviewer must see what a terminal would hide or obey."""
    return _UNSEEN.sub(lambda found: chr(0x2400 + code) if (code := ord(found[0])) < 32 else f"<U+{code:04X}>", text)


def coloured(rows: Sequence[SignedLine], language: str) -> list[Spans]:
    """Return the spans of each of some lines of one hunk."""
    texts = _shown_texts(rows)
    spans = _highlighted(rows, texts, language)
    for _, group in groupby(range(len(rows)), lambda at: rows[at].sign == " "):
        run = list(group)
        removed = [at for at in run if rows[at].sign == "-"]
        added = [at for at in run if rows[at].sign == "+"]
        _mark_changed_words(spans, texts, removed, added)
    return spans


def _shown_texts(rows: Sequence[SignedLine]) -> list[str]:
    """Hide carriage returns where all lines have one. Where only some do, they are part of the change."""
    code = [row for row in rows if row.sign != "\\"]
    is_crlf = all(row.text.endswith("\r") for row in code[:-1] or code)
    return [visible(row.text.removesuffix("\r") if is_crlf else row.text) for row in rows]


def _highlighted(rows: Sequence[SignedLine], texts: list[str], language: str) -> list[Spans]:
    """Lex each side as the file that it is, so that a changed quote does not colour the rest."""
    spans: list[Spans] = [()] * len(rows)
    sides = (" -", " +") if any(row.sign == "-" for row in rows) else (" +",)
    for signs in sides:
        places = [at for at, row in enumerate(rows) if row.sign in signs]
        lexed = highlight_excerpt([texts[at] for at in places], language)
        for at, line in zip(places, lexed, strict=False):
            spans[at] = line
    return spans


def _mark_changed_words(spans: list[Spans], texts: list[str], removed: list[int], added: list[int]) -> None:
    """Pair each removed line with the next added line that is like it, and mark where the two differ."""
    for old in removed:
        for tried, new in enumerate(added[:_REACH]):
            if words := changed_words(texts[old], texts[new]):
                old_ranges, new_ranges = words
                for start, end in old_ranges:
                    spans[old] = marked(spans[old], start, end, "removed-word")
                for start, end in new_ranges:
                    spans[new] = marked(spans[new], start, end, "added-word")
                added = added[tried + 1 :]
                break


def changed_words(old: str, new: str) -> tuple[list[tuple[int, int]], list[tuple[int, int]]] | None:
    """Return the ranges of characters in which each line differs from the other, or None if they share too little."""
    if max(len(old), len(new)) > _LONGEST:
        return None
    old_tokens = _TOKEN.findall(old)
    new_tokens = _TOKEN.findall(new)
    matcher = difflib.SequenceMatcher(None, old_tokens, new_tokens, autojunk=False)
    if matcher.quick_ratio() < _ALIKE / 2:
        return None
    shared = sum(len("".join(old_tokens[at : at + size]).strip()) for at, _, size in matcher.get_matching_blocks())
    if shared < _ALIKE * min(len(old.strip()), len(new.strip())) or (not shared and old.strip() != new.strip()):
        return None
    old_runs = []
    new_runs = []
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if tag != "equal":
            old_runs.append((old_start, old_end))
            new_runs.append((new_start, new_end))
    return _character_ranges(old_tokens, old_runs), _character_ranges(new_tokens, new_runs)


def _character_ranges(tokens: list[str], runs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Turn runs of tokens into ranges of characters, and join those that have only spaces between them."""
    text = "".join(tokens)
    offsets = [0, *accumulate(map(len, tokens))]
    ranges: list[tuple[int, int]] = []
    for first, after_last in runs:
        if first == after_last:
            continue
        start = offsets[first]
        if ranges and not text[ranges[-1][1] : start].strip():
            start = ranges.pop()[0]
        ranges.append((start, offsets[after_last]))
    return ranges
