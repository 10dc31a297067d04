"""Finds the name that a line, and perhaps a column, points at."""

import re

_WORD = re.compile(r"(?<![\w$])(?!\d)[\w$]+")
_STRING = re.compile(r'"[^"]*"' r"|'[^']*'")
_DECLARES = r"def|class|function|fn|func|struct|enum|trait|interface|type"
_KEYWORD = re.compile(
    rf"{_DECLARES}|async|await|return|yield|raise|throw|new|if|elif|else|for|while|in|of|not|and|or|is|with|as|from"
    r"|import|export|default|const|let|var|pub|mut|impl|use|static|public|private|protected|readonly|assert|self|this"
)
_DECLARATION = re.compile(rf"\b(?:{_DECLARES})\s+(?:\([^)]*\)\s*)?$")
_LONGEST = 2_000


def names(line: str) -> list[re.Match[str]]:
    """The likeliest first: one that is declared, then one that is called or imported."""
    code = _STRING.sub(lambda string: " " * len(string[0]), line[:_LONGEST])

    def rank(name: re.Match[str]) -> tuple[bool, bool]:
        before, after = code[: name.start()], code[name.end() :]
        return not _DECLARATION.search(before), not (after.startswith("(") or before.endswith("import "))

    return sorted((name for name in _WORD.finditer(code) if not _KEYWORD.fullmatch(name[0])), key=rank)


def name_at(line: str, column: int) -> re.Match[str] | None:
    """The word at that column, counted in characters from 1, else the nearest name; with 0, the likeliest."""
    if not column:
        return next(iter(names(line)), None)
    at = (word for word in _WORD.finditer(line) if word.start() < column <= word.end())
    if (word := next(at, None)) and not re.fullmatch(f"{_DECLARES}|async|export|pub", word[0]):
        return word
    return min(names(line), key=lambda name: max(name.start() + 1 - column, column - name.end()), default=word)


def utf16_offset(line: str, index: int) -> int:
    return len(line[:index].encode("utf-16-le")) // 2
