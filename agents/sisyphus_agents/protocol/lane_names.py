"""The names by which people and agents know lanes, such as `api` for `implementer-2`."""

import itertools
import re
from collections.abc import Container, Iterable

from sisyphus_agents.protocol.events import LaneStarted

_LONGEST = 24
_STEP = "step-"


def name_for(wanted: str, taken: Container[str]) -> str:
    """Return one word that is close to what was wanted and is not taken, or nothing if it holds no word."""
    word = "-".join(re.findall(r"\w+(?:\.\w+)*", wanted))[:_LONGEST].rstrip("-.")
    if not word:
        return ""
    if word.isdecimal():  # a bare number would not read as a name
        word = _STEP + word
    candidates = (word if number == 1 else f"{word}-{number}" for number in itertools.count(1))
    return next(name for name in candidates if name not in taken)


def shown_name(lane: LaneStarted) -> str:
    return lane.label or lane.id


def lane_called(word: str, lanes: Iterable[LaneStarted]) -> str | None:
    """Return the id of the lane with this id, or else of the latest with this name. `lanes` is oldest first."""
    named = None
    for lane in lanes:
        if lane.id == word:
            return lane.id
        if lane.label and lane.label in (word, _STEP + word):
            named = lane.id
    return named
