"""Explains why a piece of text is not in a file: what comes nearest, and how that differs."""

import difflib
import heapq
import re
import unicodedata
from collections import Counter

from sisyphus_agents.protocol.text import count

_WIDTH = 200
_SHOWN_LINES = 12
_SURE_VOTE = 3  # a line as short as `}` decides nothing
_LEAST_LIKENESS = 0.4


def explain_miss(text: str, old: str) -> str:
    """Return advice for a model whose `old` text is not in the file's `text`."""
    if all(re.match(r" *\d+\t", line) for line in old.strip("\n").split("\n")):
        return "It starts with the line numbers that `read` adds; leave those out."
    lines = text.split("\n")
    wanted = old.split("\n")
    start = _best_start(text, lines, wanted)
    if start is None:
        return "Nothing in the file is like it. Read the file again, or grep for the text."
    found = lines[start : start + len(wanted)]
    for index, (have, want) in enumerate(zip(found, wanted, strict=False)):
        if not _fits(have, want, first=index == 0, last=index == len(wanted) - 1):
            shown = [line[:_WIDTH] for line in found]
            shown[index] = _around(have, want)
            first = max(0, index - _SHOWN_LINES // 2)
            numbered = enumerate(shown[first : first + _SHOWN_LINES], start + first + 1)
            listing = "\n".join(f"{number}\t{line}" for number, line in numbered)
            how = _difference(shown[index], want)
            return f"The nearest text differs at line {start + index + 1}: {how}. Copy it from here:\n{listing}"
    return f"It matches from line {start + 1}, but the file ends sooner, with no final newline. Leave off the rest."


def _fits(have: str, want: str, first: bool, last: bool) -> bool:
    """The text may begin and end in the middle of a line."""
    if first:
        return want in have if last else have.endswith(want)
    return have.startswith(want) if last else have == want


def _best_start(text: str, lines: list[str], wanted: list[str]) -> int | None:
    """Return the index of the file's line at which the wanted lines most likely begin."""
    votes = _votes_of_equal_lines(lines, wanted)
    favourite = max(votes, key=votes.__getitem__, default=None)
    if favourite is not None and votes[favourite] > _SURE_VOTE:
        return favourite
    longest = max(wanted, key=lambda line: len(line.strip()))
    similar = _most_similar_line(text, lines, longest)
    return favourite if similar is None else max(0, similar - wanted.index(longest))


def _votes_of_equal_lines(lines: list[str], wanted: list[str]) -> dict[int, float]:
    """Let each line that equals a wanted one, but for white space, vote for a start. Long, rare lines count most."""
    offsets: dict[str, int] = {}
    for offset, line in enumerate(wanted):
        if line.strip():
            offsets.setdefault("".join(line.split()), offset)
    squeezed = ["".join(line.split()) for line in lines]
    occurrences = Counter(line for line in squeezed if line in offsets)
    votes: dict[int, float] = {}
    for index, line in enumerate(squeezed):
        if line in offsets:
            start = max(0, index - offsets[line])
            votes[start] = votes.get(start, 0) + len(line) / occurrences[line]
    return votes


def _most_similar_line(text: str, lines: list[str], wanted: str) -> int | None:
    """Return the index of the line that is most like the wanted one, or None if none is like it."""

    def likeness(index: int) -> float:
        return difflib.SequenceMatcher(None, _around(lines[index], wanted).strip(), wanted.strip()[:_WIDTH]).ratio()

    best = max(_lines_sharing_words(text, wanted), key=likeness, default=None)
    return best if best is not None and likeness(best) >= _LEAST_LIKENESS else None


def _lines_sharing_words(text: str, wanted: str) -> list[int]:
    """Return the indexes of the few lines that share the longest and rarest words with the wanted one."""
    lowered = text.lower()
    words = sorted(set(re.findall(r"\w+", wanted[:_WIDTH].lower())), key=lambda word: (-len(word), word))[:8]
    weights = {word: len(word) / seen for word in words if (seen := lowered.count(word))}
    clue = re.compile("|".join(map(re.escape, weights or [wanted.strip()[:3].lower()])))
    scores = {}
    for index, line in enumerate(lowered.split("\n")):
        if hits := set(clue.findall(line)):
            scores[index] = sum(weights.get(word, 0) for word in hits)
    return heapq.nlargest(50, scores, key=scores.__getitem__)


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
