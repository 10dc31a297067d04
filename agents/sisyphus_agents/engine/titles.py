"""Says in one line what a session has done. No model is asked."""

import re
from pathlib import Path

from sisyphus_agents.changes import patches
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.text import headline
from sisyphus_agents.store import log
from sisyphus_agents.store.state import State

_FEWEST_WORDS = 4  # fewer, as in "Fixed it" or "yes, go ahead", do not tell one task from another
_OPENING = re.compile(r"(?i)(?:(?:all )?done|ok|okay|great|perfect)\b\W*|I(?:['’]ve| have)? ")
_DEED = re.compile(r"(?i)(?:[a-z]{3,}ed|made|built|wrote|rewrote|written|split|set|put)\s|.+\snow\s")
_NO_DEED = re.compile(r"(?i)(?:failed|tried|need|looked|checked|verified|tested)\b|.*\b(?:tests?|checks?)\b.*\bpass")
_SENTENCE_END = re.compile(r"[.!:](?:\s|$)|\n")


def what_was_done(path: Path, state: State) -> str:
    """Describe the first turn whose change stands, since later ones follow up on it. Empty if there is none.

    The agent's own account is taken where it opens with what it did, and else the request.
    """
    turn = next((turn for turn in state.files.turns_since(0) if patches.agents_work(turn.edits)), None)
    if not turn:
        return ""
    request = turn.title if len(turn.title.split()) >= _FEWEST_WORDS else ""
    return deed_in(_answer_of(path, turn.number)) or request


def deed_in(answer: str) -> str:
    """Return an answer's first sentence if it says what was done, such as "Added express parcels"."""
    text = re.sub(r"\*\*|`|^#+ ", "", answer[:1000].strip())
    while opening := _OPENING.match(text):
        text = text[opening.end() :]
    sentence = _SENTENCE_END.split(text, maxsplit=1)[0]
    if len(sentence.split()) < _FEWEST_WORDS or not _DEED.match(sentence) or _NO_DEED.match(sentence):
        return ""
    starts_with_a_word = re.match(r"[a-z]+ ", sentence)  # and not with a name from the code
    return headline(sentence[0].upper() + sentence[1:] if starts_with_a_word else sentence)


def _answer_of(path: Path, turn: int) -> str:
    current = 0
    for event in log.LogReader(path, only=[ev.TurnStarted, ev.TurnEnded]).read():
        if isinstance(event, ev.TurnStarted):
            current = event.turn
        elif isinstance(event, ev.TurnEnded) and current == turn:
            return event.text
    return ""
