"""Points a project's worktrees at the place to which the project has moved."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sisyphus_agents.changes.branches import Branch
from sisyphus_agents.config.places import Places
from sisyphus_agents.config.stores import Stores
from sisyphus_agents.git.checkout.location import holder_of
from sisyphus_agents.git.run import git, names
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.text import encodable


def relink_worktrees(places: Places) -> None:
    """Do nothing unless the project has moved since the last time. Raises UsageError."""
    stores = Stores(places.data)
    project = stores.project_of(places.store)
    if not (project and project.has_stale_links and project.is_in_place):
        return
    for branch in _branches(places):
        try:
            git(project.folder, "worktree", "repair", str(branch.root))
        except OSError as error:
            if not is_worktree_of(project.folder, branch):
                continue  # git has forgotten it, which whoever uses it is told
            problem = f"The worktree {branch.name} could not be linked to {project.folder}: {error}."
            raise UsageError(encodable(problem)) from None
        for former in project.former_paths:
            _retarget_links(branch.root, Path(former), project.folder)
    stores.note_relinked(places.store)


def is_worktree_of(repository: Path, branch: Branch) -> bool:
    """Say whether git lists it there, as it does in a repository that was moved but not in a clone."""
    try:
        listed = git(repository, "worktree", "list", "--porcelain")
    except OSError:
        return False
    return b"worktree %s\n" % os.fsencode(branch.root) in listed


def _branches(places: Places) -> list[Branch]:
    records = sorted(places.project_data.glob("branch-records/*.json"))
    return [branch for record in records if (branch := Branch(places, record.stem)).exists]


def _retarget_links(worktree: Path, old: Path, new: Path) -> None:
    """Mend the links that the move broke. Those that git tracks are the project's content, and stay."""
    with suppress(OSError):  # a link that stays broken loses nothing
        tracked = {worktree / path for path in names(git(worktree, "ls-files", "-z"))}
        for link in _links_in(holder_of(worktree) or worktree):
            moved = _moved(link.readlink(), old, new)
            if moved and link not in tracked:
                link.unlink()
                link.symlink_to(moved)


def _links_in(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        yield from (Path(parent, name) for name in (*folders, *files) if os.path.islink(f"{parent}/{name}"))


def _moved(target: Path, old: Path, new: Path) -> Path | None:
    """Return where a link's target is now. A neighbour of the project moves too if a folder above both does."""
    if target.is_relative_to(old):
        return new / target.relative_to(old)
    for old_parent, new_parent in zip(old.parents, new.parents, strict=False):
        if target.is_relative_to(old_parent):
            candidate = new_parent / target.relative_to(old_parent)
            return candidate if os.path.exists(candidate) and not os.path.exists(target) else None
    return None
