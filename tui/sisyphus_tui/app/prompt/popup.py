"""The list above the draft: completions of the word at the cursor, or matches from the history."""

import asyncio
import re
from collections.abc import Awaitable, Callable

from rich.cells import cell_len

from sisyphus_agents.protocol.records import Choice
from sisyphus_agents.protocol.text import encodable, headline
from sisyphus_tui.app.drawing.spans import Line, Span, shortened
from sisyphus_tui.app.fuzzy import Index
from sisyphus_tui.app.prompt.draft import Draft
from sisyphus_tui.app.prompt.pastes import mention

Completions = Callable[[str], Awaitable[list[Choice]]]

MOST_MATCHES = 50
_TRIGGER = re.compile(r"(?:\A/|(?<!\S)@)[^\s\ud800-\udfff]{0,200}\Z")


class Popup:
    def __init__(self, draft: Draft, completions: Completions) -> None:
        self.matches: list[Choice] = []
        self.selected = 0
        self.word = ""  # what is being completed, with its "/" or "@"
        self.history: list[str] | None = None  # while it is searched
        self._draft = draft
        self._completions = completions
        self._offer: Offer | None = None
        self._dismissed: str | None = None  # the draft on which it was closed
        self._matched = ""

    @property
    def is_open(self) -> bool:
        return bool(self.matches) or self.history is not None

    @property
    def is_behind(self) -> bool:
        return bool(self.word) and self.word != self._matched

    @property
    def offers_more(self) -> bool:
        """Whether taking the selected row would give something else than what is typed."""
        return bool(self.matches) and not self.is_behind and self.matches[self.selected].name != self.word[1:]

    def follow(self) -> None:
        """Note the word that the draft now asks to complete, or search the history. `catch_up` brings completions."""
        draft = self._draft
        if self.history is not None:
            self._match_history(self.history)
            return
        if draft.shown != self._dismissed:
            self._dismissed = None
        typed = _TRIGGER.search(draft.shown, max(0, draft.cursor - 201), draft.cursor)
        word = typed[0] if typed and self._dismissed is None and not draft.selection else ""
        if word[:1] != self.word[:1]:  # another trigger has other completions
            self.matches = []
            self._offer = None
            self._matched = ""
        self.word = word

    def _match_history(self, history: list[str]) -> None:
        if self._matched == self._draft.text:
            return
        self._matched = self._draft.text
        self.selected = 0
        words = self._matched.lower().split()
        found = [text for text in history if all(word in text.lower() for word in words)]
        self.matches = [Choice(text) for text in found[:MOST_MATCHES]]

    async def catch_up(self) -> None:
        while self.is_behind:
            word = self.word
            offer = self._offer or await asyncio.to_thread(Offer, await self._completions(word[0]), word[0])
            matches = await asyncio.to_thread(offer.match, word[1:])
            if self.word[:1] == word[0]:
                self._offer, self._matched, self.matches, self.selected = offer, word, matches, 0

    def search(self, history: list[str]) -> None:
        self.history, self.word, self._matched = history, "", "\0"

    def move(self, rows: int) -> None:
        self.selected = (self.selected + rows) % max(1, len(self.matches))

    def accept(self) -> None:
        draft = self._draft
        if self.matches and self.history is not None:
            draft.set(self.matches[self.selected].name)
        elif self.matches:
            name = encodable(self.matches[self.selected].name)
            whole = mention(name) if self.word[0] == "@" else f"/{name}"
            draft.replace(draft.cursor - len(self.word), draft.reach("token", 1), f"{whole} ")
        self.close()

    def close(self) -> None:
        self.matches, self.word, self._matched, self.history, self._offer = [], "", "", None, None
        self._dismissed = self._draft.shown

    def first_shown(self, height: int) -> int:
        return max(0, min(self.selected - height // 2, len(self.matches) - height))

    def lines(self, width: int, height: int) -> list[Line]:
        if self.history is not None and not self.matches:
            return [Line((Span("  Nothing in the history matches.", "muted"),), fill="code")]
        first = self.first_shown(height)
        shown = self.matches[first : first + height]
        names = [encodable(headline(self.word[:1] + choice.name, max(2, width - 2))) for choice in shown]
        column = max(map(cell_len, names), default=0) + 2
        lines = []
        for at, (name, choice) in enumerate(zip(names, shown, strict=True), first):
            chosen = at == self.selected
            about = encodable(headline(choice.description, 200))
            about = about and " " * (column - cell_len(name)) + about
            spans = (
                Span("▸ " if chosen else "  ", "primary"),
                Span(name, "bold" if chosen else ""),
                Span(about, "muted"),
            )
            lines.append(Line(shortened(spans, width), fill="band" if chosen else "code"))
        return lines


class Offer:
    """All that could complete a word."""

    def __init__(self, choices: list[Choice], trigger: str = "@") -> None:
        self._given = [
            Choice(one.name[1:], one.description) if one.name[:1] == trigger == "/" else one for one in choices
        ]
        self._shortest_first = sorted(self._given, key=lambda choice: len(choice.name))
        self._index = Index([choice.name for choice in self._shortest_first])

    def match(self, query: str) -> list[Choice]:
        if not query:
            return self._given[:MOST_MATCHES]
        found = [self._shortest_first[at] for at in self._index.match(query, MOST_MATCHES)]
        return sorted(found, key=lambda choice: choice.name != query)
