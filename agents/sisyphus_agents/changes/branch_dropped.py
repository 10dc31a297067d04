"""Tells a landing that the user dropped whole, as with `git stash` or `git checkout .`, from a rejected file."""

from collections.abc import Mapping

from sisyphus_agents.changes.branch_history import Transfer
from sisyphus_agents.git.merge_side import Side


def dropped_landings(project: Side, worktree: Side, standing: Mapping[int, Transfer]) -> tuple[int, ...]:
    """Return the places in the history of the landings that are to be made again."""
    numbers = _uncommitted_landings(project, standing)
    landings = [standing[number] for number in numbers]
    if not (landings and project.heads and _are_dropped(project, worktree, landings)):
        return ()
    replaced_before = [replaced for landing in landings for replaced in landing.replaces]
    return (*replaced_before, *numbers)


def _are_dropped(project: Side, worktree: Side, landings: list[Transfer]) -> bool:
    committed = project.store.entries(project.heads[0])
    written = {path for landing in landings for path in landing.written}
    taken_out = {path for path in written if project.entries.get(path) == committed.get(path)}
    if taken_out == written and len(written) > 1:
        return True
    # Both commands leave new files where they are. That looks like a choice among the files, as the loss of a lone
    # edit does. So it is taken for a drop only when a landing would have nothing else to bring.
    if not taken_out or worktree.tree != landings[-1].after:
        return False
    new_files = written - committed.keys()
    are_untouched = all(project.entries.get(path) == worktree.entries.get(path) for path in new_files)
    return written - taken_out == new_files and are_untouched


def _uncommitted_landings(project: Side, standing: Mapping[int, Transfer]) -> list[int]:
    """Return the places of the latest landings, back to one with a file that a commit has changed since."""
    numbers: list[int] = []
    for number, transfer in reversed(list(standing.items())):
        if transfer.kind != "landing":
            break
        touched = project.store.touched_between(transfer.heads or transfer.bases, project.heads)
        if not touched.isdisjoint(transfer.written):
            break
        numbers.insert(0, number)
    return numbers
