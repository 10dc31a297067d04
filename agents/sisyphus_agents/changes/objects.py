"""The private store of file contents that snapshots and checkpoints share, in git's object format."""

import hashlib
import os
import stat
import tempfile
import time
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from sisyphus_agents.config.files import write_atomically
from sisyphus_agents.config.places import Places
from sisyphus_agents.git.entries import Entry, differences
from sisyphus_agents.git.run import GitError, git
from sisyphus_agents.protocol.files import Pair, Version
from sisyphus_agents.workspace.files.diffs import interleaved

FILE, PROGRAM, LINK = 0o100644, 0o100755, 0o120000
CAPTURE_BYTES = 200_000_000
_NOBODY = "sisyphus <sisyphus> 0 +0000"  # a name, an address and a time


class Conflict(Exception):
    """Two changes to one file cannot both be kept."""


def _version(entry: Entry | None) -> Version | None:
    return Version(entry.blob, entry.mode) if entry else None


def mode_of(status: os.stat_result) -> int:
    return mode_of_bits(status.st_mode)


def mode_of_bits(bits: int) -> int:
    """Return one of git's three modes, or the exact one of a private or read-only file."""
    if stat.S_ISLNK(bits):
        return LINK
    if bits & 0o204 != 0o204:
        return bits
    return PROGRAM if bits & 0o100 else FILE


def git_mode(mode: int) -> int:
    return LINK if mode == LINK else PROGRAM if mode & 0o100 else FILE


def behind_link(path: Path) -> bool:
    """Whether a link has taken the place of one of its folders, so that the path now leads elsewhere."""
    return any(map(os.path.islink, path.parents))


def remove_empty(root: Path, folders: Iterable[str]) -> None:
    for folder in sorted(folders, reverse=True):
        if not behind_link(root / folder):
            with suppress(OSError):  # it still holds something
                (root / folder).rmdir()


class Objects:
    """Objects are never packed, so each is one file that can be read, written and pruned without a lock."""

    def __init__(self, places: Places) -> None:
        self.home = places.project_data / "checkpoints"
        self.folder = self.home / "objects"
        self.env = {
            "GIT_DIR": str(self.home),
            "GIT_OBJECT_DIRECTORY": str(self.folder),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_ATTR_NOSYSTEM": "1",
            **{f"GIT_{who}_{what}": "sisyphus" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")},
        }

    def prepare(self) -> None:
        if not (self.home / "HEAD").exists():
            self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.folder.mkdir(exist_ok=True)
            (self.home / "refs").mkdir(exist_ok=True)
            self.set_horizon(time.time() - 0.001)  # logs may tell of a store that the user has deleted
            write_atomically(self.home / "HEAD", b"ref: refs/heads/none\n")

    def differences(self, old_tree: str, new_tree: str) -> dict[str, Pair]:
        """Return both versions of each file in which two stored trees differ."""
        output = self.git("diff-tree", "-r", "-z", "--no-renames", old_tree, new_tree)
        return {file.path: (_version(file.old), _version(file.new)) for file in differences(output)}

    def horizon(self) -> float:
        """The contents that turns before this time need may be gone."""
        if not (self.home / "HEAD").exists():
            return time.time()
        return float((self.home / "horizon").read_text()) if (self.home / "horizon").exists() else 0.0

    def set_horizon(self, moment: float) -> None:
        write_atomically(self.home / "horizon", repr(moment).encode())

    def git(self, *args: str, feed: bytes = b"", **env: str) -> bytes:
        return git(self.home, "-c", f"core.attributesFile={os.devnull}", *args, feed=feed, env=self.env | env)

    def put(self, content: bytes, *, durable: bool = True) -> str:
        """Store a file's content. The thousands that one command can change cannot each wait for the disk."""
        return self._store(b"blob", content, durable=durable)

    def put_flat_tree(self, blobs: Mapping[str, str]) -> str:
        """Store a tree of plain files, given by name, with no folder in it."""
        rows = sorted((os.fsencode(name), bytes.fromhex(blob)) for name, blob in blobs.items())
        return self._store(b"tree", b"".join(b"%o %s\0%s" % (FILE, name, blob) for name, blob in rows), durable=False)

    def put_commit(self, tree: str) -> str:
        """Store a commit of a tree, with no parent, for where git wants one."""
        text = f"tree {tree}\nauthor {_NOBODY}\ncommitter {_NOBODY}\n\nSnapshot\n"
        return self._store(b"commit", text.encode(), durable=False)

    def _store(self, kind: bytes, content: bytes, *, durable: bool) -> str:
        body = b"%s %d\0" % (kind, len(content)) + content
        name = hashlib.sha1(body, usedforsecurity=False).hexdigest()
        if not self.touch(name):
            write_atomically(self.folder / name[:2] / name[2:], zlib.compress(body, 1), mode=0o400, durable=durable)
        return name

    def touch(self, blob: str) -> bool:
        """Whether it is stored. Pruning spares what was just touched."""
        path = f"{self.folder}/{blob[:2]}/{blob[2:]}"
        try:
            os.utime(path)
            return os.path.getsize(path) > 0
        except FileNotFoundError:
            return False

    def get(self, blob: str) -> bytes:
        try:
            return zlib.decompress((self.folder / blob[:2] / blob[2:]).read_bytes()).partition(b"\0")[2]
        except (zlib.error, FileNotFoundError):
            raise GitError("its checkpoint is missing or damaged") from None

    def capture(self, path: Path, *, durable: bool = True) -> Version | None:
        """Stores a file as it stands. A folder or a special file counts as no file."""
        if behind_link(path):
            return None
        try:
            status = path.lstat()
            if status.st_size > CAPTURE_BYTES:
                raise GitError(f"it is larger than {CAPTURE_BYTES // 10**6} MB")
            if stat.S_ISLNK(status.st_mode):
                return Version(self.put(os.fsencode(os.readlink(path))), LINK)
            content = path.read_bytes() if stat.S_ISREG(status.st_mode) else None
        except (FileNotFoundError, NotADirectoryError):
            return None
        return None if content is None else Version(self.put(content, durable=durable), mode_of(status))

    def place(self, path: Path, version: Version | None) -> None:
        """Makes a file that version, in one step. A link is replaced, never followed."""
        if behind_link(path):
            raise GitError("its folder is now a link")
        if version is None:
            path.unlink(missing_ok=True)
            return
        content = self.get(version.blob)
        if path.is_dir() and not path.is_symlink():
            for folder, _, _ in os.walk(path, topdown=False):
                os.rmdir(folder)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".sisyphus-{os.urandom(4).hex()}.tmp")
        try:
            if version.mode == LINK:
                draft.symlink_to(os.fsdecode(content))
            else:
                same = os.path.lexists(path) and mode_of(path.lstat()) == version.mode
                write_atomically(draft, content, stat.S_IMODE(path.lstat().st_mode if same else version.mode))
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)

    def merge(
        self, base: Version | None, ours: Version | None, theirs: Version | None, adjoining: bool = False
    ) -> Version | None:
        """`ours` with the change from `base` to `theirs`. Raises Conflict, as git does for lines that only adjoin."""
        if ours in (base, theirs):
            return theirs
        if theirs == base:
            return ours
        if base is None or ours is None or theirs is None:
            blobs = [version and version.blob for version in (base, ours, theirs)]
            if blobs[1] in (blobs[0], blobs[2]):  # only a mode stands in the way
                return theirs
            raise Conflict
        if LINK in (base.mode, ours.mode, theirs.mode):
            raise Conflict
        mode = theirs.mode if ours.mode == base.mode else ours.mode
        return Version(self._merge_contents(base, ours, theirs, adjoining), mode)

    def _merge_contents(self, base: Version, ours: Version, theirs: Version, adjoining: bool) -> str:
        """Return the merged blob. With `adjoining`, changes that git refuses for touching each other are merged too."""
        if ours.blob in (base.blob, theirs.blob):
            return theirs.blob
        if theirs.blob == base.blob:
            return ours.blob
        with tempfile.TemporaryDirectory(dir=self.home) as folder:
            sides = {f"{folder}/ours": ours, f"{folder}/base": base, f"{folder}/theirs": theirs}
            for name, version in sides.items():
                Path(name).write_bytes(self.get(version.blob))
            try:
                return self.put(self.git("merge-file", "-p", *sides))
            except GitError:
                texts = [self.get(version.blob).decode("latin-1") for version in (base, ours, theirs)]
        if not adjoining or any("\0" in text for text in texts) or (merged := interleaved(*texts)) is None:
            raise Conflict
        return self.put(merged.encode("latin-1"))
