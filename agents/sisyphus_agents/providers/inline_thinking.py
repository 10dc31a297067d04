"""Parts thinking from the answer, where a server sends both as one text."""

import re
from collections.abc import Iterator
from typing import Literal

from sisyphus_agents.protocol.messages import Reasoning, ReplyPart, Text

_OPENINGS = ("<think>", "<thinking>", "<thought>")
_LONE_CLOSING = re.compile(r"(?<![`'\"])</think>[ \t\r]*\n\s*")
Piece = tuple[Literal["text", "reasoning"], str]


class ThinkingSplitter:
    """Only a tag that opens the reply counts, so that an answer can speak of one."""

    def __init__(self) -> None:
        self._state: Literal["start", "thinking", "gap", "answer"] = "start"
        self._held = ""  # what may yet turn out to be a tag
        self._closing = ""

    def feed(self, text: str) -> Iterator[Piece]:
        self._held += text
        if self._state == "start":
            start = self._held.lstrip()
            if tag := next((one for one in _OPENINGS if start.startswith(one)), None):
                self._state, self._closing, self._held = "thinking", f"</{tag[1:]}", start[len(tag) :]
            elif not any(one.startswith(start) for one in _OPENINGS):
                self._state = "answer"
        if self._state == "thinking":
            thought, closed, rest = self._held.partition(self._closing)
            if closed:
                self._state = "gap"
            elif (at := thought.rfind("<")) >= 0 and self._closing.startswith(thought[at:]):
                thought, rest = thought[:at], thought[at:]
            self._held = rest
            yield "reasoning", thought
        if self._state == "gap":
            self._held = self._held.lstrip()
            self._state = "answer" if self._held else "gap"
        if self._state == "answer":
            yield self.rest()

    def rest(self) -> Piece:
        held, self._held = self._held, ""
        return "reasoning" if self._state == "thinking" else "text", held


def with_unopened_thinking(parts: tuple[ReplyPart, ...]) -> tuple[ReplyPart, ...]:
    """For a local server whose chat template wrote the opening tag, so that the reply has only the closing one."""
    if parts and isinstance(first := parts[0], Text) and (closing := _LONE_CLOSING.search(first.text)):
        thought, answer = first.text[: closing.start()], first.text[closing.end() :]
        if "<think>" not in thought and thought.count("```") % 2 == 0:
            return Reasoning(thought), *([Text(answer)] if answer else []), *parts[1:]
    return parts
