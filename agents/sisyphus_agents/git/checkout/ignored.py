"""The files that git ignores: which of them a copy needs in order to run, and which were written in it since."""

import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from sisyphus_agents.git.checkout.copying import Copier
from sisyphus_agents.git.checkout.relocation import Relocation
from sisyphus_agents.project.files import content_of
from sisyphus_agents.project.generated import (
    is_build_folder,
    is_cache_of_packages,
    is_disposable,
    is_environment,
    is_tagged_cache,
    is_venv,
)
from sisyphus_agents.project.python_environments import find_environment


class Kind(Enum):
    """What an ignored file or folder is to a copy."""

    ENVIRONMENT = auto()  # installed packages
    BUILD = auto()  # the state of a build system, which names the place where it was made
    CACHE = auto()  # no copy needs it
    LOCAL = auto()  # anything else: settings, data, generated sources


class Size(NamedTuple):
    files: int
    bytes: int


SMALL = Size(2_000, 50_000_000)
LARGE = Size(30_000, 2_000_000_000)
_SQLITE_HEADER = b"SQLite format 3\0"


def classify(root: Path, ignored: Iterable[str]) -> dict[str, Kind]:
    """Return the kind of each of these paths that is there, in the order of their names."""
    paths = sorted({_whole(root, path) for path in ignored})
    return {path: _kind(root, path) for path in paths if os.path.lexists(root / path)}


def fits(source: Path, limit: Size) -> bool:
    """Say whether a file or folder is within a limit."""
    total = 0
    for count, (_, status) in enumerate(_walk(source)):
        total += status.st_size
        if count >= limit.files or total > limit.bytes:
            return False
    return True


def can_be_copied(source: Path, limit: Size, is_secret: Callable[[Path], bool] = lambda path: False) -> bool:
    """Say whether a file or folder is within a limit, and holds nothing that a copy would lack or lay bare."""
    if not fits(source, limit):
        return False
    for path, status in _walk(source):
        if stat.S_ISLNK(status.st_mode):
            continue
        is_plain = stat.S_ISDIR(status.st_mode) or stat.S_ISREG(status.st_mode)
        if not is_plain or not os.access(path, os.R_OK) or is_secret(Path(path)):
            return False
    return True


def is_database(source: Path) -> bool:
    return content_of(source, len(_SQLITE_HEADER)) == _SQLITE_HEADER


def outside_environments(origin: Path, kinds: dict[str, Kind]) -> dict[str, Path]:
    """Return the project's virtual environments that lie outside it, by the path that each gets in a copy."""
    places = {path: (origin / path).resolve() for path, kind in kinds.items() if kind is Kind.ENVIRONMENT}
    found = find_environment(origin, origin)
    if found and not found.is_relative_to(origin) and not os.path.lexists(origin / ".venv"):
        places[".venv"] = found.resolve()
    return {path: place for path, place in places.items() if is_venv(place) and not place.is_relative_to(origin)}


def adopt_environment(outside: Path, target: Path, relocation: Relocation, *, saves_space: bool) -> None:
    """Copy a virtual environment that lies outside the project into a copy, where git is to ignore it."""
    Copier(relocation.including(outside, target), saves_space=saves_space).copy(outside, target)
    (target / ".gitignore").unlink(missing_ok=True)
    (target / ".gitignore").write_text("*\n")


def written_since(root: Path, ignored: Iterable[str], moment: int) -> dict[str, list[str]]:
    """Return the files that were written after a time in nanoseconds, by the ignored path that holds them.

    What tools write by the way, such as bytecode and caches, is passed over.
    """
    written: dict[str, list[str]] = {}
    for top, kind in classify(root, ignored).items():
        if kind is not Kind.ENVIRONMENT and is_disposable(top):
            continue
        for path, status in _walk(root / top, _is_by_product):
            if status.st_ctime_ns > moment and not stat.S_ISDIR(status.st_mode):
                written.setdefault(top, []).append(os.path.relpath(path, root))
    return written


def was_written_since(source: Path, moment: int) -> bool:
    """Say whether a file, or anything in a folder, was changed after a time in nanoseconds."""
    return any(status.st_ctime_ns > moment for _, status in _walk(source))


def _is_by_product(path: str) -> bool:
    if is_disposable(path):
        return not is_environment(Path(path))
    return is_cache_of_packages(path) or path.endswith("/.lock")


def _kind(root: Path, path: str) -> Kind:
    source = root / path
    # Some commit a part of such a folder, and ignore the packages in it: .yarn/cache, vendor/bundle.
    is_part_of_one = "/" in path and source.is_dir() and is_environment(source.parent) and not is_disposable(path)
    if is_environment(source) or is_part_of_one:
        return Kind.ENVIRONMENT
    if is_build_folder(source):
        return Kind.BUILD
    return Kind.CACHE if is_disposable(path) or is_tagged_cache(source) else Kind.LOCAL


def _whole(root: Path, path: str) -> str:
    """Git lists each part of an environment that is ignored only by a .gitignore of its own."""
    folder = os.path.dirname(path)
    return folder if folder and is_venv(root / folder) else path


def _walk(top: Path, skips: Callable[[str], bool] = lambda path: False) -> Iterator[tuple[str, os.stat_result]]:
    """Yield a path and all that is below it. No link is followed."""
    pending = [str(top)]
    while pending:
        path = pending.pop()
        with suppress(FileNotFoundError, PermissionError):
            status = os.lstat(path)
            yield path, status
            if stat.S_ISDIR(status.st_mode):
                pending += [entry.path for entry in os.scandir(path) if not skips(entry.path)]
