"""Where the checkouts that hold work are kept: in a private folder that lasts, on a path with no space in it."""

import hashlib
import os
import re
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from sisyphus_agents.config.places import Places
from sisyphus_agents.git.checkout.copying import delete

_WHITESPACE = re.compile(r"\s")
_HOLDER = re.compile(r".*\.copy-[0-9a-f]{10}")


def plain_name(name: str) -> str:
    """Return a folder's name that a Makefile or a script can use without quotes."""
    return re.sub(r"[^\w.+@-]", "-", name)


def checkout_homes(places: Places) -> list[Path]:
    """Return the user's folders in which checkouts may lie. Sandboxes hide them all."""
    return [home.resolve() for home in _possible_homes(places) if _is_the_users(home)]


def prepare_home(places: Places) -> None:
    """Make the folder for new checkouts. Raises OSError if it is not the user's alone."""
    home = _home(places)
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not _is_the_users(home):
        raise PermissionError(f"{home} belongs to another user")
    if stat.S_IMODE(home.stat().st_mode) != 0o700:
        home.chmod(0o700)


def holder_of(root: Path) -> Path | None:
    """Return the folder that holds a checkout and its links to the project's neighbours, if `root` is a checkout."""
    return root.parent if _HOLDER.fullmatch(root.parent.name) else None


def without_our_files(places: Places, root: Path, paths: Iterable[str]) -> list[str]:
    """Leave out the paths that hold this program's data or keys, for a project that has them inside it."""
    ours = (places.data.resolve(), places.key_file.resolve())
    return [path for path in paths if not any(own.is_relative_to(root / path) for own in ours)]


def _possible_homes(places: Places) -> list[Path]:
    return [
        places.data / "checkouts",
        Path.home() / ".local/state/sisyphus/checkouts",
        Path(f"/var/tmp/sisyphus-checkouts-{os.getuid()}"),
    ]


def _home(places: Places) -> Path:
    *preferred, last_resort = _possible_homes(places)
    return next((home for home in preferred if not _WHITESPACE.search(str(home.resolve()))), last_resort)


def _is_the_users(home: Path) -> bool:
    """In /var/tmp, anyone could have put a folder or a link under that name."""
    try:
        return home.lstat().st_uid == home.stat().st_uid == os.getuid()
    except OSError:
        return False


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
        """Delete the checkout, however much of it is there. What someone has put beside it stays."""
        root = self.link.resolve()
        delete(root)
        if holder := holder_of(root):
            for link in filter(Path.is_symlink, list(holder.glob("*"))):
                link.unlink()
            with suppress(OSError):
                holder.rmdir()
        if self.link.is_symlink():
            self.link.unlink()

    def _new_root(self) -> Path:
        project = self._places.project
        digest = hashlib.sha256(os.fsencode(self.link)).hexdigest()[:10]
        holder = _home(self._places).resolve() / f"{plain_name(project.name)[:30]}.copy-{digest}"
        name = plain_name(self.link.name)
        is_a_neighbours_name = name != project.name and os.path.lexists(project.parent / name)
        return holder / (f"{name}-worktree" if is_a_neighbours_name else name)
