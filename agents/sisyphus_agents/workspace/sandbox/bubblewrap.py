"""Turns a policy into bubblewrap's arguments."""

import functools
import os
import re
import shutil
import stat
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

from sisyphus_agents.config.paths import real_path
from sisyphus_agents.workspace.confinement import StandIn
from sisyphus_agents.workspace.sandbox.policy import Policy

_TMP, _RUN = Path("/tmp"), Path("/run")
# A device cannot be opened where it is bound. With /dev/null, a file's watchers would hear of every write to that.
_COVER = "/dev/full"
_ISOLATED = ("--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--cap-drop", "ALL")
_SEARCH_PATHS = ("PATH", "PYTHONPATH", "NODE_PATH", "LD_LIBRARY_PATH", "VIRTUAL_ENV", "HOME")
_NAMED_IN_TMP = re.compile(r"(?<![\w.}/-])/tmp/[\w.@+-]+")

Mount = Literal["write", "read", "hide", "empty", "private", "link"]
_MOST_IN_HOME = 1000  # entries, since each is a mount and bubblewrap takes only so many arguments


class Bubblewrap:
    def __init__(self, program: str) -> None:
        self._program = program
        self.own_proc = True  # a container that masks parts of /proc allows no new one
        self._shown: set[Path] = set()

    def wrap(
        self, argv: Sequence[str], policy: Policy, cwd: Path, own_network: bool, stand_in: StandIn | None = None
    ) -> list[str]:
        shown = self._show(argv, policy, cwd)
        mounts = _opened(policy, shown, stand_in)
        if policy.loose_home:
            _loosen_home(mounts, policy)
        _cover(mounts, policy, shown)
        words = [self._program, *_ISOLATED, *["--unshare-net", "--die-with-parent"] * own_network]
        words += ["--ro-bind", "/", "/", "--bind", str(policy.temp), "/tmp", "--dev", "/dev"]
        words += ["--proc", "/proc"] * self.own_proc
        for path, mount in sorted(mounts.items()):
            words += _mounting(path, mount, policy.root, stand_in)
        for path, substitute in policy.substitutes.items():
            words += ["--ro-bind-try", str(substitute), str(path)]
        for path in (path for path, mount in mounts.items() if mount == "empty"):
            words += ["--remount-ro", str(path)]
        return [*_with_copies(words, policy.copied), "--chdir", str(cwd), "--", *argv]

    def hiding_secrets(self, argv: Sequence[str], policy: Policy, cwd: Path) -> list[str]:
        """Return a command line that runs `argv` with the whole machine open to it, but for the secret files."""
        words = [self._program, "--unshare-user", "--cap-drop", "ALL", "--dev-bind", "/", "/"]
        hidden = dict.fromkeys(_coverable(path) for path in (*policy.hidden, *policy.env_files) if os.path.exists(path))

        def is_in_hidden_folder(path: Path) -> bool:
            return not hidden.keys().isdisjoint(path.parents)

        emptied_folders = []
        for path in hidden:
            if is_in_hidden_folder(path):
                continue
            if path.is_dir():
                words += ["--tmpfs", str(path)]
                emptied_folders.append(path)
            else:
                words += ["--ro-bind", _COVER, str(path)]
        for path in filter(is_in_hidden_folder, policy.read_only):  # what the user opened is put back
            words += ["--bind-try", str(path), str(path)]
        for folder in emptied_folders:
            words += ["--remount-ro", str(folder)]
        return [*words, "--chdir", str(cwd), "--", *argv]

    def substitute(self, argv: Sequence[str], root: Path, cwd: Path, stand_in: StandIn) -> list[str]:
        """No sandbox: only the workspace is replaced."""
        words = [self._program, "--unshare-user", "--dev-bind", "/", "/", "--bind", str(stand_in.folder), str(root)]
        words += [word for path in stand_in.mounts.shared for word in _in_view(path, stand_in)]
        for path in stand_in.mounts.writable:
            words += ["--bind", str(stand_in.folder / path.relative_to(root)), str(path)]
        return [*words, "--chdir", str(cwd), "--", *argv]

    def _show(self, argv: Sequence[str], policy: Policy, cwd: Path) -> list[Path]:
        """Return the parts of the real /tmp and /run that the work has needed so far. The sandbox has its own."""
        for path in _needed_paths(argv, policy, cwd):
            if _TMP in path.parents:
                top = _TMP / path.parts[2]
                is_sandboxes_own = os.path.lexists(policy.temp / top.name)  # a command made it under this name
                if (os.path.isdir(top) or os.path.isfile(top)) and not is_sandboxes_own:
                    self._shown.add(top)
            elif _RUN in path.parents and os.path.isdir(path):
                self._shown.add(path)
        # A link would be mounted as what it points to, which may be hidden.
        return [path for path in self._shown.copy() if _RUN in path.parents or not path.is_symlink()]


def _opened(policy: Policy, shown: list[Path], stand_in: StandIn | None) -> dict[Path, Mount]:
    """Return the mounts that a command can read or write."""
    mounts: dict[Path, Mount] = {_RUN: "empty"} if _RUN.is_dir() else {}
    mounts |= dict.fromkeys(shown, "read")
    layers: tuple[tuple[Iterable[Path], Mount], ...] = (
        (policy.writable, "write"),
        ((*policy.read_only, *policy.sockets), "read"),
        (policy.private, "private"),
    )
    for paths, mount in layers:
        mounts |= {path: mount for path in paths if os.path.exists(path)}
    mounts |= dict.fromkeys(stand_in.mounts.shared if stand_in else (), "read")
    mounts |= dict.fromkeys(stand_in.mounts.writable if stand_in else (), "write")
    return mounts


def _mounting(path: Path, mount: Mount, root: Path, stand_in: StandIn | None) -> list[str]:
    """Return the arguments for one mount."""
    match mount:
        case "write":
            source = path
            if stand_in and path.is_relative_to(root):
                source = stand_in.folder / path.relative_to(root)
            return ["--bind-try", str(source), str(path)]
        case "read":
            return _in_view(path, stand_in)
        case "hide":
            return ["--ro-bind", _COVER, str(path)]
        case "empty" | "private":
            return ["--tmpfs", str(path)]
        case "link":
            return ["--symlink", os.readlink(path), str(path)]


def _with_copies(words: list[str], files: Sequence[Path]) -> list[str]:
    """Have bubblewrap show a copy of each file. A shell opens them for it, so that we never hold what they say."""
    for descriptor, file in zip(range(3, 10), files, strict=False):
        opening = ["/bin/sh", "-c", f'exec "$@" {descriptor}<"$0"', str(file)]
        words = [*opening, *words, "--bind-data", str(descriptor), str(file)]
    return words


def _loosen_home(mounts: dict[Path, Mount], policy: Policy) -> None:
    """Rebuild the home folder in memory from its entries. Claude Code renews its sign-in only under a lock there."""
    home = real_path(Path.home())
    is_ours_to_replace = home not in policy.read_only and home not in (home.parent, _TMP)
    if not (is_ours_to_replace and os.path.isdir(home) and _around(home, mounts) == "read"):
        return
    entries = list(home.iterdir())
    if len(entries) > _MOST_IN_HOME:
        return
    mounts[home] = "private"
    for path in entries:
        if os.path.islink(path):  # mounted, it would show what it points to, which may be hidden
            mounts[path] = "link"
        elif os.path.isdir(path) or os.path.isfile(path):
            mounts.setdefault(path, "read")


def _needed_paths(argv: Sequence[str], policy: Policy, cwd: Path) -> list[Path]:
    """Return the project, its environments, the search paths, and what the command names in /tmp."""
    needed = [policy.root, cwd, *policy.read_only, Path(sys.prefix), Path("/run/current-system")]
    needed += [policy.root / name for name in (".venv", ".venv/bin/python", "venv", "node_modules")]
    needed += [Path(entry) for name in _SEARCH_PATHS for entry in os.environ.get(name, "").split(":") if entry]
    needed += [real_path(path) for path in needed if os.path.exists(path)]
    return [*needed, *map(Path, _NAMED_IN_TMP.findall(" ".join(argv)))]


def _cover(mounts: dict[Path, Mount], policy: Policy, shown: list[Path]) -> None:
    """Add the mounts that hide secrets and sockets."""
    sockets = [path for path in host_sockets(shown) if not any(map(path.is_relative_to, policy.sockets))]
    # A socket that goes before it is covered makes bubblewrap fail, so a folder of nothing else is covered whole.
    sockets = [path.parent if _is_for_sockets(path.parent, mounts) else path for path in sockets]
    for path in sorted(map(_coverable, (*policy.hidden, *policy.env_files, *sockets))):
        if os.path.exists(path) and _around(path, mounts) in ("read", "write"):
            mounts[path] = "empty" if path.is_dir() else "hide"
    _pin_folders(mounts, (*policy.hidden, *policy.read_only))


def _pin_folders(mounts: dict[Path, Mount], guarded: Sequence[Path]) -> None:
    """Mount the writable folders above guarded paths, so that no rename can move one to where nothing guards it."""
    for path in guarded:
        if path in mounts and path.name != ".git":
            mounts |= {folder: "write" for folder in path.parents if _around(folder, mounts) == "write"}


@functools.cache
def can_layer(folder: Path) -> bool:
    """Say whether a folder can be shown under a layer that takes the writes. That needs bubblewrap 0.11. Blocks."""
    argv = [shutil.which("bwrap") or "bwrap", "--unshare-user", "--dev-bind", "/", "/", *_layered(folder)]
    tried = subprocess.run([*argv, "/bin/sh", "-c", ":"], env={}, stdin=subprocess.DEVNULL, capture_output=True)
    return tried.returncode == 0


def _in_view(path: Path, stand_in: StandIn | None) -> list[str]:
    """Return the arguments that show a path and keep every write from it."""
    if stand_in and path in stand_in.mounts.layered:
        return _layered(path)
    return ["--ro-bind-try", str(path), str(path)]


def _layered(folder: Path) -> list[str]:
    return ["--overlay-src", str(folder), "--tmp-overlay", str(folder)]


def _around(path: Path, mounts: dict[Path, Mount]) -> Mount:
    """How the sandbox shows this path so far."""
    for folder in (path, *path.parents):
        if folder in mounts:
            return mounts[folder]
    return "empty" if _TMP in path.parents else "read"


def _is_for_sockets(folder: Path, mounts: dict[Path, Mount]) -> bool:
    try:
        with os.scandir(folder) as entries:
            has_more = any(entry.is_file() or entry.is_dir() for entry in entries)
    except OSError:
        return False
    return not has_more and _around(folder, mounts) == "read"


def _coverable(path: Path) -> Path:
    """In the sandbox root cannot enter other users' private folders, even to mount. So it covers the whole folder."""
    for folder in reversed(path.parents) if os.geteuid() == 0 else ():
        try:
            status = folder.stat()
        except OSError:
            break
        enters = stat.S_IXGRP if status.st_gid in (os.getegid(), *os.getgroups()) else stat.S_IXOTH
        if status.st_uid and not status.st_mode & enters:
            return folder
    return path


def host_sockets(folders: Iterable[Path] = ()) -> set[Path]:
    """A read-only mount does not stop a connection, so each socket has to be covered."""
    names = {os.environ.get(name, "").removeprefix("unix://") for name in ("SSH_AUTH_SOCK", "DOCKER_HOST")}
    names |= {row.split(None, 7)[-1] for row in kernel_table("unix")}
    for folder in folders:
        try:
            with os.scandir(folder) as entries:
                names |= {entry.path for entry in entries if not entry.is_dir() and not entry.is_file()}
        except OSError:
            continue
    return {Path(os.path.realpath(name)) for name in names if name.startswith("/") and _is_socket(name)}


def kernel_table(name: str) -> list[str]:
    try:
        return os.fsdecode(Path("/proc/net", name).read_bytes()).splitlines()[1:]
    except OSError:
        return []


def _is_socket(name: str) -> bool:
    try:
        return stat.S_ISSOCK(os.stat(name).st_mode)
    except OSError:
        return False
