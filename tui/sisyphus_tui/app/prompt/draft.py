"""The text being written, its cursor, and readline's edits."""

import re

from rich.cells import cell_len

from sisyphus_agents.protocol.text import count, encodable

# A folded paste is one character of the draft, so every edit treats it as a whole. It is a lone surrogate,
# which no real text holds.
_FOLDS = range(0xD800, 0xE000)
_LONG_TEXT_CHARS = 10_000
_UNDO_STEPS = 100
# Each is matched from the cursor, a backward one on the reversed text.
_REACH = {
    "character": re.compile(r".?", re.DOTALL),
    "word": re.compile(r"\W*\w*"),
    "field": re.compile(r"\s*\S*"),
    "token": re.compile(r"\S* ?"),
    "line": re.compile(r"[^\n]*"),
}


class Draft:
    def __init__(self) -> None:
        self.shown = ""  # with one character for each fold
        self.cursor = 0
        self._folds: dict[int, str] = {}
        self._killed = ""
        self._after_kill: tuple[str, int] | None = None
        self._earlier: list[tuple[str, int]] = []

    @property
    def text(self) -> str:
        return self.shown.translate(self._folds) if self._folds else self.shown

    def set(self, text: str) -> None:
        self._remember()
        self.shown, self.cursor = "", 0
        self.insert(text, folded=len(text) > _LONG_TEXT_CHARS)

    def insert(self, text: str, folded: bool = False) -> None:
        text = encodable(text)
        if folded:
            in_use = "".join([self.shown, self._killed, *(shown for shown, _ in self._earlier)])
            self._folds = {code: paste for code, paste in self._folds.items() if chr(code) in in_use}
            if free := next((code for code in _FOLDS if code not in self._folds), None):
                self._folds[free], text = text, chr(free)
        self.replace(self.cursor, self.cursor, text)

    def replace(self, start: int, end: int, text: str) -> None:
        if end - start > 1 or len(text) > 1 or text.isspace():
            self._remember()
        self.shown, self.cursor = self.shown[:start] + text + self.shown[end:], start + len(text)

    def label(self, character: str) -> str | None:
        """What stands for a fold."""
        if (paste := self._folds.get(ord(character))) is None:
            return None
        return f"[pasted {count(paste.rstrip().count(chr(10)) + 1, 'line')}, {count(len(paste), 'character')}]"

    def reach(self, unit: str, direction: int) -> int:
        """Where the cursor would land."""
        ahead = self.shown[self.cursor :] if direction > 0 else self.shown[: self.cursor][::-1]
        found = _REACH[unit].match(ahead)
        at = self.cursor + direction * (found.end() if found else 0)
        while 0 < at < len(self.shown) and self.shown[at] >= "\u0300" and not self._has_width(self.shown[at]):
            at += direction  # an accent stays with its letter
        return at

    def delete(self, unit: str, direction: int) -> None:
        """More than a character is kept for `yank`, and kills in a row add up."""
        at = self.reach(unit, direction)
        start, end = sorted((self.cursor, self.reach("character", direction) if at == self.cursor else at))
        gone, adds = self.shown[start:end], self._after_kill == (self.shown, self.cursor)
        self.replace(start, end, "")
        if unit != "character" and gone:
            before = self._killed if adds else ""
            self._killed = before + gone if direction > 0 else gone + before
            self._after_kill = (self.shown, self.cursor)

    def yank(self) -> None:
        self.replace(self.cursor, self.cursor, self._killed)

    def undo(self) -> None:
        if self._earlier:
            self.shown, self.cursor = self._earlier.pop()

    def _has_width(self, character: str) -> bool:
        return ord(character) in self._folds or cell_len(character) > 0

    def _remember(self) -> None:
        if not self._earlier or self._earlier[-1][0] != self.shown:
            self._earlier = [*self._earlier[-_UNDO_STEPS:], (self.shown, self.cursor)]
