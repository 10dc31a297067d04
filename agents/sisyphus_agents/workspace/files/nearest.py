"""Explains why a piece of text is not in a file: what comes nearest, and how that differs."""

import difflib
import heapq
import re
import unicodedata
from collections import Counter

from sisyphus_agents.protocol.text import count

_WIDTH = 200
_SHOWN_LINES = 12


def explain_miss(text: str, old: str) -> str:
    if all(re.match(r" *\d+\t", line) for line in old.strip("\n").split("\n")):
        return "It starts with the line numbers that `read` adds; leave those out."
    lines, wanted = text.split("\n"), old.split("\n")
    start = _best_start(text, lines, wanted)
    if start is None:
        return "Nothing in the file is like it. Read the file again, or grep for the text."
    found = lines[start : start + len(wanted)]
    for n, (have, want) in enumerate(zip(found, wanted, strict=False)):
        if not _fits(have, want, n == 0, n == len(wanted) - 1):
            have = _around(have, want)
            first = max(0, n - _SHOWN_LINES // 2)
            shown = [have if i == n else line[:_WIDTH] for i, line in enumerate(found)][first : first + _SHOWN_LINES]
            listing = "\n".join(f"{number}\t{line}" for number, line in enumerate(shown, start + first + 1))
            how = _difference(have, want)
            return f"The nearest text differs at line {start + n + 1}: {how}. Copy it from here:\n{listing}"
    return f"It matches from line {start + 1}, but the file ends sooner, with no final newline. Leave off the rest."


def _fits(have: str, want: str, first: bool, last: bool) -> bool:
    """The text may begin and end in the middle of a line."""
    if first:
        return want in have if last else have.endswith(want)
    return have.startswith(want) if last else have == want


def _best_start(text: str, lines: list[str], wanted: list[str]) -> int | None:
    """Lines that are equal but for white space vote, the rare ones most; failing that, shared words decide."""
    offsets = {"".join(line.split()): n for n, line in reversed(list(enumerate(wanted))) if line.strip()}
    equal = [(n, key) for n, line in enumerate(lines) if (key := "".join(line.split())) in offsets]
    times = Counter(key for _, key in equal)
    votes: dict[int, float] = {}
    for n, key in equal:
        start = max(0, n - offsets[key])
        votes[start] = votes.get(start, 0) + len(key) / times[key]
    if votes and max(votes.values()) > 3:
        return max(votes, key=votes.__getitem__)
    probe = max(wanted, key=lambda line: len(line.strip()))
    words = sorted(set(re.findall(r"\w+", probe[:_WIDTH].lower())), key=lambda word: (-len(word), word))[:8]
    lowered = text.lower()
    weights = {word: len(word) / seen for word in words if (seen := lowered.count(word))}
    clue = re.compile("|".join(map(re.escape, weights or [probe.strip()[:3].lower()])))
    scored = (
        (sum(weights.get(word, 0) for word in set(hits)), -n)
        for n, line in enumerate(lowered.split("\n"))
        if (hits := clue.findall(line))
    )
    likeness = {
        -n: difflib.SequenceMatcher(None, _around(lines[-n], probe).strip(), probe.strip()[:_WIDTH]).ratio()
        for _, n in heapq.nlargest(50, scored)
    }
    best = max(likeness, key=likeness.__getitem__, default=None)
    if best is None or likeness[best] < 0.4:
        return max(votes, key=votes.__getitem__, default=None)
    return max(0, best - wanted.index(probe))


def _around(have: str, want: str) -> str:
    """Of a long line, the part that could be meant."""
    if len(have) <= _WIDTH:
        return have
    key = want.strip()
    start = next((at for size in (40, 16, 6) if (at := have.find(key[:size])) >= 0), 0)
    return have[start if have[:start].strip() else 0 : start + min(len(want) + 20, 10 * _WIDTH)]


def _difference(have: str, want: str) -> str:
    if not have.strip() or not want.strip():
        return "a blank line is missing, extra, or holds other white space"
    if have.strip() == want.strip():
        ours, theirs = have[: len(have) - len(have.lstrip())], want[: len(want) - len(want.lstrip())]
        if ours != theirs:
            return f"only in whitespace; the file indents with {_blanks(ours)} and your text with {_blanks(theirs)}"
        ours, theirs = have[len(have.rstrip()) :], want[len(want.rstrip()) :]
        return f"only in trailing whitespace; the file has {_blanks(ours)} and your text {_blanks(theirs)}"
    if have.lower().strip() == want.lower().strip():
        return "only in letter case"
    have, want = have.strip(), want.strip()
    shorter = min(len(have), len(want))
    at = next((n for n in range(shorter) if have[n] != want[n]), shorter)
    kind = "only in whitespace; " if "".join(have.split()) == "".join(want.split()) else ""
    return f"{kind}the file has {_quoted(have[at:])} where your text has {_quoted(want[at:])}"


def _blanks(space: str) -> str:
    names = {"\t": "tab", " ": "space"}
    kinds = [count(n, names.get(char, f"U+{ord(char):04X} character")) for char, n in Counter(space).items()]
    return " and ".join(kinds) or "nothing"


def _quoted(rest: str) -> str:
    if not rest:
        return "the end of the line"
    name = "TAB" if rest[0] == "\t" else "" if rest[0].isascii() else unicodedata.name(rest[0], "")
    return f"`{rest[:40]}`" + (f" (starting with {name})" if name else "")
