"""Adds values to a JSON document and removes them, leaving every other character as its author wrote it.

Each function takes valid JSON. A path is the keys and indexes that lead to a value from the top.
"""

import json
import re
from typing import NamedTuple

JsonPath = tuple[str | int, ...]

_DECODER = json.JSONDecoder()
_SPACE = re.compile(r"[ \t\r\n\ufeff]*")
_SEPARATOR = re.compile(r"[ \t\r\n]*[:,]?[ \t\r\n]*")
_INDENT = re.compile(r"\n([ \t]+)\S")


class _Member(NamedTuple):
    name: str | int
    start: int  # of its key, where it has one
    value_start: int
    end: int


class _Container(NamedTuple):
    """An object or an array."""

    start: int  # just after its opening bracket
    end: int  # at its closing bracket
    members: list[_Member]

    def member(self, name: str | int) -> _Member:
        """Of two with the same key, the later one counts."""
        return next(member for member in reversed(self.members) if member.name == name)


def appended(text: str, path: JsonPath, value: object, key: str | None = None) -> str:
    """Return the document with a value added to an array, or under a key to an object, in the style around it."""
    container = _container_at(text, path)
    newline = "\r\n" if "\r\n" in text else "\n"
    step = found[1] if (found := _INDENT.search(text)) else "  "
    label = "" if key is None else f"{json.dumps(key)}: "
    if not container.members:
        margin = newline + _indent_of_line(text, container.start)
        written = f"\n{label}{json.dumps(value, indent=step)}".replace("\n", margin + step)
        return text[: container.start] + written + margin + text[container.end :]

    last = container.members[-1]
    if "\n" in text[container.start : last.start]:
        margin = newline + _indent_of_line(text, last.start)
        written = f"\n{label}{json.dumps(value, indent=step)}".replace("\n", margin)
    else:
        written = f" {label}{json.dumps(value)}"
    return f"{text[: last.end]},{written}{text[last.end :]}"


def without(text: str, path: JsonPath) -> str:
    """Return the document without a value, and without the comma that went with it."""
    container = _container_at(text, path[:-1])
    members = container.members
    position = members.index(container.member(path[-1]))
    if len(members) == 1:
        return text[: container.start] + text[container.end :]
    if position == 0:
        return text[: members[0].start] + text[members[1].start :]
    return text[: members[position - 1].end] + text[members[position].end :]


def _container_at(text: str, path: JsonPath) -> _Container:
    container = _read_container(text, _skip(_SPACE, text, 0))
    for name in path:
        container = _read_container(text, container.member(name).value_start)
    return container


def _read_container(text: str, bracket: int) -> _Container:
    members: list[_Member] = []
    position = _skip(_SPACE, text, bracket + 1)
    while text[position] not in "]}":
        name: str | int = len(members)
        value_start = position
        if text[bracket] == "{":
            name, key_end = _DECODER.raw_decode(text, position)
            value_start = _skip(_SEPARATOR, text, key_end)
        _, end = _DECODER.raw_decode(text, value_start)
        members.append(_Member(name, position, value_start, end))
        position = _skip(_SEPARATOR, text, end)
    return _Container(bracket + 1, position, members)


def _skip(pattern: re.Pattern[str], text: str, position: int) -> int:
    found = pattern.match(text, position)
    return found.end() if found else position


def _indent_of_line(text: str, position: int) -> str:
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip(" \t"))]
