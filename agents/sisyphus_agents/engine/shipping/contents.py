"""What a commit of some work holds: the lines that its edits changed, laid on HEAD, and none of the user's own."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sisyphus_agents.changes import patches
from sisyphus_agents.changes.objects import Conflict, Objects
from sisyphus_agents.git.entries import Entry
from sisyphus_agents.git.run import GitError
from sisyphus_agents.protocol.files import FileEdit, Pair, Version
from sisyphus_agents.review import lines
from sisyphus_agents.review.stored import Stored


@dataclass
class Contents:
    entries: dict[str, Entry | None] = field(default_factory=dict)  # for the commit; None deletes a file
    versions: dict[str, Pair] = field(default_factory=dict)  # of the same files, in HEAD and in the commit
    # What the index is to hold afterwards, where the user had staged lines of their own in one of those files.
    restaged: dict[str, Entry | None] = field(default_factory=dict)
    amended: list[str] = field(default_factory=list)  # the user has edited the work's own lines, and that goes along
    entangled: list[str] = field(default_factory=list)  # the work cannot be told from uncommitted lines of the user's
    left_out: list[str] = field(default_factory=list)  # files with changes of the user's, which stay uncommitted
    withheld: list[str] = field(default_factory=list)  # the work's, but secret or not in this repository


def contents_of(stored: Stored, work: Mapping[str, Sequence[FileEdit]], is_secret: Callable[[Path], bool]) -> Contents:
    """Work out the commit. It writes git objects, and nothing else. Raises OSError."""
    git = stored.git
    uncommitted = {file.path for file in git.changes_since(stored.head, renames=False)}.union(git.untracked())
    in_head = stored.history.files(stored.head)
    in_index = git.index().entries
    contents = Contents()
    whole: set[str] = set()
    for path, edits in work.items():
        if not _is_inside(stored, path) or (path not in in_head and is_secret(stored.root / path)):
            contents.withheld += [path] if patches.runs(edits) else []
        elif path in uncommitted and _add(contents, stored, path, edits, in_head.get(path), in_index.get(path)):
            whole.add(path)
    contents.left_out = sorted(uncommitted - whole - set(contents.withheld))
    return contents


def _is_inside(stored: Stored, path: str) -> bool:
    try:
        stored.require_inside(path)
    except GitError:
        return False
    return True


def _add(
    contents: Contents,
    stored: Stored,
    path: str,
    edits: Sequence[FileEdit],
    committed: Entry | None,
    staged: Entry | None,
) -> bool:
    """Add one file's part of the work. Return whether that leaves nothing of the file uncommitted."""
    objects = stored.objects
    current = objects.capture(stored.root / path)
    head = stored.version(committed, path, current)
    if not (steps := patches.runs(_since(head, edits))):
        return False
    version = current  # what a filter stores does not have the file's lines, so such a file goes whole
    if not stored.filter_of(path):
        work = _Work.follow(objects, steps, current)
        contents.amended += [path] if work.is_amended else []
        try:
            version = objects.merge(work.without, head, work.tip, adjoining=True)
        except Conflict:
            contents.entangled.append(path)
    entry = stored.store(version, path, committed)
    if entry != committed:
        contents.entries[path] = entry
        contents.versions[path] = head, version
        if all(edit.is_unsure for edit in edits) and path not in contents.entangled:
            contents.entangled.append(path)
        if staged not in (committed, entry) and version != current:
            contents.restaged[path] = _restaged(stored, path, staged, (head, version), current)
    return version == current


def _since(head: Version | None, edits: Sequence[FileEdit]) -> Sequence[FileEdit]:
    """Leave out the edits that HEAD holds already."""
    for at in reversed(range(len(edits))):
        if edits[at].after == head:
            return edits[at + 1 :]
        if edits[at].before == head:
            return edits[at:]
    return edits


def _restaged(stored: Stored, path: str, staged: Entry | None, commit: Pair, current: Version | None) -> Entry | None:
    head, version = commit
    try:
        merged = stored.objects.merge(head, stored.version(staged, path, current), version, adjoining=True)
    except Conflict:  # what was staged may be nowhere else, so it stays
        return staged
    return stored.store(merged, path, staged)


@dataclass
class _Work:
    """A file with and without the work. The user's other lines are on both sides, so they cancel out."""

    objects: Objects
    without: Version | None
    tip: Version | None
    is_amended: bool = False

    @classmethod
    def follow(cls, objects: Objects, steps: Sequence[Pair], current: Version | None) -> "_Work":
        """Go through the work's steps, and through whatever the user did between them and since."""
        work = cls(objects, steps[0][0], steps[0][0])
        for before, after in steps:
            work._user_made_it(before)
            work.tip = after
        work._user_made_it(current)
        return work

    def _user_made_it(self, version: Version | None) -> None:
        try:
            self.without = self.objects.merge(self.tip, version, self.without, adjoining=True)
        except Conflict:
            self.is_amended = True
            self.without = self._without_amended_work(version)
        self.tip = version

    def _without_amended_work(self, version: Version | None) -> Version | None:
        """The user's edits to the work's own lines become a part of it. Their edits elsewhere do not."""
        if not (self.without and self.tip and version):
            return self.without
        ours = lines.edits(self.objects, self.without, self.tip)
        users = lines.edits(self.objects, version, self.tip)
        if ours is None or users is None:  # it is binary
            return self.without
        amendments = lines.touching(users, [edit.new for edit in ours])
        amended = lines.taken_back(self.objects, version, self.tip, amendments)
        try:
            return self.objects.merge(amended, version, self.without, adjoining=True)
        except Conflict:
            return self.without
