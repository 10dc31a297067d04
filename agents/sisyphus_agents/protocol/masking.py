"""Replaces the values that are known to be secret with a marker that names them."""

import re
import threading

from sisyphus_agents.protocol.secret_forms import encoded_forms, is_distinct, json_escaped
from sisyphus_agents.protocol.secret_search import DistinctValues, Sighting, WeakValue

MARKER = re.compile(r"\[secret hidden: [\w.-]+(?: \d+)?\]")
_SHORTEST_ALONE = 6  # a shorter line is more likely a count or an answer


class Mask:
    """One for each session. A value stays in it once added, from whichever thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._distinct = DistinctValues()
        self._weak: dict[WeakValue, str] = {}  # with the value as JSON writes it
        self._markers: dict[tuple[str, str], str] = {}  # by label and hidden text
        self._hidden: dict[str, str] = {}  # by marker
        self._label_counts: dict[str, int] = {}

    def add(self, value: str, name: str = "key") -> None:
        """Hide a value from now on, wherever it stands. One that could turn up by chance is left alone."""
        value = _cleaned(value)
        if not is_distinct(value) or MARKER.search(value):
            return
        self._marker_for(name, value)  # now, so that a resumed session knows the markers of its earlier turns
        with self._lock:
            for form in encoded_forms(value):
                self._distinct.add(form, name)

    def add_weak(self, value: str, name: str, *, is_in_project: bool) -> None:
        """Hide an ordinary word only where it stands as a password."""
        value = _cleaned(value)
        if not value or MARKER.search(value):
            return
        self._marker_for(name, value)
        weak = WeakValue(value, name, counts_alone=len(value) >= _SHORTEST_ALONE and not is_in_project)
        with self._lock:
            # It is replaced and not changed, since readers take no lock.
            self._weak = self._weak | {weak: json_escaped(value)}

    def hide(self, text: str) -> str:
        parts = []
        position = 0
        for sighting in self._sightings(text):
            parts.append(text[position : sighting.start])
            parts.append(self._marker_for(sighting.name, text[sighting.start : sighting.end]))
            position = sighting.end
        return "".join(parts) + text[position:]

    def reveal(self, text: str) -> str:
        """Put the values back, to find a masked text again in its file."""
        return MARKER.sub(lambda marker: self._hidden.get(marker[0], marker[0]), text)

    def occurs_in(self, document: bytes) -> bool:
        """Say whether a JSON document may hold a value. This spares most from being taken apart."""
        text = document.decode(errors="replace")
        return any(escaped in text for escaped in self._weak.values()) or self._distinct.may_be_in_json(text)

    def _sightings(self, text: str) -> list[Sighting]:
        """Return what to hide, in order. Sightings that overlap become one, and markers stay as they are."""
        found = list(self._distinct.find(text))
        for weak in self._weak:
            found += weak.find(text)
        if not found:
            return []
        in_markers = {position for marker in MARKER.finditer(text) for position in range(*marker.span())}
        merged: list[Sighting] = []
        for sighting in sorted(found, key=lambda sighting: (sighting.start, -sighting.end)):
            if sighting.start in in_markers and sighting.end - 1 in in_markers:
                continue
            if merged and sighting.start < merged[-1].end:
                last = merged[-1]
                merged[-1] = Sighting(last.start, max(last.end, sighting.end), last.name)
            else:
                merged.append(sighting)
        return merged

    def _marker_for(self, name: str, hidden: str) -> str:
        """Return a marker that stands for this text and no other."""
        label = re.sub(r"[^\w.-]+", "_", name)[-60:] or "key"
        with self._lock:
            if (label, hidden) not in self._markers:
                number = self._label_counts[label] = self._label_counts.get(label, 0) + 1
                marker = f"[secret hidden: {label}]" if number == 1 else f"[secret hidden: {label} {number}]"
                self._markers[label, hidden] = marker
                self._hidden[marker] = hidden
            return self._markers[label, hidden]


def _cleaned(value: str) -> str:
    return value.strip().encode(errors="replace").decode()
