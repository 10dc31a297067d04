"""Makes findings, with ids that stay the same when lines move."""

import hashlib
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple, TypeVar

from sisyphus_agents.protocol.proof import FAILING_KINDS, Finding, FindingKind
from sisyphus_agents.protocol.text import encodable, headline

T = TypeVar("T")
_NOT_THE_AGENTS_TO_MEND: tuple[FindingKind, ...] = ("flaky", "unfinished")


class Place(NamedTuple):
    path: str
    line: int


NOWHERE = Place("", 0)


def finding(kind: FindingKind, place: Place, text: str, *, about: str, is_doubt: bool = False) -> Finding:
    """Return a finding. `about` tells it from the others of its kind in that file, and holds no line number.

    A doubt is one that no run has shown. It never fails a change, whatever its kind.
    """
    return Finding(
        _digest(f"{kind}\n{place.path}\n{about}"),
        kind,
        encodable(place.path),
        place.line,
        headline(encodable(text), 600),
        goes_back=kind not in _NOT_THE_AGENTS_TO_MEND,
        fails=kind in FAILING_KINDS and not is_doubt,
    )


class Ids:
    """Gives ids to things that can occur more than once in a file with the very same text."""

    def __init__(self) -> None:
        self._times: Counter[str] = Counter()

    def of(self, text: str) -> str:
        self._times[text] += 1
        return _digest(f"{text}\n{self._times[text]}")


def surplus(items: Iterable[T], others: Iterable[T], key: Callable[[T], Hashable]) -> list[T]:
    """Return the items that are left once each of the others has cancelled the first with its key."""
    spare = Counter(map(key, others))
    left = []
    for item in items:
        spare[key(item)] -= 1
        if spare[key(item)] < 0:
            left.append(item)
    return left


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]
