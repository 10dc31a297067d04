"""Compares two versions of a check's settings, or of a build file."""

import configparser
import json
import os
import re
import tomllib
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from sisyphus_agents.project.files import decoded

_VERSION = re.compile(r"(?i)version|target|edition|requires-python|msrv|\blib\b|\bmodule")
_SEARCH_PATH = re.compile(r"(?i)pythonpath|mypy_path|extraPaths|baseUrl|modulePaths")
_EXEMPTION = re.compile(
    r"(?i)ignore|exclude|skip|disable|deselect|allow|omit|xfail|will_fail|\b(off|false|warn|not)\b|\|\||^-[kmi]$"
)
_WORD = re.compile(r"[\w.*/-]+|\|\|")
_COMMENT = re.compile(r"(?m)(^|\s)(#|//).*")


class Entry(NamedTuple):
    """One word of a setting's value."""

    keys: tuple[str, ...]  # empty in a file that is not a table of settings
    word: str

    @property
    def setting(self) -> tuple[str, ...]:
        """Its own key and its word, which are the same in any format of file."""
        return *self.keys[-1:], self.word.lower()

    @property
    def exempts(self) -> bool:
        return any(_EXEMPTION.search(text) for text in (*self.keys, self.word))


class Difference(NamedTuple):
    removed: list[Entry]
    added: list[Entry]

    @property
    def keys(self) -> set[tuple[str, ...]]:
        return {entry.keys for entry in (*self.removed, *self.added)}

    def without_moves(self, others: Sequence["Difference"]) -> "Difference":
        """Leave out the settings that went to other files or came from them, as from mypy.ini to pyproject.toml."""
        added_elsewhere = {entry.setting for other in others for entry in other.added if entry.keys}
        removed_elsewhere = {entry.setting for other in others for entry in other.removed if entry.keys}
        return Difference(
            [entry for entry in self.removed if entry.setting not in added_elsewhere],
            [entry for entry in self.added if entry.setting not in removed_elsewhere],
        )

    def checks_less(self, gone_names: Collection[str], gone_paths: Collection[str] = ()) -> bool:
        """Say whether it exempts something more, or asks for something less.

        A new target version does neither, and nor does dropping a name or a path that is gone from the project.
        """
        added = [entry for entry in self.added if not _is_version(entry)]
        removed = [entry for entry in self.removed if not _is_version(entry)]
        removed = [entry for entry in removed if _path_in(entry) not in gone_paths and not _finds_imports(entry)]
        if any(entry.exempts for entry in added):
            return True
        return any(not entry.exempts and not _names_any(entry, gone_names) for entry in removed)


def difference(path: str, old: bytes | None, new: bytes | None) -> Difference:
    before = Counter(_entries(path, decoded(old)))
    after = Counter(_entries(path, decoded(new)))
    return Difference(list(before - after), list(after - before))


def _is_version(entry: Entry) -> bool:
    if entry.keys:
        return bool(_VERSION.search(entry.keys[-1]))
    return bool(re.fullmatch(r"(?i)-*(std|c|gnu|es|py)?\d[\d.]*", entry.word))


def _finds_imports(entry: Entry) -> bool:
    """Say whether a setting only tells where imports are found, and not what is checked."""
    return bool(entry.keys and _SEARCH_PATH.fullmatch(entry.keys[-1]))


def _path_in(entry: Entry) -> str:
    """Return the file or folder that a word would name, up to its first wildcard."""
    return os.path.normpath(entry.word.partition("*")[0])


def _names_any(entry: Entry, names: Collection[str]) -> bool:
    is_warning = entry.word.startswith("-W")
    return not is_warning and any(word in names for word in re.findall(r"\w+", entry.word))


def _entries(path: str, text: str) -> Iterator[Entry]:
    try:
        table = _as_table(path, text)
    except (ValueError, configparser.Error, RecursionError):
        table = None
    yield from _flattened(_COMMENT.sub("", text) if table is None else table, ())


def _as_table(path: str, text: str) -> object:
    if path.endswith(".toml"):
        return tomllib.loads(text)
    if path.endswith(".json"):
        return json.loads(text or "{}")
    if path.endswith((".ini", ".cfg", ".flake8")):
        parser = configparser.RawConfigParser(strict=False)
        parser.read_string(text)
        return {section: dict(parser[section]) for section in parser.sections()}
    return None


def _flattened(value: object, keys: tuple[str, ...]) -> Iterator[Entry]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _flattened(inner, (*keys, key))
    elif isinstance(value, list):
        for inner in value:
            yield from _flattened(inner, keys)
    else:
        yield from (Entry(keys, word) for word in _WORD.findall(str(value)))
