"""Where the checkouts that hold work are kept: in a private folder that lasts, on a path with no space in it."""

import hashlib
import os
import re
import stat
from pathlib import Path

from sisyphus_agents.config.places import Places
from sisyphus_agents.git.checkout.copying import delete

_WHITESPACE = re.compile(r"\s")


def plain_name(name: str) -> str:
    """Return a folder's name that a Makefile or a script can use without quotes."""
    return re.sub(r"[^\w.+@-]", "-", name)


def checkout_homes(places: Places) -> list[Path]:
    """Return every folder in which checkouts may lie, the best first. Sandboxes hide them all."""
    homes = (
        places.data / "checkouts",
        Path.home() / ".local/state/sisyphus/checkouts",
        Path(f"/var/tmp/sisyphus-checkouts-{os.getuid()}"),
    )
    # The last part is not resolved, since in /var/tmp anyone could have put a link there.
    return [home.parent.resolve() / home.name for home in homes]


def prepare_home(places: Places) -> None:
    """Make the folder for new checkouts. Raises OSError if it is not the user's alone."""
    home = _home(places)
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    is_ours = home.lstat().st_uid == os.getuid() and home.stat().st_uid == os.getuid()
    if not is_ours:
        raise PermissionError(f"{home} belongs to another user")
    if stat.S_IMODE(home.stat().st_mode) != 0o700:
        home.chmod(0o700)


def holder_of(places: Places, root: Path) -> Path | None:
    """Return the folder that holds a checkout and its links to the project's neighbours, if `root` is a checkout."""
    return root.parent if root.parent.parent in (home.resolve() for home in checkout_homes(places)) else None


def _home(places: Places) -> Path:
    return next(home for home in checkout_homes(places) if not _WHITESPACE.search(str(home.resolve())))


class Location:
    """The place of one checkout. A link in the project's data leads there, so it stays put if that data moves.

    A checkout that an earlier release made is a real folder in the place of that link, and has no holder.
    """

    def __init__(self, places: Places, kind: str, key: str) -> None:
        self._places = places
        self.link = places.project_data.resolve() / kind / key
        self.root = self.link.resolve() if os.path.lexists(self.link) else self._new_root()

    def create(self) -> None:
        """Make its holder. The link comes first, so that whatever a kill leaves can be found."""
        prepare_home(self._places)
        self.link.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self.root == self.link:  # half a copy of an earlier release's lay there
            self.root = self._new_root()
        is_among_data = self.root.is_relative_to(self._places.data.resolve())
        self.link.unlink(missing_ok=True)
        self.link.symlink_to(os.path.relpath(self.root, self.link.parent) if is_among_data else self.root)
        self.root.parent.mkdir(mode=0o700, exist_ok=True)

    def delete(self) -> None:
        """Delete the checkout, however much of it is there."""
        if self.link.is_symlink():
            root = self.link.resolve()
            delete(holder_of(self._places, root) or root)
        delete(self.link)

    def _new_root(self) -> Path:
        project = self._places.project
        digest = hashlib.sha256(os.fsencode(self.link)).hexdigest()[:10]
        holder = _home(self._places).resolve() / f"{plain_name(project.name)[:30]}-{digest}"
        name = plain_name(self.link.name)
        is_a_neighbours_name = name != project.name and os.path.lexists(project.parent / name)
        return holder / (f"{name}-worktree" if is_a_neighbours_name else name)
