"""Has git merge two trees, as `git merge` does, without touching a file, an index or a ref of the user's."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, takewhile

from sisyphus_agents.git.merge_store import MergeStore
from sisyphus_agents.git.run import GitError, listed, names

# The first git whose `merge-tree` takes --stdin. Ubuntu 22.04 has 2.34.
MERGE_TREE_SINCE = (2, 39)


@dataclass(frozen=True)
class Merged:
    """The result of a merge. Git names the two sides by their commits: in markers, in messages and in file names."""

    ours: str
    theirs: str
    tree: str  # its files hold markers where lines conflict
    conflicts: frozenset[str] = frozenset()
    messages: tuple[str, ...] = ()  # git's own words on each conflict

    def conflicting_files(self) -> set[str]:
        """Return the paths in conflict, without the suffix that git gives a file which it had to move aside."""
        return {path.removesuffix(f"~{self.ours}").removesuffix(f"~{self.theirs}") for path in self.conflicts}


def merge(store: MergeStore, bases: Sequence[str], our_tree: str, their_tree: str, *settings: str) -> Merged:
    """Merge two trees that both grew from the commits `bases`. Each setting is `key=value`."""
    ours = store.commit(our_tree, bases)
    theirs = store.commit(their_tree, bases)
    if our_tree == their_tree:
        return Merged(ours, theirs, our_tree)
    options = [word for setting in settings for word in ("-c", setting)]
    if _git_version(store) < MERGE_TREE_SINCE:
        return _merge_in_a_folder(store, bases, ours, theirs, options)
    command = ("merge-tree", "--write-tree", "--stdin", "-z", "--name-only", "--messages")
    return _read_merge_tree(ours, theirs, store.git(*options, *command, feed=f"{ours} {theirs}\n".encode()))


def common_tree(store: MergeStore, bases: Sequence[str]) -> str:
    """Return one tree that stands for all the merge bases. After criss-cross merges there are several."""
    tree = store.tree_of(bases[0])
    for number, base in enumerate(bases[1:], 1):
        tree = merge(store, store.merge_bases(base, bases[:number]), tree, store.tree_of(base)).tree
    return tree


def with_change(store: MergeStore, tree: str, before: str, after: str) -> str:
    """Return `tree` with the change from `before` to `after`. A file in which the two conflict stays as it is."""
    if tree in (before, after):
        return after
    merged = merge(store, [store.commit(before)], tree, after, "merge.directoryRenames=false")
    changed = store.differences(tree, merged.tree) if merged.conflicts else {}
    return store.with_entries(merged.tree, {path: changed[path].old for path in merged.conflicts & changed.keys()})


def _git_version(store: MergeStore) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(rb"\d+", store.git("version"))[:2])


def _read_merge_tree(ours: str, theirs: str, output: bytes) -> Merged:
    """Read the status, the tree, the files in conflict and then the messages, as git-merge-tree(1) lays them out."""
    status, tree, *rest = names(output)
    if status == "1":
        return Merged(ours, theirs, tree)
    fields = iter(rest)
    conflicts = set(takewhile(bool, fields))
    messages = []
    for path_count in takewhile(str.isdecimal, fields):
        *paths, kind, message = islice(fields, int(path_count) + 2)
        if kind.startswith("CONFLICT"):
            conflicts.update(paths)  # some conflicts, such as a folder renamed two ways, are of no single file
            messages.append(message.strip())
    return Merged(ours, theirs, tree, frozenset(conflicts), tuple(messages))


def _merge_in_a_folder(store: MergeStore, bases: Sequence[str], ours: str, theirs: str, options: list[str]) -> Merged:
    """Merge with a git that can do so only in a work tree. It is given an empty one, and writes only what changes."""
    index = store.index_of(ours)
    folder = store.new_folder()

    def git(*args: str, feed: bytes = b"") -> bytes:
        return store.git("-c", "core.sparseCheckout=false", *options, *args, feed=feed, index=index, work_tree=folder)

    conflicts: frozenset[str] = frozenset()
    try:
        git("merge-recursive", *bases, "--", ours, theirs)
    except GitError:
        conflicts = frozenset(row.partition("\t")[2] for row in names(git("ls-files", "-z", "--unmerged")))
        if not conflicts:
            raise
        written = {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_symlink() or path.is_file()}
        moved_aside = {path for path in written if path.endswith((ours, theirs))}
        in_conflict = (conflicts & written) | moved_aside
        git("update-index", "-z", "--force-remove", "--stdin", feed=listed(conflicts))
        git("update-index", "-z", "--add", "--replace", "--stdin", feed=listed(in_conflict))
        # A file that git left as our side has it was not written.
        our_entries = store.entries(ours)
        unwritten = (conflicts - written) & our_entries.keys()
        store.put_entries(index, {path: our_entries[path] for path in unwritten if not (folder / path).exists()})
        conflicts |= moved_aside
    return Merged(ours, theirs, store.write_tree(index), conflicts)
