"""Glob patterns: `*`, `?`, `[a-z]`, `{a,b}`, and `**` for any folders."""

import fnmatch
import re
from collections.abc import Callable, Sequence

_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_MOST_ALTERNATIVES = 256


def matcher(pattern: str) -> Callable[[str], bool]:
    """Judges relative paths. A pattern with no slash matches a file's name at any depth."""
    choices = [parts_of(one) for one in alternatives(pattern)]
    return lambda path: any(_match(parts, path.split("/")) for parts in choices)


def alternatives(pattern: str) -> list[str]:
    """With the braces multiplied out. Raises ValueError for too many."""
    done, todo = [], [pattern]
    while todo:
        one = todo.pop()
        if found := _BRACES.search(one):
            todo += [one[: found.start()] + part.strip() + one[found.end() :] for part in found[1].split(",")]
        else:
            done.append(one)
        if len(done) + len(todo) > _MOST_ALTERNATIVES:
            raise ValueError(f"its braces give more than {_MOST_ALTERNATIVES} patterns")
    return done


def parts_of(pattern: str) -> list[str]:
    pattern = re.sub(r"\*\*(?=[^/*])", "**/*", pattern + "**" if pattern.endswith("/") else pattern)
    return [part for part in pattern.split("/") if part not in ("", ".")] if "/" in pattern else ["**", pattern]


def _match(parts: Sequence[str], names: Sequence[str]) -> bool:
    reached = {0}
    for part in parts:
        if part == "**":
            reached = set(range(min(reached), len(names) + 1))
        else:  # a folder may really be called `[id]`
            reached = {
                n + 1 for n in reached if n < len(names) and (names[n] == part or fnmatch.fnmatchcase(names[n], part))
            }
        if not reached:
            return False
    return len(names) in reached
