"""Translates between a file as git stores it and as it stands in the working tree.

The two differ by line endings, encodings, `ident` and filters, so neither their bytes nor their ids can be compared.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from sisyphus_agents.git.entries import Entry
from sisyphus_agents.git.history import History
from sisyphus_agents.git.repository import Repository
from sisyphus_agents.git.run import listed, names

_ATTRIBUTES = ("filter", "text", "eol", "crlf", "ident", "working-tree-encoding")
_OFF = ("unspecified", "unset")


class Conversion(NamedTuple):
    """What git may do to a file on its way into the repository."""

    filter: str = ""  # such as lfs
    line_endings: bool = False
    rewrites: bool = False  # by its encoding or its `$Id$`


class Claim(NamedTuple):
    """That git would store some content, at some path, as this entry."""

    path: str
    content: bytes
    entry: Entry


class Contents:
    """For one piece of work, since it keeps the attributes that it has read. Raises GitError."""

    def __init__(self, repository: Repository) -> None:
        self._git = repository
        self._history = History(repository.root)
        self._conversions: dict[str, Conversion] = {}

    def conversion(self, path: str) -> Conversion:
        self._read_attributes([path])
        return self._conversions[path]

    def can_check_out(self, path: str) -> bool:
        """Say whether git can write the file without a program that the repository names.

        LFS counts as one, since it downloads through whatever helpers the repository names.
        """
        return self.conversion(path).filter not in ("lfs", *self._git.own_filters)

    def stored(self, entry: Entry) -> bytes:
        return self._history.blobs([entry.blob])[entry.blob]

    def checked_out(self, entries: Mapping[str, Entry]) -> dict[str, bytes]:
        """Return what a checkout would write at each path, or what git stores where it cannot be checked out."""
        self._read_attributes(entries)
        stored = self._history.blobs(entry.blob for entry in entries.values())
        contents = {}
        for path, entry in entries.items():
            if self._is_converted(path, entry) and self.can_check_out(path):
                contents[path] = self._git("cat-file", "--filters", f"--path={path}", entry.blob)
            else:
                contents[path] = stored[entry.blob]
        return contents

    def with_line_endings_of(self, model: bytes, claim: Claim) -> bytes:
        """Return the claim's content with the line endings of `model`, if git would store it the same that way."""
        has_crlf = b"\r\n" in model
        if has_crlf == (b"\r\n" in claim.content) or not self._is_converted(claim.path, claim.entry):
            return claim.content
        other = claim.content.replace(b"\n", b"\r\n") if has_crlf else claim.content.replace(b"\r\n", b"\n")
        return other if self._blob_of(claim.path, other) == claim.entry.blob else claim.content

    def verify(self, claims: Sequence[Claim]) -> list[bool]:
        """Say of each claim whether it is true."""
        self._read_attributes(claim.path for claim in claims)
        stored = self._history.blobs(claim.entry.blob for claim in claims)
        return [self._is_true(claim, stored[claim.entry.blob]) for claim in claims]

    def _is_true(self, claim: Claim, stored: bytes) -> bool:
        if claim.content == stored:
            return True
        if not self._is_converted(claim.path, claim.entry):
            return False
        if self.conversion(claim.path) == Conversion(line_endings=True):  # too common to start git for each file
            return claim.content.replace(b"\r\n", b"\n") == stored
        return self._blob_of(claim.path, claim.content) == claim.entry.blob

    def _blob_of(self, path: str, content: bytes) -> str:
        return self._git("hash-object", "--stdin", f"--path={path}", feed=content).decode().strip()

    def _is_converted(self, path: str, entry: Entry) -> bool:
        return not entry.is_link and self.conversion(path) != Conversion()

    def _read_attributes(self, paths: Iterable[str]) -> None:
        unknown = {path for path in paths if path not in self._conversions}
        if not unknown:
            return
        fields = names(self._git("check-attr", "-z", "--stdin", *_ATTRIBUTES, feed=listed(unknown)))
        attributes: dict[str, dict[str, str]] = {}
        for path, name, value in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
            attributes.setdefault(path, {})[name] = value
        self._conversions |= {path: self._conversion(values) for path, values in attributes.items()}

    def _conversion(self, values: Mapping[str, str]) -> Conversion:
        text = values["crlf"] if values["text"] == "unspecified" else values["text"]  # `crlf` is its old name
        is_asked_for = text != "unspecified" or values["eol"] not in _OFF
        return Conversion(
            filter="" if values["filter"] in (*_OFF, "set") else values["filter"],
            line_endings=text != "unset" and (is_asked_for or self._has_autocrlf),
            rewrites=values["ident"] not in _OFF or values["working-tree-encoding"] not in _OFF,
        )

    @cached_property
    def _has_autocrlf(self) -> bool:
        return self._git.setting("core.autocrlf", "bool-or-str") not in ("", "false")
