"""Copies files and folders so that no write in the copy can reach the original. It never makes a hard link."""

import fcntl
import os
import re
import shutil
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from sisyphus_agents.git.checkout.relocation import Relocation
from sisyphus_agents.project.generated import is_cache_of_packages, is_environment

_FICLONE = 0x40049409
_LARGEST_REWRITTEN = 20_000_000
_EDITABLE_INSTALL = re.compile(r".*\.(pth|egg-link)|_.*editable.*\.py|direct_url\.json|pyvenv\.cfg")
_DELETE_TRIES = 5


def names_its_place(path: str) -> bool:
    """Say whether a file is one in which installers write where the project is: a script, or an editable install."""
    folder, name = os.path.split(path)
    if folder.endswith("/bin") and is_environment(Path(folder).parent):
        return True
    return folder.endswith("/.bin") or bool(_EDITABLE_INSTALL.fullmatch(name))


class Copier:
    """Makes a copy equal to its original, and writes only what differs. Reflinks are used where the disk has them."""

    def __init__(
        self,
        relocation: Relocation | None,
        *,
        rewrites: Callable[[str], bool] = names_its_place,
        leaves_out: Callable[[str], bool] = lambda path: False,
        saves_space: bool = False,
    ) -> None:
        """With no `relocation`, links and scripts stay as they are, for a copy that is shown in the original's place.

        `saves_space` leaves out Python's bytecode, which is made again on use, unless a reflink makes it free.
        """
        self._relocation = relocation
        self._rewrites = rewrites
        self._leaves_out = leaves_out
        self._saves_space = saves_space
        self._can_clone = True

    def copy(self, source: Path, target: Path) -> None:
        """What cannot be read is left out, as are sockets and pipes. Raises OSError."""
        target.parent.mkdir(parents=True, exist_ok=True)
        pending = [(str(source), str(target))]
        while pending:
            pending += self._copy_entry(*pending.pop())

    def _copy_entry(self, source: str, target: str) -> list[tuple[str, str]]:
        """Copy one file, link or empty folder. Return the entries of a folder, which are still to be copied."""
        original = _status(source)
        present = _status(target)
        if original and stat.S_ISDIR(original.st_mode):
            return self._copy_folder(source, target, present)
        if original and present and _is_current(original, present):
            return []
        if present:
            delete(Path(target))
        with suppress(FileNotFoundError):  # an installer is at work in the original
            if original and stat.S_ISLNK(original.st_mode):
                self._copy_link(source, target)
            elif original and stat.S_ISREG(original.st_mode) and os.access(source, os.R_OK):
                self._copy_file(source, target, original)
        return []

    def _copy_folder(self, source: str, target: str, present: os.stat_result | None) -> list[tuple[str, str]]:
        try:
            names = {name for name in os.listdir(source) if self._is_wanted(source, name)}
        except (FileNotFoundError, PermissionError):
            names = set()
        if present and stat.S_ISDIR(present.st_mode):
            for name in set(os.listdir(target)) - names:
                delete(Path(target, name))
        else:
            Path(target).unlink(missing_ok=True)
            os.mkdir(target)
        return [(f"{source}/{name}", f"{target}/{name}") for name in names]

    def _is_wanted(self, folder: str, name: str) -> bool:
        path = f"{folder}/{name}"
        if name == ".git" and not os.path.isdir(path):
            return False  # it points at the original's repository
        if name == "__pycache__":
            return self._can_clone or not self._saves_space
        if folder.endswith("/__pycache__") and "editable" in name:
            return False  # the bytecode of a file that is rewritten
        return not (is_cache_of_packages(path) or self._leaves_out(path))

    def _copy_link(self, source: str, target: str) -> None:
        text = os.readlink(source)
        if self._relocation:
            text = self._relocation.link(text, Path(source), Path(target))
        os.symlink(text, target)

    def _copy_file(self, source: str, target: str, original: os.stat_result) -> None:
        if (text := self._rewritten(source, original)) is not None:
            Path(target).write_bytes(text)
        elif not (self._can_clone and _clone(source, target)):
            self._can_clone = False
            shutil.copyfile(source, target)
        os.chmod(target, stat.S_IMODE(original.st_mode))
        # Builds and bytecode go by the time, and so does the next copy.
        os.utime(target, ns=(original.st_atime_ns, original.st_mtime_ns))

    def _rewritten(self, source: str, original: os.stat_result) -> bytes | None:
        """Return a file's text for the copy, or None if it is to be copied as it is."""
        if not self._relocation or original.st_size > _LARGEST_REWRITTEN or not self._rewrites(source):
            return None
        content = Path(source).read_bytes()
        return None if b"\0" in content else self._relocation.text(content)


def delete(path: Path) -> None:
    """Delete a file, a link or a folder, as far as it can be. No link is followed."""
    if path.is_symlink() or not path.is_dir():
        with suppress(FileNotFoundError, NotADirectoryError):
            path.unlink()
        return
    for _ in range(_DELETE_TRIES):  # a program that outlived a kill may still be writing there
        shutil.rmtree(path, ignore_errors=True)
        if not path.exists():
            return
        _make_writable(path)


def _make_writable(top: Path) -> None:
    """Some tools, such as Go, take the right to write away from their folders."""
    with suppress(OSError):
        top.chmod(0o700)
    for parent, folders, _ in os.walk(top):
        for folder in (Path(parent, name) for name in folders):
            with suppress(OSError):
                if not folder.is_symlink():
                    folder.chmod(0o700)


def _status(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except (FileNotFoundError, PermissionError):
        return None


def _is_current(original: os.stat_result, copy: os.stat_result) -> bool:
    if not stat.S_ISREG(original.st_mode):
        return False
    return (original.st_mode, original.st_size, original.st_mtime_ns) == (copy.st_mode, copy.st_size, copy.st_mtime_ns)


def _clone(source: str, target: str) -> bool:
    """Make a reflink: a file of its own that shares blocks until one is written. Say whether the disk could."""
    if sys.platform == "darwin":
        import ctypes

        return bool(ctypes.CDLL(None).clonefile(os.fsencode(source), os.fsencode(target), 0) == 0)
    with open(source, "rb", buffering=0) as original, open(target, "wb", buffering=0) as copy:
        try:
            fcntl.ioctl(copy, _FICLONE, original.fileno())
        except OSError:
            return False
    return True
