"""The text being written, its cursor and selection, and readline's edits."""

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
    "letters": re.compile(r"\w*"),
    "field": re.compile(r"\s*\S*"),
    "token": re.compile(r"\S* ?"),
    "line": re.compile(r"[^\n]*"),
}


class Draft:
    def __init__(self) -> None:
        self.shown = ""  # with one character for each fold
        self._cursor = self._anchor = 0  # the selection lies between them
        self._folds: dict[int, str] = {}
        self._labels: dict[int, str] = {}
        self._killed = ""
        self._after_kill: tuple[str, int] | None = None
        self._earlier: list[tuple[str, int]] = []

    @property
    def text(self) -> str:
        return self.shown.translate(self._folds) if self._folds else self.shown

    @property
    def cursor(self) -> int:
        return self._cursor

    @cursor.setter
    def cursor(self, at: int) -> None:
        self._cursor = self._anchor = at

    @property
    def selection(self) -> range:
        return range(*sorted((self._anchor, self._cursor)))

    @property
    def selected_text(self) -> str:
        return self.shown[self.selection.start : self.selection.stop].translate(self._folds)

    def select(self, to: int, start: int | None = None) -> None:
        self._cursor, self._anchor = to, self._anchor if start is None else start

    def select_around(self, unit: str) -> None:
        self.select(self.reach(unit, 1), start=self.reach(unit, -1))

    def move(self, unit: str, direction: int) -> None:
        """By a character, it leaves a selection at that end."""
        if (selection := self.selection) and unit == "character":
            self.cursor = selection.stop if direction > 0 else selection.start
        else:
            self.cursor = self.reach(unit, direction)

    def set(self, text: str) -> None:
        self._remember()
        self.shown, self.cursor = "", 0
        self.insert(text, folded=len(text) > _LONG_TEXT_CHARS)

    def insert(self, text: str, folded: bool = False, label: str = "") -> None:
        """In place of the selection. A `label` stands for it while it is folded."""
        text = encodable(text)
        if folded:
            in_use = "".join([self.shown, self._killed, *(shown for shown, _ in self._earlier)])
            self._folds = {code: paste for code, paste in self._folds.items() if chr(code) in in_use}
            if free := next((code for code in _FOLDS if code not in self._folds), None):
                self._folds[free], self._labels[free], text = text, label or _summary(text), chr(free)
        self.replace(self.selection.start, self.selection.stop, text)

    def replace(self, start: int, end: int, text: str) -> None:
        if self.selection or end - start > 1 or len(text) > 1 or text.isspace():
            self._remember()
        self.shown, self.cursor = self.shown[:start] + text + self.shown[end:], start + len(text)

    def label(self, character: str) -> str | None:
        """What stands for a fold."""
        return self._labels[ord(character)] if ord(character) in self._folds else None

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
        if selection := self.selection:
            if unit != "character":
                self._killed = self.shown[selection.start : selection.stop]
            self.insert("")
            return
        at = self.reach(unit, direction)
        start, end = sorted((self.cursor, self.reach("character", direction) if at == self.cursor else at))
        gone, adds = self.shown[start:end], self._after_kill == (self.shown, self.cursor)
        self.replace(start, end, "")
        if unit != "character" and gone:
            before = self._killed if adds else ""
            self._killed = before + gone if direction > 0 else gone + before
            self._after_kill = (self.shown, self.cursor)

    def yank(self) -> None:
        self.replace(self.selection.start, self.selection.stop, self._killed)

    def undo(self) -> None:
        if self._earlier:
            self.shown, self.cursor = self._earlier.pop()

    def _has_width(self, character: str) -> bool:
        return ord(character) in self._folds or cell_len(character) > 0

    def _remember(self) -> None:
        if not self._earlier or self._earlier[-1][0] != self.shown:
            self._earlier = [*self._earlier[-_UNDO_STEPS:], (self.shown, self.cursor)]


def _summary(paste: str) -> str:
    return f"[pasted {count(paste.rstrip().count(chr(10)) + 1, 'line')}, {count(len(paste), 'character')}]"
