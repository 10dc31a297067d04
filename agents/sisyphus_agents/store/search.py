"""Searches all that the user and the agents said in stored sessions."""

import re
from functools import lru_cache
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.messages import text_of
from sisyphus_agents.protocol.records import MAIN, SessionInfo
from sisyphus_agents.protocol.text import as_typed, clip, headline
from sisyphus_agents.store import index, log

_SPEECH = (ev.Named, ev.TurnStarted, ev.MessageQueued, ev.Replied, ev.Asked, ev.Answered)
_PASSAGE_BYTES = 4_000
_LEAD, _EXCERPT = 16, 160  # characters before the match, and in all


def search(paths: list[Path], query: str) -> list[SessionInfo]:
    """Return the sessions that hold every word. Those with them all in the title come first; else the order stays."""
    words = _patterns(query)
    if not words:
        return [_described(path) for path in paths]
    phrase = re.compile(re.escape(" ".join(query.split())), re.IGNORECASE)
    by_title = []
    by_text = []
    for path in paths:
        try:
            status = path.stat()
            about, said = _read(path, status.st_size, status.st_mtime)
        except FileNotFoundError:  # it has just been deleted
            continue
        not_in_title = [word for word in words if not (word.search(about.title) or word.match(about.id))]
        if not not_in_title:
            by_title.append(about)
        elif excerpt := _excerpt_with(not_in_title, phrase, said):
            by_text.append(replace(about, excerpt=excerpt))
    return by_title + by_text


def _described(path: Path) -> SessionInfo:
    about = index.describe(path)
    return replace(about, title=index.name_of(path) or about.title)


def _excerpt_with(words: list[re.Pattern[str]], phrase: re.Pattern[str], said: str) -> str:
    """Quote a text around the phrase, or else around the first word. Return nothing unless it has every word."""
    if not all(word.search(said) for word in words):
        return ""
    hit = phrase.search(said) or words[0].search(said)
    return _around(said, hit.start()) if hit else ""


def talk(path: Path, query: str) -> str:
    """What was said, as Markdown with no tool calls. With a query, what holds one of its words, if anything does."""
    passages, words = [], _patterns(query)
    for event in log.LogReader(path, only=_SPEECH).read():
        if text := _words_of(event):
            passages.append((_speaker(event), text))
    chosen = [(speaker, text) for speaker, text in passages if any(word.search(text) for word in words)]
    return "\n\n".join(f"**{speaker}:** {clip(text, _PASSAGE_BYTES)}" for speaker, text in chosen or passages)


def _patterns(query: str) -> list[re.Pattern[str]]:
    return [re.compile(re.escape(word), re.IGNORECASE) for word in query.split()]


def _speaker(event: ev.Event) -> str:
    match event:
        case ev.Replied() | ev.Asked():
            return "Agent" if event.agent == MAIN else event.agent
        case ev.MessageQueued(source="parent"):
            return f"To {event.agent}"
    return "You"


@lru_cache(maxsize=2000)
def _read(path: Path, size: int, changed: float) -> tuple[SessionInfo, str]:
    """Kept, since each key that is typed asks again."""
    about, name, said = index.describe(path), "", []
    try:
        for event in log.LogReader(path, only=_SPEECH).read():
            name = event.name if isinstance(event, ev.Named) else name
            said.append(" ".join(_words_of(event).split()))
    except UsageError:
        return about, ""
    return replace(about, title=name or about.title), "\n".join(filter(None, said))


def _words_of(event: ev.Event) -> str:
    match event:
        case ev.TurnStarted():
            return event.command
        case ev.MessageQueued(source="user" | "parent") | ev.Answered():
            return as_typed(event.text)
        case ev.Replied():
            return text_of(event.parts)
        case ev.Asked(kind="question"):
            return event.title
    return ""


def _around(said: str, at: int) -> str:
    begins = said.rfind("\n", 0, at) + 1
    start = begins if at - begins <= _LEAD else said.find(" ", at - _LEAD, at) + 1 or at
    return "…" * (start > begins) + headline(said[start : at + _EXCERPT].partition("\n")[0], _EXCERPT)
