"""One file's change, cut into the parts that can be reverted and staged by themselves."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from sisyphus_agents.changes.objects import LINK, Objects, git_mode
from sisyphus_agents.protocol.diffs import ChangedFile, FileDiff, Hunk, HunkKind
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.files import Version
from sisyphus_agents.protocol.text import encodable
from sisyphus_agents.review import lines
from sisyphus_agents.review.lines import Block, Edit

_LONGEST_LINE = 4_000  # bytes that are shown
_NO_LINES = Block(1, 1, b"", [], [])


@dataclass(frozen=True)
class Part:
    hunk: Hunk
    edits: Sequence[Edit] = ()


@dataclass
class Comparison:
    path: str
    old_path: str = ""  # where it was renamed
    old: Version | None = None
    new: Version | None = None
    parts: list[Part] = field(default_factory=list)
    note: str = "It is now as it was."  # shown where there is no part
    filter: str = ""  # through which git stores it, so that `old` is not what the file held

    @property
    def is_link(self) -> bool:
        return any(version.mode == LINK for version in (self.old, self.new) if version)

    def add(self, kind: HunkKind, heading: str, identity: object, block: Block = _NO_LINES) -> None:
        """Add a part. Its id stays the same for as long as `identity` does."""
        id = hashlib.sha256(ascii((kind, self.old_path, identity)).encode()).hexdigest()[:16]
        hunk = Hunk(id, kind, heading, block.old_start, block.new_start, tuple(map(_shown, block.lines)))
        self.parts.append(Part(hunk, block.edits))

    def pick(self, ids: Collection[str]) -> list[Part]:
        """The parts that the user saw, or none at all."""
        wanted = set(ids)
        parts = [part for part in self.parts if part.hunk.id in wanted]
        if not parts or len(parts) < len(wanted):
            name = encodable(self.path)
            raise Refusal(f"That part of {name} has changed since it was drawn, so nothing was done. Look again.")
        return parts

    def shown(self) -> FileDiff:
        edits = [edit for part in self.parts for edit in part.edits]
        file = ChangedFile(
            self.path,
            "R" if self.old_path else "M" if bool(self.old) == bool(self.new) else "A" if self.new else "D",
            sum(len(edit.new) for edit in edits),
            sum(len(edit.old) for edit in edits),
            self.old_path,
        )
        return FileDiff(file, tuple(part.hunk for part in self.parts), "" if self.parts else self.note)


def compare(
    objects: Objects,
    path: str,
    old_path: str,
    old: Version | None,
    new: Version | None,
    filter: str = "",
    split: bool = False,
) -> Comparison:
    """Return the hunks between two versions of a file: its rename, its mode, and its lines or else its whole."""
    found = Comparison(path, old_path if old and new else "", old, new, filter=filter)
    if found.old_path:
        found.add("rename", f"renamed from {encodable(old_path)}", "")
    if old == new:
        return found
    blocks = None if filter else lines.blocks(objects, old, new)
    if old and new and not found.is_link:
        if git_mode(old.mode) != git_mode(new.mode):
            found.add("mode", "now executable" if new.mode & 0o100 else "no longer executable", new.mode)
        if blocks is not None:
            _add_lines(found, blocks, split)
            return found
    _add_whole_file(found, blocks)
    return found


def _add_lines(change: Comparison, blocks: list[Block], split: bool) -> None:
    if split:
        blocks = [piece for block in blocks for piece in lines.split(block)]
    for block in blocks:
        change.add("lines", block.heading.decode(errors="replace"), (block.old_start, block.lines), block)


def _add_whole_file(change: Comparison, blocks: list[Block] | None) -> None:
    """Add the one part of a file that cannot be cut into hunks, unless only its mode changed."""
    blobs = [version and version.blob for version in (change.old, change.new)]
    if blobs[0] == blobs[1] and not change.is_link:
        return
    happening = "changed"
    if not change.old:
        happening = "new"
    if not change.new:
        happening = "deleted"
    change.add("file", f"{happening} {_kind_of_file(change, blocks)}", blobs, blocks[0] if blocks else _NO_LINES)


def _kind_of_file(change: Comparison, blocks: list[Block] | None) -> str:
    if change.filter:
        return f"file, which git stores through {change.filter}"
    if change.is_link:
        return "link"
    if blocks is None:
        return "binary file"
    return "file" if blocks else "empty file"


def _shown(line: bytes) -> str:
    rest = f" … and {len(line) - _LONGEST_LINE:,} more bytes" if len(line) > _LONGEST_LINE else ""
    return line[:_LONGEST_LINE].decode(errors="replace") + rest
