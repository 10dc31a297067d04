"""The worktrees of every folder's sessions: which would conflict, which can go, and the disk that they take."""

import subprocess
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from sisyphus_agents.changes.branches import Branch
from sisyphus_agents.changes.since_commit import new_files
from sisyphus_agents.config.places import Places
from sisyphus_agents.engine import cards, landing
from sisyphus_agents.engine.located import places_of
from sisyphus_agents.git.repository import Repository
from sisyphus_agents.protocol.board import Card, some
from sisyphus_agents.protocol.errors import Refusal, UsageError
from sisyphus_agents.protocol.text import count, encodable
from sisyphus_agents.store import index


def conflicts(places: Places, id: str) -> list[str]:
    """Return the files in which landing a session's worktree would conflict. Raises UsageError."""
    branch = _branch_of(places, id)
    branch.require()
    with branch.work.merging() as merge:
        return [encodable(path) for path in merge.landing(branch.name).conflicts]


def clear(places: Places) -> str:
    """Delete each worktree that is not in use, and holds nothing that is neither landed nor shipped. Say what went."""
    deleted = []
    kept = []
    for card, branch in _existing(places):
        with suppress(Refusal, UsageError, OSError):  # it is in use, holds work, or cannot be compared
            landing.discard(places, card.id, unlanded_too=_is_all_shipped(places, card, branch))
        if branch.exists:
            kept.append(branch.name)
        else:
            deleted.append(branch.name)
    news = f"Deleted {count(len(deleted), 'worktree')}: {some(deleted)}." if deleted else "No worktree was deleted."
    return f"{news} In use, or holding work that is not landed: {some(kept)}." if kept else news


def disk_use(places: Places) -> tuple[int, int]:
    """Return how many worktrees there are, and their bytes. Blocks that copies share are counted for each."""
    roots = [branch.root for _, branch in _existing(places)]
    return len(roots), _bytes_in(roots) if roots else 0


def _existing(places: Places) -> list[tuple[Card, Branch]]:
    """Return each worktree once, with one of its sessions."""
    by_root: dict[Path, tuple[Card, Branch]] = {}
    for card in cards.board(places):
        if card.worktree and card.landing != "gone":
            with suppress(UsageError):  # its session was just deleted
                branch = _branch_of(places, card.id)
                by_root.setdefault(branch.root, (card, branch))
    return list(by_root.values())


def _branch_of(places: Places, id: str) -> Branch:
    log = index.find_anywhere(places, id)
    return Branch(places_of(places, log), index.header(log).worktree)


def _is_all_shipped(places: Places, card: Card, branch: Branch) -> bool:
    """Say whether the worktree holds the commit that was pushed, and nothing else."""
    if not card.shipment:
        return False
    repository = Repository(branch.root)
    head = repository.head()
    if head != card.shipment.commit or repository.changes_since(head, renames=False) or new_files(repository):
        return False
    return not landing.inspect(places, card.id).ignored


def _bytes_in(folders: Iterable[Path]) -> int:
    """`du` goes on past what it cannot read, so its exit code does not matter."""
    done = subprocess.run(["du", "-skc", "--", *folders], capture_output=True, check=False)
    return int(done.stdout.splitlines()[-1].split()[0]) * 1024
