"""Tells the values that are also words of the project, such as a local password that is the package's name."""

import os
import re
import subprocess
from collections.abc import Callable, Collection
from itertools import islice
from pathlib import Path

from sisyphus_agents.git.run import git
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.secret_forms import is_distinct, is_scrambled
from sisyphus_agents.protocol.secret_names import is_secret_file
from sisyphus_agents.workspace import secret_values
from sisyphus_agents.workspace.survey import Survey

_SEARCH_SECONDS = 5  # past this, the values stay masked everywhere
_LONGEST = 64
_FOLDERS_LISTED = 200  # where nothing is tracked, which may be in the user's home
_FILE_NAME = re.compile(r"[\w.@+ -]+")
_IDENTIFIER = re.compile(r"[A-Za-z]++\d{0,2}(?:[_.-]*+[A-Za-z]++\d{0,2}|_\d{1,4})*")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_NAMING = re.compile(r"(?i)name|\b(?:import|require|from)\b")
_LINES_JUDGED = 200  # of those that hold one value


class _Hit(Data, frozen=True):
    path: str
    line: str


def in_paths(values: Collection[str], root: Path, survey: Survey) -> set[str]:
    """Return the values that name the project's folder or a tracked path, or are a word of such a name. Blocks."""
    candidates = [value for value in values if len(value) <= _LONGEST and _FILE_NAME.fullmatch(value)]
    if not candidates:
        return set()
    paths = f"{root}\0{_project_paths(root, survey)}"
    return {value for value in candidates if value in paths and _as_word(value).search(paths)}


def may_be_in_source(value: str) -> bool:
    """Say whether a value is worth a search of the source. A generated secret never is."""
    return is_distinct(value) and _reads_like_a_word(value)


def in_source(values: Collection[str], root: Path) -> set[str]:
    """Return the values that tracked files use as a plain word or an identifier. Blocks."""
    lines = [hit.line for hit in _search(values, root)]
    words = set()
    for value in values:
        holding = [line for line in lines if value in line]
        if any(_uses_as_a_word(line, value) for line in holding[:_LINES_JUDGED]):
            words.add(value)
    return words


def in_unignored_files(values: Collection[str], root: Path, is_left_out: Callable[[Path], bool]) -> set[str]:
    """Return the values that stand anywhere in the project's own files, tracked or not. Blocks."""
    hits = _search(values, root, "--no-index", "--exclude-standard")
    counted = {path for path in {hit.path for hit in hits} if not is_left_out(root / path)}
    text = "\n".join(hit.line for hit in hits if hit.path in counted)
    return {value for value in values if value in text}


def _project_paths(root: Path, survey: Survey) -> str:
    """Return the tracked paths, or the names of the nearest files in a project that tracks none yet."""
    try:
        tracked = os.fsdecode(git(root, "ls-files", "-z", timeout=_SEARCH_SECONDS))
    except (OSError, subprocess.TimeoutExpired):
        tracked = ""
    return tracked or "\0".join(
        name for listing in islice(survey.walk(root), _FOLDERS_LISTED) for name in listing.names
    )


def _search(values: Collection[str], root: Path, *options: str) -> list[_Hit]:
    """Return the lines that hold any of the values, but for those of secret files."""
    if not values:
        return []
    # The values go to git's input, since every user of the machine can read a program's arguments.
    patterns = os.fsencode("\n".join(values))
    arguments = ("-I", "-z", "--no-color", "--no-line-number", "--no-column", "--fixed-strings", "-f", "-")
    try:
        found = git(root, "grep", *options, *arguments, feed=patterns, timeout=_SEARCH_SECONDS)
    except (OSError, subprocess.TimeoutExpired):  # also when nothing matches
        return []
    hits = (hit.partition("\0") for hit in os.fsdecode(found).split("\n"))
    return [_Hit(path, line) for path, _, line in hits if not is_secret_file(os.path.basename(path))]


def _reads_like_a_word(value: str) -> bool:
    if len(value) > _LONGEST or not _IDENTIFIER.fullmatch(value):
        return False
    words = _WORD.findall(value)
    if is_scrambled(value) and len(value) < 4 * len(words):
        return False
    return all(map(_can_be_spoken, words))


def _can_be_spoken(word: str) -> bool:
    if len(word) <= 5:  # an abbreviation, such as `db` or `https`
        return True
    vowels = len(re.findall("(?i)[aeiouy]", word))
    return len(word) <= 20 and vowels * 5 >= len(word) and not re.search("(?i)[^aeiouy]{6}", word)


def _uses_as_a_word(line: str, value: str) -> bool:
    """Say whether a line holds the value as something other than a password that was committed."""
    if not _as_word(value).search(line):
        return False
    if any(value in found.value for found in secret_values.in_settings(line)):
        return False
    is_whole_string = bool(re.search(rf"""(["']){re.escape(value)}\1""", line))
    is_passphrase = len(_WORD.findall(value)) > 2
    return not (is_whole_string and is_passphrase) or bool(_NAMING.search(line))


def _as_word(value: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![A-Za-z0-9]){re.escape(value)}(?![a-z0-9])")
