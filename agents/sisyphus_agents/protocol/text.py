"""Makes outside text safe to show and small enough to send."""

import re

_CONTROL = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]"  # CSI
    r"|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?"  # OSC and the other string sequences
    r"|\x1b[ -/]*[0-~]"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f]"
    r"|[\u202a-\u202e\u2066-\u2069]"  # direction overrides, which could make a command read as another
)
_PASTED_IMAGE = re.compile(r'(?<!\S)@(?:"[^"\n]*/pasted/[0-9a-f]{10}\.png"|\S*/pasted/[0-9a-f]{10}\.png)')


def as_typed(prompt: str) -> str:
    """Without the paths under which images from the clipboard were saved."""
    return _PASTED_IMAGE.sub("[image]", prompt)


def printable(text: str) -> str:
    """Without escape sequences, or any control character but tab and newline."""
    return _CONTROL.sub("", text)


def encodable(text: str) -> str:
    """With the lone surrogates that undecodable bytes leave behind replaced."""
    return text.encode(errors="replace").decode()


def not_utf8(name: str, line: int) -> str:
    return f"{name} is not UTF-8, first at line {line}. Each \ufffd stands for a byte in another encoding."


def headline(text: str, width: int = 80) -> str:
    """The start of a text on one line."""
    line = " ".join(printable(text[: width * 8]).split())
    return line if len(line) <= width else line[: width - 1] + "…"


def last_lines(text: str, most: int) -> list[str]:
    """Those that are not blank."""
    return [line.rstrip() for line in text.split("\n") if line.strip()][-most:]


def clip(text: str, size: int, hint: str = "") -> str:
    """About `size` bytes at most: the start and the end, with the cut marked and `hint` on how to get the rest."""
    data = text.encode(errors="replace")
    if len(data) <= size:
        return text
    head, tail = data[: size * 2 // 3], data[len(data) - size // 3 :]
    mark = f"[{len(data) - len(head) - len(tail):,} bytes cut here. {hint}".rstrip() + "]"
    return f"{head.decode(errors='ignore')}\n{mark}\n{tail.decode(errors='ignore')}"


def fenced(text: str, language: str = "") -> str:
    """In a Markdown fence that it cannot close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def at_most(most: int, lines: list[str]) -> list[str]:
    """The first lines, and then one that counts the rest."""
    return lines[:most] + ([f"and {len(lines) - most:,} more"] if lines[most:] else [])


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
