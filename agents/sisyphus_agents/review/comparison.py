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
    found = Comparison(path, old_path if old and new else "", old, new, filter=filter)

    def add(kind: HunkKind, heading: str, identity: object, block: Block = _NO_LINES) -> None:
        id = hashlib.sha256(ascii((kind, found.old_path, identity)).encode()).hexdigest()[:16]
        hunk = Hunk(id, kind, heading, block.old_start, block.new_start, tuple(map(_shown, block.lines)))
        found.parts.append(Part(hunk, block.edits))

    if found.old_path:
        add("rename", f"renamed from {encodable(old_path)}", "")
    if old == new:
        return found
    blocks = None if filter else lines.blocks(objects, old, new)
    is_link = any(version.mode == LINK for version in (old, new) if version)
    if old and new and not is_link and git_mode(old.mode) != git_mode(new.mode):
        add("mode", "now executable" if new.mode & 0o100 else "no longer executable", new.mode)
    if old and new and blocks is not None and not is_link:
        for block in [one for whole in blocks for one in lines.split(whole)] if split else blocks:
            add("lines", block.heading.decode(errors="replace"), (block.old_start, block.lines), block)
    elif is_link or (old and old.blob) != (new and new.blob):
        what = "link" if is_link else "binary file" if blocks is None else "file" if blocks else "empty file"
        what = f"file, which git stores through {filter}" if filter else what
        heading = f"{'changed' if old and new else 'new' if new else 'deleted'} {what}"
        add("file", heading, [version and version.blob for version in (old, new)], _whole(blocks))
    return found


def _whole(blocks: list[Block] | None) -> Block:
    return blocks[0] if blocks else _NO_LINES


def _shown(line: bytes) -> str:
    rest = f" … and {len(line) - _LONGEST_LINE:,} more bytes" if len(line) > _LONGEST_LINE else ""
    return line[:_LONGEST_LINE].decode(errors="replace") + rest
