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
        """Take the next chunk, and yield as much as is now known to be thinking or answer."""
        self._held += text
        if self._state == "start":
            self._look_for_opening()
        if self._state == "thinking":
            yield "reasoning", self._take_thought()
        if self._state == "gap":  # the white space between the thinking and the answer is dropped
            self._held = self._held.lstrip()
            if self._held:
                self._state = "answer"
        if self._state == "answer":
            yield self.rest()

    def _look_for_opening(self) -> None:
        start = self._held.lstrip()
        for tag in _OPENINGS:
            if start.startswith(tag):
                self._state = "thinking"
                self._closing = f"</{tag[1:]}"
                self._held = start.removeprefix(tag)
                return
        if not any(tag.startswith(start) for tag in _OPENINGS):
            self._state = "answer"

    def _take_thought(self) -> str:
        """Take the held text up to the closing tag. What may be the start of that tag stays held."""
        thought, closed, self._held = self._held.partition(self._closing)
        last_bracket = thought.rfind("<")
        if closed:
            self._state = "gap"
        elif last_bracket >= 0 and self._closing.startswith(thought[last_bracket:]):
            self._held = thought[last_bracket:]
            return thought[:last_bracket]
        return thought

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
