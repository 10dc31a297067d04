"""Gives a worktree the project's ignored environments and local settings, so that it needs no install."""

import os
import re
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from sisyphus_agents.project.generated import is_build_folder, is_disposable, is_environment, is_tagged_cache, is_venv
from sisyphus_agents.project.python_environments import find_environment

_SMALL_BYTES, _SMALL_FILES = 50_000_000, 2_000
_LINKED_BYTES = 1_000_000
_LIBRARY = re.compile(r"\.(so(\.[\d.]+)?|dylib|node|a|jar|wasm)$")
_NAMES_PATHS = re.compile(
    r"/\.?bin/[^/]+$|\.(pth|egg-link)$|/(__editable__[^/]*\.py|_[^/]*editable[^/]*\.py|direct_url\.json)$"
)


def furnish(origin: Path, root: Path, ignored: Iterable[str]) -> None:
    """What names the origin, such as an editable install, names the worktree in the copy. Raises OSError."""
    moves = {origin: root}
    for path in sorted({_whole(origin, path) for path in ignored}):
        source, target = origin / path, root / path
        if os.path.lexists(target) or not os.path.lexists(source):
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        if is_venv(source) and not source.resolve().is_relative_to(origin):
            _adopt(source.resolve(), target, moves)
        elif source.is_symlink():
            target.symlink_to(_moved(source.resolve(), moves))
        elif is_environment(source):
            _clone(source, target, moves, _link_or_copy)
        elif not is_disposable(path) and _is_small_and_plain(source):
            _clone(source, target, moves, shutil.copy2) if source.is_dir() else shutil.copy2(source, target)
    outside = find_environment(origin, origin)
    if outside and not outside.is_relative_to(origin) and is_venv(outside) and not os.path.lexists(root / ".venv"):
        _adopt(outside, root / ".venv", moves)


def changed_since(root: Path, ignored: Iterable[str], moment: int) -> Iterator[str]:
    """The files in these that were written after a time in nanoseconds. Environments and caches are passed over."""
    for path in ignored:
        with suppress(FileNotFoundError):  # it has gone meanwhile
            if is_disposable(path) or is_environment(root / _whole(root, path)):
                continue
            if stat.S_ISDIR((status := os.lstat(root / path)).st_mode):
                yield from changed_since(root, (f"{path}/{name}" for name in os.listdir(root / path)), moment)
            elif status.st_ctime_ns > moment:
                yield path


def _whole(root: Path, path: str) -> str:
    """Git lists each part of an environment that is ignored only by a .gitignore of its own."""
    folder = os.path.dirname(path)
    return folder if folder and is_venv(root / folder) else path


def _adopt(outside: Path, target: Path, moves: dict[Path, Path]) -> None:
    """Copies an environment that lies outside the project."""
    _clone(outside, target, {outside: target} | moves, _link_or_copy)
    (target / ".gitignore").unlink(missing_ok=True)
    (target / ".gitignore").write_text("*\n")


def _is_small_and_plain(source: Path) -> bool:
    inside = list(islice(source.rglob("*"), _SMALL_FILES)) or [source]
    if len(inside) == _SMALL_FILES or is_build_folder(source) or is_tagged_cache(source):
        return False
    is_plain = all((one.is_symlink() or one.is_dir() or one.is_file()) and os.access(one, os.R_OK) for one in inside)
    return is_plain and sum(one.lstat().st_size for one in inside) <= _SMALL_BYTES


def _clone(source: Path, target: Path, moves: dict[Path, Path], copy: Callable[[Path, Path], object]) -> None:
    renamed = {os.fsencode(old): os.fsencode(new) for old, new in moves.items()}
    named = re.compile(rb"(?:%s)(?![\w.-])" % b"|".join(map(re.escape, renamed)))
    for folder, folders, files in os.walk(source):
        folders[:] = [name for name in folders if name not in (".cache", ".vite")]
        (here := target / os.path.relpath(folder, source)).mkdir(parents=True, exist_ok=True)
        for name in (*folders, *files):
            old, new = Path(folder, name), here / name
            if old.is_symlink():
                new.symlink_to(_moved(old.readlink(), moves))
            elif not old.is_file():
                continue
            elif (
                _NAMES_PATHS.search(str(old))
                and old.stat().st_size < 1_000_000
                and b"\0" not in (text := old.read_bytes())
            ):
                new.write_bytes(named.sub(lambda found: renamed[found[0]], text))
                shutil.copymode(old, new)
            elif not name.startswith("__editable__"):  # the bytecode of what was rewritten
                copy(old, new)


def _link_or_copy(old: Path, new: Path) -> None:
    """Large programs are linked to save the disk. A patch in place of any other file must not reach the origin."""
    if old.stat().st_size > _LINKED_BYTES and (os.access(old, os.X_OK) or _LIBRARY.search(old.name)):
        with suppress(OSError):  # it is on another disk
            os.link(old, new)
            return
    shutil.copy2(old, new)


def _moved(path: Path, moves: dict[Path, Path]) -> Path:
    return next((new / path.relative_to(old) for old, new in moves.items() if path.is_relative_to(old)), path)
