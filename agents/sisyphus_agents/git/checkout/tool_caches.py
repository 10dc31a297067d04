"""Gives a copy the caches of the project's tools, so that it does not start cold.

Only those are taken that cannot change a result: Python's bytecode, mypy's, which follows imports, and ESLint's where
each file is linted on its own. All of them know a file by its size and time, so the copy's files get the originals'
times, and a file with other content never does.
"""

import os
import stat
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from sisyphus_agents.git.checkout import ignored
from sisyphus_agents.git.checkout.copying import Copier, delete
from sisyphus_agents.git.checkout.ignored import Kind

_BYTECODE = "__pycache__"
_MYPY = ".mypy_cache"
_ESLINT = ".eslintcache"
_ESLINT_IN_PACKAGES = (f".cache/{_ESLINT}", ".cache/eslint")
# A plugin's rules may read other files, and ESLint's cache does not notice when those change.
_ESLINT_PLUGINS = ("eslint-plugin-*", "@*/eslint-plugin*", "@typescript-eslint", ".pnpm/*eslint-plugin*")
_SCRIPTS = (".js", ".jsx", ".cjs", ".mjs")
_CLOCK_TICK = 0.02  # the clock that stamps files may be behind by this many seconds


class ToolCaches:
    """The caches of one tree. The originals are only read."""

    def __init__(self, origin: Path, kinds: Mapping[str, Kind], *, is_mounted: bool) -> None:
        self._origin = origin
        self._is_mounted = is_mounted
        self._bytecode = self._named(kinds, _BYTECODE)
        self._mypy = self._named(kinds, _MYPY)
        self._eslint = self._of_eslint(kinds) if is_mounted else []  # it names files by their whole paths

    @property
    def paths(self) -> list[str]:
        return [*self._mypy, *self._eslint, *self._bytecode]

    def needing_their_times(self, files: Collection[str]) -> list[str]:
        """Return the files that these caches know by their times."""
        if any(os.path.basename(path) == "Cargo.toml" for path in files):
            return []  # its builds outlast a tree, and would take an older file for an unchanged one
        suffixes = (".py",) if self._bytecode or self._mypy else ()
        return [path for path in files if path.endswith((*suffixes, *(_SCRIPTS if self._eslint else ())))]

    def copy_to(self, root: Path, replaced: Collection[str], taken: int, is_secret: Callable[[Path], bool]) -> None:
        """Copy them beside a tree that was `taken` at that time, whose `replaced` files are about to be written."""
        for path in self._bytecode:
            self._copy_bytecode(path, root, replaced, taken, is_secret)
        for path in (*self._mypy, *self._eslint):
            self._copy_whole(path, root, taken, is_secret)
        if self._mypy:
            self._wait_for_another_second(replaced)

    def _named(self, kinds: Mapping[str, Kind], name: str) -> list[str]:
        return [path for path in kinds if os.path.basename(path) == name and not (self._origin / path).is_symlink()]

    def _of_eslint(self, kinds: Mapping[str, Kind]) -> list[str]:
        packages = [path for path in kinds if os.path.basename(path) == "node_modules"]
        inside = [f"{folder}/{name}" for folder in packages for name in _ESLINT_IN_PACKAGES]
        caches = self._named(kinds, _ESLINT) + [path for path in inside if os.path.exists(self._origin / path)]
        if not (caches and packages):
            return []
        has_plugins = any(any((self._origin / folder).glob(name)) for folder in packages for name in _ESLINT_PLUGINS)
        return [] if has_plugins else caches

    def _copy_bytecode(
        self, folder: str, root: Path, replaced: Collection[str], taken: int, is_secret: Callable[[Path], bool]
    ) -> None:
        package = os.path.dirname(folder)

        def is_unfit(compiled: str) -> bool:
            name = os.path.basename(compiled)
            source = os.path.join(package, name.partition(".")[0] + ".py")
            if "-pytest-" in name and not self._is_mounted:  # its tracebacks would name the original
                return True
            return source in replaced or not _is_compiled_from(compiled, f"{self._origin}/{source}", taken)

        if _has_place_for(root / folder) and not is_secret(self._origin / folder):
            Copier(None, leaves_out=is_unfit).copy(self._origin / folder, root / folder)

    def _copy_whole(self, path: str, root: Path, taken: int, is_secret: Callable[[Path], bool]) -> None:
        source, target = self._origin / path, root / path
        if not _has_place_for(target):
            return
        if not is_secret(source) and ignored.fits(source, ignored.LARGE):
            Copier(None).copy(source, target)
            if not ignored.was_written_since(source, taken):  # else its tool is at work, and the copy may be torn
                return
        delete(target)

    def _wait_for_another_second(self, replaced: Iterable[str]) -> None:
        """Mypy would take a file for the original if it had the same size and was written in the same second."""
        now = time.time()
        for path in replaced:
            with suppress(OSError):
                second = int(os.lstat(self._origin / path).st_mtime)
                if now - _CLOCK_TICK < second + 1 <= now + 1:
                    time.sleep(max(0.0, second + 1 + _CLOCK_TICK - time.time()))


def _has_place_for(target: Path) -> bool:
    """A folder that the tree lacks is not made, since Python would take it for a package."""
    return target.parent.is_dir() and target.parent.resolve() == target.parent


def _is_compiled_from(compiled: str, source: str, taken: int) -> bool:
    """Say whether bytecode is of the file in the tree. Python compares whole seconds, and misses a quick edit."""
    try:
        original = os.lstat(source)
        is_plain = stat.S_ISREG(original.st_mode)  # a link may lead to a file that is replaced
        return is_plain and original.st_ctime_ns <= taken and original.st_mtime_ns < os.lstat(compiled).st_mtime_ns
    except OSError:
        return False
