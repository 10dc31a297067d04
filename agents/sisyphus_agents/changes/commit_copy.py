"""A runnable checkout of one commit, which lasts as long as the process that needs it."""

from contextlib import suppress
from pathlib import Path

from sisyphus_agents.changes.leases import Lease
from sisyphus_agents.changes.snapshots import NoSnapshot, Snapshots
from sisyphus_agents.config.places import Places
from sisyphus_agents.git.checkout import Checkout, Location
from sisyphus_agents.git.checkout.location import without_our_files
from sisyphus_agents.git.checkout.repositories import forget_worktree
from sisyphus_agents.git.repository import Repository

_KIND = "commits"
_KEY = "shipped"  # the same place each time, so that build caches are used again
_BRANCH = "sisyphus-proving"


class CommitCopy:
    """A project has one at a time, so `make` waits for the one before."""

    def __init__(self, places: Places, lease: Lease | None = None) -> None:
        self._places = places
        self._lease = lease or Lease(places, _KIND, _KEY)

    def make(self, commit: str) -> Path:
        """Return its root. It has the environments and small ignored files of `places.root`. Raises OSError."""
        places = self._places
        self._lease.take(commit.encode())
        self._remove()
        location = Location(places, _KIND, _KEY)
        location.create()
        try:
            skipped = Snapshots(places, places.root).take().skipped
        except NoSnapshot as reason:
            raise OSError(f"The commit cannot be checked out to prove it: {reason}.") from None
        ignored = without_our_files(places, places.root, skipped)
        Checkout(places.root, location.root).make_worktree(_BRANCH, commit, ignored)
        places.in_worktree(location.root).cwd.mkdir(parents=True, exist_ok=True)
        return location.root

    def delete(self) -> None:
        if self._lease.is_held:
            self._remove()
            self._lease.release()

    def _remove(self) -> None:
        location = Location(self._places, _KIND, _KEY)
        location.delete()
        forget_worktree(self._places.project, location.root)
        with suppress(OSError):  # it was never made
            Repository(self._places.project)("branch", "-q", "-D", _BRANCH)


def sweep_commit_copies(places: Places) -> None:
    """Delete the one that a kill has left."""
    for lease in Lease.abandoned(places, _KIND):
        CommitCopy(places, lease).delete()
