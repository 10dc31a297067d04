"""Where a stored session works: its folder, and its worktree if it has one."""

from pathlib import Path

from sisyphus_agents.changes.branches import Branch
from sisyphus_agents.config.places import Places
from sisyphus_agents.store import index


def places_of(places: Places, log: Path) -> Places:
    """Given those of any folder with the same home. Raises UsageError."""
    started = index.header(log)
    if log.parent != places.sessions:
        found = Places.find(Path(started.cwd))
        places = Places(found.cwd, found.root, places.config, places.data)
    return Branch(places, started.worktree).places if started.worktree else places
