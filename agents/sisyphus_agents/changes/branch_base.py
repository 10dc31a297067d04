"""Finds the base of a merge between a worktree and its project: all that both sides have had already."""

from dataclasses import dataclass

from msgspec.structs import replace

from sisyphus_agents.changes.branch_history import BranchHistory, Transfer, undone_paths
from sisyphus_agents.config.places import Places
from sisyphus_agents.git.entries import Entry
from sisyphus_agents.git.merge import common_tree, with_change
from sisyphus_agents.git.merge_side import Side
from sisyphus_agents.git.merge_store import MergeStore
from sisyphus_agents.git.run import GitError


@dataclass(frozen=True)
class SharedHistory:
    """The base as git's history alone gives it."""

    commits: list[str]
    tree: str  # without its submodules, since the two sides hold their files instead
    entries: dict[str, Entry]
    submodules: dict[str, Entry]

    @classmethod
    def of(cls, store: MergeStore, commits: list[str]) -> "SharedHistory":
        tree = common_tree(store, commits)
        entries = store.entries(tree)
        submodules = {path: entry for path, entry in entries.items() if entry.is_submodule}
        files = {path: entry for path, entry in entries.items() if path not in submodules}
        return cls(commits, store.with_entries(tree, dict.fromkeys(submodules)), files, submodules)


def shared_history(project: Side, worktree: Side, history: BranchHistory) -> SharedHistory:
    """Return the merge base. What the worktree has from the branch that it was made from is never its own work.

    So landing on an older branch does not bring all that is between the two, and a commit that the user has
    amended or dropped does not come back.
    """
    store = project.store
    source_branch = f"refs/heads/{history.made_from}" if history.made_from else ""
    others = [*project.heads, *store.find_commits(history.first_commit, source_branch)]
    commits = store.merge_bases(store.commit(worktree.tree, worktree.heads), others)
    if not commits:
        raise GitError("it shares no commit with the project")
    return SharedHistory.of(store, commits)


def standing_transfers(places: Places, project: Side, history: BranchHistory) -> dict[int, Transfer]:
    """Return the transfers that count for the project's present branch, by their place in the history.

    Each is without the files that were undone.
    """
    store = project.store
    standing: dict[int, Transfer] = {}
    for number, transfer in enumerate(history.transfers):
        undone = undone_paths(places, transfer)
        if undone and undone.issuperset(transfer.written):
            continue
        is_certain = undone is not None and transfer.branch == project.branch != ""
        if transfer.kind == "landing" and not is_certain and not _shows_in(project, transfer):
            continue
        for replaced in transfer.replaces:
            standing.pop(replaced, None)
        standing[number] = replace(transfer, after=_after_without(store, transfer, undone or set()))
    return standing


def base_tree(shared: SharedHistory, worktree: Side, transfers: list[Transfer]) -> str:
    """Return the merge base with what has passed between the two sides since."""
    store = worktree.store
    tree = shared.tree
    for transfer in transfers:
        after = _after_without(store, transfer, _overtaken_paths(shared, worktree, transfer))
        tree = with_change(store, tree, transfer.before, after)
    return tree


def _shows_in(project: Side, landing: Transfer) -> bool:
    """Say whether the project's files have a landing that was made on another branch, or whose log is gone."""
    store = project.store
    heads = store.find_commits(*landing.heads[:1])
    if heads and store.merge_bases(heads[0], project.heads) != heads:
        return False  # an untracked file stays when the user switches to an older branch, and is no sign of the rest
    changes = store.differences(landing.before, landing.after)
    if any(path in project.entries for path, change in changes.items() if not change.old):
        return True
    # Where an edit is there already, taking it out again changes the file.
    without_it = with_change(store, project.tree, landing.after, landing.before)
    edited = {path for path, change in changes.items() if change.new} or changes.keys()
    return not edited.isdisjoint(store.differences(project.tree, without_it))


def _overtaken_paths(shared: SharedHistory, worktree: Side, transfer: Transfer) -> set[str]:
    """Return the files that the project has committed since a transfer, and that the worktree took as committed."""
    if set(transfer.bases) == set(shared.commits):
        return set()
    touched = worktree.store.touched_between(transfer.bases, shared.commits)
    return {path for path in touched if worktree.entries.get(path) == shared.entries.get(path)}


def _after_without(store: MergeStore, transfer: Transfer, paths: set[str]) -> str:
    """Return the tree that a transfer would have led to, had it left these files alone."""
    changes = store.differences(transfer.before, transfer.after) if paths else {}
    return store.with_entries(transfer.after, {path: changes[path].old for path in paths & changes.keys()})
