"""Reads from a server's error how long it asks us to wait."""

import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz

_NUMBER = r"\d{1,12}(?:\.\d+)?"
_UNIT = r"(?:milliseconds?|ms|seconds?|secs?|s|minutes?|mins?|m|hours?|h)(?![a-z])"
# As in "try again in 1m30.5s", "retry after 6 seconds", and Gemini's `"retryDelay": "9s"`.
_DURATION = re.compile(rf'(?:(?:try again|retry) (?:in|after) |"retrydelay": ")((?:{_NUMBER} ?{_UNIT} ?)+)')
_QUOTED_HEADER = re.compile(rf'"retry-after": "?({_NUMBER})')  # OpenRouter repeats its headers in the body


def named_wait(headers: Mapping[str, str], words: str) -> float | None:
    """Return the seconds that the headers name, or else those in `words`, which is the body as lower-case JSON."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        value = headers.get(name, "").strip()
        if re.fullmatch(_NUMBER, value):
            return float(value) * unit
    if date := parsedate_tz(headers.get("retry-after", "")):
        return max(0, mktime_tz(date) - time.time())
    if quoted := _QUOTED_HEADER.search(words):
        return float(quoted[1])
    if duration := _DURATION.search(words):
        amounts = re.findall(rf"({_NUMBER}) ?({_UNIT})", duration[1])
        return sum(float(amount) * _seconds_in(unit) for amount, unit in amounts)
    return None


def _seconds_in(unit: str) -> float:
    if unit.startswith(("ms", "milli")):
        return 0.001
    return {"s": 1, "m": 60, "h": 3600}[unit[0]]
