"""Files as git lists them in a commit, in the index and in a comparison."""

from collections.abc import Iterator
from typing import NamedTuple

from sisyphus_agents.git.run import names
from sisyphus_agents.protocol.diffs import ChangedFile, FileCode

_LINK = 0o120000
_SUBMODULE = 0o160000
_CODES: dict[str, FileCode] = {"A": "A", "D": "D", "R": "R"}
# The options that make a diff command print what `counted` reads, and run no program to do so.
COUNTED = ("--raw", "--numstat", "-z", "--no-ext-diff", "--no-textconv", "--ignore-submodules=dirty")


class Entry(NamedTuple):
    """A file as git stores it."""

    mode: int
    blob: str

    @property
    def is_link(self) -> bool:
        return self.mode == _LINK

    @property
    def is_submodule(self) -> bool:
        return self.mode == _SUBMODULE


class Difference(NamedTuple):
    """One file of a comparison. The blob of a side that is in the working tree may be all zeros."""

    path: str
    code: FileCode
    old: Entry | None
    new: Entry | None
    old_path: str = ""  # where it was renamed
    added: int = 0
    removed: int = 0

    @property
    def is_submodule(self) -> bool:
        return any(entry.is_submodule for entry in (self.old, self.new) if entry)


def tree_entries(output: bytes) -> dict[str, Entry]:
    """Read what `git ls-tree -z` prints."""
    entries = {}
    for row in names(output):
        about, _, path = row.partition("\t")
        mode, _, blob = about.split()
        entries[path] = Entry(int(mode, 8), blob)
    return entries


def differences(output: bytes) -> list[Difference]:
    """Read what a diff command prints with `--raw -z`."""
    fields = iter(names(output))
    return [_difference(header, fields) for header in fields]


def counted(output: bytes) -> list[Difference]:
    """Read what a diff command prints with `COUNTED`. A file that was only touched has no counts, and is left out."""
    fields = iter(names(output))
    suspects: dict[str, Difference] = {}
    changed: dict[str, Difference] = {}
    for field in fields:
        if field.startswith(":"):
            suspect = _difference(field, fields)
            suspects[suspect.path] = suspect
            continue
        added, removed, path = field.split("\t", 2)
        if not path:  # it was renamed, and its two names follow
            next(fields)
            path = next(fields)
        is_binary = added == "-"
        changed[path] = suspects[path] if is_binary else suspects[path]._replace(added=int(added), removed=int(removed))
    return list(changed.values())


def changed_files(found: list[Difference]) -> list[ChangedFile]:
    """Turn differences into what a front end lists. A submodule has no lines to show, and is left out."""
    files = (difference for difference in found if not difference.is_submodule)
    return [ChangedFile(file.path, file.code, file.added, file.removed, file.old_path) for file in files]


def _difference(header: str, fields: Iterator[str]) -> Difference:
    old_mode, new_mode, old_blob, new_blob, status = header.removeprefix(":").split()
    code = _CODES.get(status[0], "M")
    old_path = next(fields) if code == "R" else ""
    return Difference(next(fields), code, _entry(old_mode, old_blob), _entry(new_mode, new_blob), old_path)


def _entry(mode: str, blob: str) -> Entry | None:
    return Entry(int(mode, 8), blob) if int(mode, 8) else None
