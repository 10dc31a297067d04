"""Reads and makes trees and commits for a merge, without writing into the user's repository."""

import os
import tempfile
from collections.abc import Container, Iterable, Mapping, Sequence
from pathlib import Path

from sisyphus_agents.git.entries import Difference, Entry, differences, tree_entries
from sisyphus_agents.git.repository import Repository
from sisyphus_agents.git.run import OR_NONE, listed, names

_SETTINGS = (
    "core.splitIndex=false",  # the shared half would be written into the user's repository
    "index.sparse=false",
    "core.safecrlf=false",
    "core.looseCompression=1",
)
_IDENTITY = {f"GIT_{who}_{what}": "sisyphus" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}


class MergeStore:
    """The repository of a checkout, with its settings and filters, whose new objects go into a scratch folder.

    Stores that are given the same scratch folder see each other's objects.
    """

    def __init__(self, root: Path, project: Path, scratch: Path, kept: Path) -> None:
        """Filters and merge drivers always start in `project`, since an agent may have edited them anywhere else.

        `kept` is the folder of objects that outlast the scratch folder. See `keep`.
        """
        self.root = root
        self._outside_project = Repository(root, filters=True, programs_in=project)
        self._repository = Repository(root, filters=True) if root == project else self._outside_project
        self._scratch = scratch
        self._kept = kept
        users_objects = self._repository.git_path("objects")
        self._objects = scratch / "objects"
        (self._objects / "info").mkdir(parents=True, exist_ok=True)
        (kept / "pack").mkdir(parents=True, exist_ok=True)
        (self._objects / "info/alternates").write_bytes(b"%s\n%s\n" % (bytes(users_objects), bytes(kept)))

    def git(
        self,
        *args: str,
        feed: bytes = b"",
        index: Path | None = None,
        work_tree: Path | None = None,
        exit_codes: Container[int] = (0,),
    ) -> bytes:
        env = {"GIT_OBJECT_DIRECTORY": str(self._objects), **_IDENTITY}
        if index:
            env["GIT_INDEX_FILE"] = str(index)
        if work_tree:
            env["GIT_WORK_TREE"] = str(work_tree)
        options = [word for setting in _SETTINGS for word in ("-c", setting)]
        repository = self._outside_project if work_tree else self._repository
        return repository(*options, *args, feed=feed, env=env, exit_codes=exit_codes)

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def users_index(self) -> Path:
        return self._repository.git_path("index")

    def branch(self) -> str:
        """Return the name of the branch that is checked out. It is empty for a detached HEAD."""
        return os.fsdecode(self.git("branch", "--show-current")).strip()

    def find_commits(self, *revisions: str) -> list[str]:
        """Return the commits that these name, passing over those that do not exist."""
        feed = b"".join(os.fsencode(revision) + b"^{commit}\n" for revision in revisions if revision)
        rows = self.git("cat-file", "--batch-check=%(objectname)", feed=feed).splitlines()
        return [row.decode() for row in rows if b" " not in row]

    def merge_bases(self, commit: str, others: Sequence[str]) -> list[str]:
        """Return the latest commits that `commit` shares with any of the others."""
        if not others:
            return []
        return self.git("merge-base", "--all", commit, *others, exit_codes=OR_NONE).decode().split()

    def touched_between(self, old: Iterable[str], new: Iterable[str]) -> set[str]:
        """Return the paths that any commit changed which is in the history of `new` and not in that of `old`."""
        commits = self.git("rev-list", *new, "--not", *self.find_commits(*old))
        options = ("--stdin", "-r", "-z", "--root", "--name-only", "--no-commit-id", "--no-renames")
        return set(names(self.git("diff-tree", *options, feed=commits)))

    def commit(self, tree: str, parents: Iterable[str] = ()) -> str:
        options = [word for parent in parents for word in ("-p", parent)]
        return self.git("commit-tree", "--no-gpg-sign", "-m", "Merge", *options, tree).decode().strip()

    def tree_of(self, commit: str) -> str:
        return self.git("rev-parse", f"{commit}^{{tree}}").decode().strip()

    def entries(self, tree: str) -> dict[str, Entry]:
        return tree_entries(self.git("ls-tree", "-r", "-z", tree))

    def differences(self, old_tree: str, new_tree: str) -> dict[str, Difference]:
        if old_tree == new_tree:
            return {}
        output = self.git("diff-tree", "-r", "-z", "--no-renames", old_tree, new_tree)
        return {difference.path: difference for difference in differences(output)}

    def with_entries(self, tree: str, entries: Mapping[str, Entry | None]) -> str:
        """Return the tree with these entries put in. A path with None is taken out."""
        if not entries:
            return tree
        index = self.index_of(tree)
        no_file = Entry(0, "0" * len(tree))
        removals = {path: no_file for path, entry in entries.items() if not entry}
        self.put_entries(index, removals | {path: entry for path, entry in entries.items() if entry})
        return self.write_tree(index)

    def index_of(self, tree: str) -> Path:
        index = self.new_folder() / "index"
        self.git("read-tree", tree, index=index)
        return index

    def put_entries(self, index: Path, entries: Mapping[str, Entry]) -> None:
        rows = (f"{entry.mode:o} {entry.blob}\t{path}" for path, entry in entries.items())
        self.git("update-index", "-z", "--replace", "--index-info", feed=listed(rows), index=index)

    def write_tree(self, index: Path) -> str:
        return self.git("write-tree", "--missing-ok", index=index).decode().strip()

    def put_content(self, content: bytes, path: str | None = None) -> str:
        """Store a file's content and return its id. With a path, it is converted as `git add` would there."""
        conversion = f"--path={path}" if path else "--no-filters"
        return self.git("hash-object", "-w", "--stdin", conversion, feed=content).decode().strip()

    def check_out(self, tree: str, paths: Iterable[str]) -> Path:
        """Write these files into a new folder, with the line endings and filters of this checkout."""
        folder = self.new_folder()
        if feed := listed(paths):
            self.git("checkout-index", "-z", "--stdin", f"--prefix={folder}/", feed=feed, index=self.index_of(tree))
        return folder

    def keep(self, old_tree: str, new_tree: str) -> None:
        """Copy what is needed to merge the change between two trees, since `git gc` may drop the user's copy."""
        ids = {old_tree, new_tree}
        for tree in (old_tree, new_tree):
            folders = tree_entries(self.git("ls-tree", "-r", "-d", "-z", tree))
            ids.update(folder.blob for folder in folders.values() if not folder.is_submodule)
        for difference in self.differences(old_tree, new_tree).values():
            ids.update(entry.blob for entry in (difference.old, difference.new) if entry)
        feed = "".join(f"{id}\n" for id in ids).encode()
        whole = ("-c", "pack.packSizeLimit=0", "pack-objects", "-q", "--window=0", "--compression=1")
        self.git(*whole, str(self._kept / "pack/pack"), feed=feed)
