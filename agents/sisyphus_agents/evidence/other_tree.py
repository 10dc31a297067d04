"""Lays another version of the project out in a folder, with the ignored files that it needs to run."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path

from sisyphus_agents.changes.objects import FILE, PROGRAM, Objects, mode_of
from sisyphus_agents.changes.snapshots import BYTE_FOR_BYTE, Snapshot
from sisyphus_agents.evidence.subject import Overlay
from sisyphus_agents.git.run import git, names
from sisyphus_agents.project.generated import is_build_folder, is_disposable, is_environment, is_tagged_cache
from sisyphus_agents.protocol.files import Version
from sisyphus_agents.workspace.confinement import StandIn

_COPIED_BYTES = 50_000_000
_COPIED_FILES = 2_000
_BUILD_FILES, _BUILD_BYTES = 30_000, 2_000_000_000
_MOST_SHARED = 500  # bubblewrap takes a limited number of arguments
_CACHES_INSIDE = (".cache", ".vite", ".vite-temp", ".vitest", ".tmp")


class OtherTree:
    """One folder serves all trees in turn, so that only what differs is written again."""

    def __init__(self, objects: Objects, root: Path, folder: Path, is_secret: Callable[[Path], bool]) -> None:
        self._objects = objects
        self._root = root
        self._is_secret = is_secret
        self.folder = folder / root.name

    def lay_out(self, snapshot: Snapshot, overlay: Overlay, home: Path) -> StandIn:
        """`home` is for git's own files, out of any check's reach. Blocks, and raises OSError."""
        self.folder.mkdir(parents=True, exist_ok=True)
        (home / "refs").mkdir(parents=True, exist_ok=True)
        (home / "info").mkdir(exist_ok=True)
        (home / "info/attributes").write_text(BYTE_FOR_BYTE)
        (home / "HEAD").write_text("ref: refs/heads/none\n")
        env = self._objects.env | {"GIT_DIR": str(home), "GIT_WORK_TREE": str(self.folder)}
        git(self.folder, "-c", "core.protectNTFS=false", "read-tree", "--reset", "-u", snapshot.tree, env=env)
        git(self.folder, "clean", "-ffdxq", env=env)
        shared = [self._root / ".git"]
        for path in names(git(self.folder, "ls-files", "-z", env=env)):
            if ".env" in os.path.basename(path) and self._is_secret(self._root / path):
                (self.folder / path).unlink()
                shared.append(self._root / path)
        for path in sorted(snapshot.skipped):
            shared += self._bring(path)
        if any(is_build_folder(self._root / path) for path in snapshot.skipped):
            self._copy_times(names(git(self.folder, "ls-files", "-z", env=env)))
        for path, content in sorted(overlay.items(), key=lambda item: item[1] is not None):
            if not (os.path.isabs(path) or any((self._root / path).is_relative_to(one) for one in shared)):
                self._objects.place(self.folder / path, self._version(path, content))
        caches = [one / name for one in shared if one.name == "node_modules" for name in _CACHES_INSIDE]
        writable = tuple(filter(Path.is_dir, caches))
        for cache in writable:
            (self.folder / cache.relative_to(self._root)).mkdir(parents=True, exist_ok=True)
        return StandIn(self.folder, tuple(shared[:_MOST_SHARED]), writable)

    def link(self, stand_in: StandIn) -> None:
        """Where nothing can be mounted. Raises OSError if the copy would run the workspace's code."""
        for path in stand_in.shared[1:]:
            packages = [*path.glob("*"), *path.glob("@*/*")] if path.name == "node_modules" else []
            targets = [package.resolve() for package in packages if package.is_symlink()]
            if any(one.is_relative_to(self._root) and "node_modules" not in one.parts for one in targets):
                raise OSError("its packages link back to the workspace, and only bubblewrap can redirect them")
            place = self.folder / path.relative_to(self._root)
            shutil.rmtree(place, ignore_errors=True)
            place.parent.mkdir(parents=True, exist_ok=True)
            place.symlink_to(path)

    def _copy_times(self, paths: list[str]) -> None:
        """So that a copied build folder is as fresh as the real one. Cargo's is not copied, and outlasts a tree."""
        for path in (path for path in paths if not path.endswith(".rs")):
            with suppress(FileNotFoundError):
                status = os.lstat(self._root / path)
                os.utime(self.folder / path, ns=(status.st_atime_ns, status.st_mtime_ns), follow_symlinks=False)

    def _version(self, path: str, content: bytes | None) -> Version | None:
        if content is None:
            return None
        now = self._root / path
        mode = mode_of(now.lstat()) if os.path.lexists(now) else PROGRAM if content.startswith(b"#!") else FILE
        return Version(self._objects.put(content), FILE if now.is_dir() and not now.is_symlink() else mode)

    def _bring(self, path: str) -> list[Path]:
        """Copies an ignored file or folder, or gives it as one to share. Caches are left out."""
        source = self._root / path
        is_installed, is_build = is_environment(source), is_build_folder(source)
        is_cache = not is_build and (is_disposable(path) or is_tagged_cache(source))
        most_files, most_bytes = (_BUILD_FILES, _BUILD_BYTES) if is_build else (_COPIED_FILES, _COPIED_BYTES)
        if not os.path.lexists(source) or (is_cache and not is_installed):
            return []
        target = self.folder / path
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_symlink():
            target.symlink_to(os.readlink(source))
            return []
        inside = [] if is_installed else list(islice(source.rglob("*"), most_files)) or [source]
        too_large = len(inside) == most_files or sum(one.lstat().st_size for one in inside) > most_bytes
        if is_installed or too_large or any(self._is_secret(one) or _is_special(one) for one in inside):
            return [source]
        # Their times are kept, so that a build takes the freshly written sources for newer.
        if source.is_dir():
            shutil.copytree(source, target, symlinks=True, dirs_exist_ok=True)
        else:
            shutil.copy2(source, target)
        return []


def _is_special(path: Path) -> bool:
    return not (path.is_symlink() or path.is_dir() or (path.is_file() and os.access(path, os.R_OK)))
