"""Highlights code with Pygments, which is loaded on first use."""

import re
from functools import lru_cache
from pathlib import PurePath
from typing import TYPE_CHECKING

from sisyphus_tui.app.drawing.spans import Span, Spans, split_lines

if TYPE_CHECKING:
    from pygments.lexer import Lexer

_LONGEST_LINE = 1_000  # some lexers take quadratic time over minified code
_ROLES = {
    "Comment": "muted italic",
    "Comment.Preproc": "accent",
    "Generic.Deleted": "error",
    "Generic.Heading": "bold",
    "Generic.Inserted": "success",
    "Generic.Prompt": "muted",
    "Generic.Subheading": "primary",
    "Keyword": "accent",
    "Keyword.Constant": "warning",
    "Keyword.Type": "secondary",
    "Literal.Number": "warning",
    "Literal.String": "success",
    "Name.Attribute": "secondary",
    "Name.Builtin": "secondary",
    "Name.Class": "primary bold",
    "Name.Decorator": "secondary",
    "Name.Function": "primary",
    "Name.Tag": "primary",
    "Name.Variable": "secondary",
    "Operator.Word": "accent",
}
_DELIMITER = re.compile(r"\"{3}|'{3}|/\*|\*/")
_LEADS_TO_A_VALUE = re.compile(r"[:=(\[{,]$|\breturn$")


def highlight(code: str, language: str) -> list[Span]:
    lexer = _lexer(language.lower()) if language else None
    if lexer is None or max(map(len, code.split("\n"))) > _LONGEST_LINE:
        return [Span(code, "")]
    spans: list[Span] = []
    for _, kind, text in lexer.get_tokens_unprocessed(code + "\n"):
        role = _role(kind)
        if spans and spans[-1][1] == role:
            spans[-1] = Span(spans[-1][0] + text, role)
        else:
            spans.append(Span(text, role))
    if "".join([text for text, _, _ in spans]) != code + "\n":  # a few lexers drop or rewrite text
        return [Span(code, "")]
    return [*spans[:-1], Span(spans[-1].text[:-1], spans[-1].tone)]


def highlight_excerpt(lines: list[str], language: str) -> list[Spans]:
    """For lines from the middle of a file, which may begin inside a long string or comment."""
    code = "\n".join(lines)
    if opener := _missing_opener(code, language):
        return split_lines(highlight(f"{opener}\n{code}", language))[1:]
    return split_lines(highlight(code, language))


def _missing_opener(code: str, language: str) -> str:
    """A guess from the first delimiter: one that closes ends its line, and does not stand where a value is due."""
    if not (first := _DELIMITER.search(code)) or first[0] == "/*":
        return ""
    before, after = code[: first.start()], code[first.end() :].partition("\n")[0]
    if after.strip()[:1] not in ("", ")", ",", ";"):
        return ""
    if first[0] != "*/" and _LEADS_TO_A_VALUE.search(before.rstrip("rbfuRBFU").rstrip()[-10:]):
        return ""
    opener = first[0][::-1]
    tones = {span.tone for span in highlight(f"{opener}\nx\n{first[0]}", language) if span.text}
    return opener if tones in ({_ROLES["Comment"]}, {_ROLES["Literal.String"]}) else ""


def language_of(path: str) -> str:
    file = PurePath(path)
    return _language(f"file{file.suffix}" if file.suffix else file.name) if path else ""


@lru_cache(256)
def _language(name: str) -> str:
    from pygments.lexers import find_lexer_class_for_filename

    lexer = find_lexer_class_for_filename(name)
    return lexer.aliases[0] if lexer and lexer.aliases else ""


@lru_cache(64)
def _lexer(language: str) -> "Lexer | None":
    from pygments.lexers import get_lexer_by_name
    from pygments.util import ClassNotFound

    try:
        return get_lexer_by_name(language)
    except ClassNotFound:
        return None


@lru_cache(256)
def _role(kind: tuple[str, ...]) -> str:
    names = (".".join(kind[:depth]) for depth in range(len(kind), 0, -1))
    return next((_ROLES[name] for name in names if name in _ROLES), "")
