"""What the invariants and the language servers share: telling new findings from old ones, and naming each."""

import hashlib
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

T = TypeVar("T")


def surplus(items: Iterable[T], others: Iterable[T], key: Callable[[T], Hashable]) -> list[T]:
    """The items that are left once each of the others has cancelled the first with its key."""
    spare = Counter(map(key, others))
    left = []
    for item in items:
        spare[key(item)] -= 1
        if spare[key(item)] < 0:
            left.append(item)
    return left


class Ids:
    """An id comes from what a violation says and not from its line, so that a waiver outlasts a move."""

    def __init__(self) -> None:
        self._times: Counter[str] = Counter()

    def of(self, text: str) -> str:
        self._times[text] += 1
        return hashlib.sha256(f"{text}\n{self._times[text]}".encode(errors="replace")).hexdigest()[:12]
