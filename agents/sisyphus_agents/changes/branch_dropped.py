"""Tells a landing that the user dropped whole, as with `git stash` or `git checkout .`, from a rejected file."""

from collections.abc import Mapping

from sisyphus_agents.changes.branch_history import Transfer
from sisyphus_agents.git.merge_side import Side


def dropped_landings(project: Side, worktree: Side, standing: Mapping[int, Transfer]) -> tuple[int, ...]:
    """Return the places in the history of the landings that are to be made again."""
    numbers = _uncommitted_landings(project, standing)
    if not (numbers and project.heads):
        return ()
    latest = standing[numbers[-1]]
    committed = project.store.entries(project.heads[0])
    landed = project.store.entries(latest.after)
    written = {path for number in numbers for path in standing[number].written}
    taken_out = {path for path in written if project.entries.get(path) == committed.get(path)}
    staying = written - taken_out

    if not staying and len(taken_out) > 1:
        is_dropped = True
    else:
        # Both commands leave new files where they are. That looks like a choice among the files, as the loss of a
        # lone file does. It is taken for a drop only when a landing would have nothing else to bring.
        new_files = written - committed.keys()
        only_edits_are_gone = bool(taken_out) and staying == new_files
        are_untouched = all(project.entries.get(path) == landed.get(path) for path in new_files)
        is_dropped = only_edits_are_gone and are_untouched and worktree.tree == latest.after
    if not is_dropped:
        return ()
    replaced_before = [replaced for number in numbers for replaced in standing[number].replaces]
    return (*replaced_before, *numbers)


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
