"""Replaces the values that are known to be secret with a marker that names them."""

import json
import re
import threading
from urllib.parse import quote

MARKER = re.compile(r"\[secret hidden: [\w.-]+(?: \d+)?\]")
_SHORTEST = 8
_LONGEST_WORD = 11
_WORD = re.compile(r"[A-Za-z][a-z_-]*|[A-Z_-]+")


def is_distinct(value: str) -> bool:
    """Whether it is unlikely to turn up by chance, as a short value or a plain word would."""
    return len(value) > _LONGEST_WORD or (len(value) >= _SHORTEST and not _WORD.fullmatch(value))


class Mask:
    """One for each session. A value stays in it once added, from whichever thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._shown: dict[str, str] = {}  # each text to hide, with what is shown for it
        self._values: dict[str, str] = {}  # by marker
        self._in_json: tuple[bytes, ...] = ()

    def add(self, value: str, name: str = "key", *, before: str = "", after: str = "") -> None:
        """Hides a value from now on. One that is not distinct is hidden only between `before` and `after`."""
        value = value.strip().encode(errors="replace").decode()
        if is_distinct(value):
            forms = dict.fromkeys((value, quote(value, safe=""), _escaped(value), *_halves(value)))
            before = after = ""
        elif value and before:
            forms = {value: None}
        else:
            return
        with self._lock:
            for form in forms:
                if (text := before + form + after) not in self._shown and not MARKER.search(text):
                    # Replaced and not changed, since readers take no lock.
                    self._shown = self._shown | {text: before + self._new_marker(name, form) + after}
                    self._in_json += (_escaped(text).encode(errors="replace"),)

    def hide(self, text: str) -> str:
        shown = self._shown
        if not (found := sorted((one for one in shown if one in text), key=len, reverse=True)):
            return text
        pattern = "|".join([MARKER.pattern, *map(re.escape, found)])
        return re.sub(pattern, lambda match: shown.get(match[0], match[0]), text)

    def reveal(self, text: str) -> str:
        """For finding a masked text again in its file."""
        return MARKER.sub(lambda match: self._values.get(match[0], match[0]), text)

    def occurs_in(self, document: bytes) -> bool:
        """A quick test of a JSON document, which spares most from being taken apart."""
        return any(one in document for one in self._in_json)

    def _new_marker(self, name: str, value: str) -> str:
        label = re.sub(r"[^\w.-]+", "_", name)[-60:] or "key"
        marker, number = f"[secret hidden: {label}]", 1
        while self._values.setdefault(marker, value) != value:
            number += 1
            marker = f"[secret hidden: {label} {number}]"
        return marker


def _halves(value: str) -> list[str]:
    """With these hidden too, a cut through a long token leaves less than half of it in view."""
    halves = value[: len(value) // 2], value[len(value) // 2 :]
    return [half for half in halves if len(half) >= 2 * _SHORTEST and re.search(r"\d.*\d", half)]


def _escaped(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]
