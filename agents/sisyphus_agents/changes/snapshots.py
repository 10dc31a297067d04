"""Takes snapshots of a folder, as git trees in the private store. Everything here blocks."""

import fcntl
import hashlib
import json
import os
import shutil
import stat
import subprocess
import tempfile
import time
import weakref
from collections.abc import Callable, Collection
from contextlib import suppress
from enum import IntEnum
from functools import cache, cached_property, partial
from itertools import islice
from pathlib import Path

import msgspec

from sisyphus_agents.changes.databases import Databases
from sisyphus_agents.changes.head_moves import HeadMoves
from sisyphus_agents.changes.ignored import IgnoredFiles, IgnoredStore, treatment_of
from sisyphus_agents.changes.objects import FILE, LINK, PROGRAM, Objects, mode_of
from sisyphus_agents.changes.spelling import Spelling, folded
from sisyphus_agents.config.paths import folders_of
from sisyphus_agents.config.places import Places
from sisyphus_agents.git.run import git, listed, names
from sisyphus_agents.git.tracking import Tracking
from sisyphus_agents.project.generated import DISPOSABLE
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.files import Pair, Version

HUGE_BYTES = 10_000_000
TREE_BYTES = 2_000_000_000
TREE_FILES = 200_000
SCAN_SECONDS = 20
BATCH_FILES = 2_500
_SHARED_OUT_FILES = 500
_CORES = min(os.cpu_count() or 1, 4)
_ADD = ("update-index", "-z", "--add", "--remove", "--replace", "--stdin")
_CONFIG = f"[core]\nprotectNTFS = false\nlooseCompression = 1\nexcludesFile = {os.devnull}\n"


class NoSnapshot(Exception):
    """The message says why, in words for the user."""


class Care(IntEnum):
    """How much a snapshot holds besides the tree."""

    TREE_ONLY = 0
    THOROUGH = 1  # also small ignored files, and the modes that git overlooks
    UNSEEN_WRITES = 2  # also large ignored folders, since nothing else will see what a command does there


class Snapshot(Data, frozen=True):
    tree: str
    skipped: frozenset[str]  # files and folders that exist, but that the tree does not hold
    huge: dict[str, int]  # those of them that are not ignored, but huge or unreadable, and when they were changed
    modes: dict[str, int]  # the modes that git cannot express
    time: int  # when it was begun, in nanoseconds
    ignored: IgnoredFiles = IgnoredFiles({})  # this and the next only around a command or a check
    repositories: tuple[str, ...] = ()  # nested ones

    def encode(self) -> bytes:
        """By the standard encoder, which escapes file names that are not UTF-8."""
        return json.dumps(msgspec.to_builtins(self, order="deterministic")).encode()

    @staticmethod
    def decode(data: bytes) -> "Snapshot":
        return msgspec.convert(json.loads(data), Snapshot)

    def skips(self, path: str) -> bool:
        return path in self.skipped or any(folder in self.skipped for folder in folders_of(path))

    def skipped_top(self, path: str) -> str:
        """Return the skipped folder that has this path in it, or else the path itself."""
        return next((folder for folder in folders_of(path) if folder in self.skipped), path)

    def exact(self, path: str, version: Version | None) -> Version | None:
        return Version(version.blob, self.modes[path]) if version and path in self.modes else version


def state_folder(places: Places, root: Path) -> Path:
    """The index and the list of logs of the workspace, or of one of its worktrees."""
    name = "workspace" if root == places.project else hashlib.sha256(os.fsencode(root)).hexdigest()[:12]
    return Objects(places).home / "roots" / name


def _refuse_too_many(paths: Collection[str]) -> None:
    if len(paths) > TREE_FILES:
        raise NoSnapshot(f"this folder has more than {TREE_FILES:,} files that are not ignored")


class Snapshots:
    """Each instance has an index of its own, so sessions share no lock and a kill leaves none behind."""

    def __init__(self, places: Places, root: Path) -> None:
        self.places = places
        self.root = root
        self.objects = Objects(places)
        self.tracking = Tracking(root)
        self.head_moves = HeadMoves(root)
        self.state = state_folder(places, root)
        self.last: Snapshot | None = None
        self.quitting: Callable[[], bool] = lambda: False  # a long snapshot must not hold up the exit
        self._ours = [str(own.relative_to(root)) for own in (places.data, places.key_file) if own.is_relative_to(root)]
        self._treatment_of = cache(partial(treatment_of, root))  # asked once for each path of each snapshot
        self._ignored = IgnoredStore(self.objects, root, self._ours, self._treatment_of)
        self._rules: tuple[bytes, tuple[int, ...]] | None = None
        self._tracked: set[str] = set()  # by the user's git, though they match an ignore rule
        self._sizes: dict[str, int] = {}
        self._modes: dict[str, int] = {}
        self._tree = ""
        self._dirty = False
        self._too_slow = False

    def take(self, care: Care = Care.TREE_ONLY) -> Snapshot:
        if Path.home().resolve().is_relative_to(self.root):
            raise NoSnapshot("this is your home folder, or a folder above it")
        if not shutil.which("git"):
            raise NoSnapshot("git is not installed")
        reason = "this folder takes too long to scan"
        for _ in range(0 if self._too_slow else 3):  # a file can vanish while git reads it
            try:
                self.last = self._take(care)
                return self.last
            except subprocess.TimeoutExpired:
                self._too_slow = True
                break
            except OSError as error:
                reason = f"it could not be stored ({error.strerror or error})"
        raise NoSnapshot(reason)

    def differences(self, old: Snapshot, new: Snapshot) -> dict[str, Pair]:
        if old.tree == new.tree:
            return {}
        pairs = self.objects.differences(old.tree, new.tree)
        return {path: (old.exact(path, before), new.exact(path, after)) for path, (before, after) in pairs.items()}

    def between(self, old: Snapshot, new: Snapshot) -> dict[str, Pair]:
        """The files that changed. One that only came into view, or went out of it, has not."""
        pairs, differences = {}, self.differences(old, new)
        for path, (before, after) in differences.items():
            if not before and old.skips(path):
                continue
            with suppress(OSError):  # it has grown past all bounds, or cannot be read
                now = self.objects.capture(self.root / path) if not after and new.skips(path) else after
                if now != before:
                    pairs[path] = before, now
        for path in {path for path, _ in old.modes.items() ^ new.modes.items()} - differences.keys():
            with suppress(OSError):  # it cannot be read any more
                if now := self.objects.capture(self.root / path):
                    plain = Version(now.blob, PROGRAM if now.mode & 0o100 else FILE)
                    pairs[path] = old.exact(path, plain), new.exact(path, plain)
        return pairs

    def ignored_between(self, old: Snapshot, new: Snapshot) -> dict[str, Pair]:
        """Return the ignored files that were changed or removed, and the new parts of a database that was there."""
        pairs: dict[str, Pair] = {}
        if made := new.ignored.files.keys() - old.ignored.files.keys() - old.ignored.unheld.keys() - old.skipped:
            databases = Databases(self.root)
            known = {databases.name_of(path) for path in (*old.ignored.files, *old.ignored.unheld)}
            for path in made:
                name = databases.name_of(path)
                if name in known or (name != path and name in self._sizes):
                    pairs[path] = None, new.ignored.files[path]
        for path, before in old.ignored.files.items():
            with suppress(OSError):  # it has grown past all bounds, or cannot be read
                if (now := new.ignored.files.get(path) or self.objects.capture(self.root / path)) != before:
                    pairs[path] = before, now
        return pairs

    def folders_in(self, tree: str) -> set[str]:
        return set(names(self._git("ls-tree", "-r", "-d", "-z", "--name-only", tree)))

    def folders(self) -> set[str]:
        """Every folder that is not ignored, empty ones too."""
        found = self.folders_in(self._tree)
        for path in names(self._git("ls-files", "-z", "--others", "--directory", "--exclude-standard")):
            if path.endswith("/"):
                found.update(os.path.relpath(row[0], self.root) for row in islice(os.walk(self.root / path), 200))
        return found

    def share_index(self) -> None:
        """The next session starts from this index, and so need not read every file again."""
        with suppress(FileNotFoundError):  # an empty folder has none
            shutil.copy2(self.folder / "index", self.folder / "copy")
            (self.folder / "copy").replace(self.state / "index")

    @cached_property
    def folder(self) -> Path:
        """The private folder of this instance, which goes when it does."""
        self.objects.prepare()
        (self.objects.home / "sessions").mkdir(exist_ok=True)
        self.state.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(dir=self.objects.home / "sessions"))
        alive = os.open(folder, os.O_RDONLY)
        fcntl.flock(alive, fcntl.LOCK_EX)
        weakref.finalize(self, os.close, alive)
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        self._make_repository(folder)
        return folder

    @staticmethod
    def _make_repository(folder: Path) -> None:
        from sisyphus_agents.git.checkout.repositories import BYTE_FOR_BYTE  # a hook's call has no time to load this

        (folder / "refs").mkdir()
        (folder / "info").mkdir()
        (folder / "info/attributes").write_text(BYTE_FOR_BYTE)
        (folder / "config").write_text(_CONFIG)
        (folder / "HEAD").write_text("ref: refs/heads/none\n")

    def _git(self, *args: str, feed: bytes = b"", timeout: float = 300, index: Path | None = None) -> bytes:
        env = self.objects.env | {"GIT_DIR": str(self.folder), "GIT_WORK_TREE": str(self.root)}
        env |= {"GIT_INDEX_FILE": str(index)} if index else {}
        return git(self.root, *args, feed=feed, env=env, timeout=timeout)

    def treatments_of_skipped(self, snapshot: Snapshot) -> dict[str, str]:
        """Return the treatment of each path that the latest snapshot does not hold, by its full path."""
        return {f"{self.root}/{path}": self._treatment_of(path) for path in snapshot.skipped}

    def _take(self, care: Care) -> Snapshot:
        """Bring the private index up to date with the folder, commit it, and note what it does not hold."""
        began = time.time_ns()
        self._treatment_of.cache_clear()
        stale = [] if self._tree else self._resume()
        changed, skipped = self._scan_by_current_rules()
        changed.update(stale, (path for path in self._tracked if path not in self._sizes))
        respelt = self._respelt(changed)
        held, gone, unheld = self._sort(changed - respelt)
        huge = {path: os.lstat(self.root / path).st_mtime_ns for path in unheld}
        self._update(held, [*gone, *respelt])
        if self._dirty:
            self._commit()
            if self.last is None:
                self.share_index()
        # A file that the user's git tracks is held even inside an ignored folder.
        skipped -= {*held, *(folder for path in self._tracked for folder in folders_of(path))}
        snapshot = Snapshot(self._tree, frozenset(skipped | unheld), huge, dict(self._modes), began)
        if care is Care.TREE_ONLY:
            return snapshot
        ignored = self._ignored.store(skipped, large_folders=care is Care.UNSEEN_WRITES)
        repositories = self._look_closer()  # which also notes modes
        return msgspec.structs.replace(snapshot, modes=dict(self._modes), ignored=ignored, repositories=repositories)

    def _scan_by_current_rules(self) -> tuple[set[str], set[str]]:
        """Scan the folder. If the ignore rules have changed, first drop from the index what they now ignore."""
        has_new_rules = self._read_rules()
        changed, skipped = self._scan()
        if has_new_rules or any(os.path.basename(path) == ".gitignore" for path in changed):
            self._tracked = self.tracking.tracked_but_ignored(self.folder / "info/exclude")
            ignored = set(names(self._git("ls-files", "-z", "--cached", "--ignored", "--exclude-standard")))
            if dropped := ignored - self._tracked:
                self._update([], dropped)
                return self._scan()
        return changed, skipped

    def _respelt(self, changed: set[str]) -> set[str]:
        """Return the held files that now go by another letter case. Git finds them under both names."""
        spelling, new = Spelling(self.root), changed - self._sizes.keys()
        if not (new and spelling.ignores_case):
            return set()
        twins = set(map(folded, new))
        return {path for path in self._sizes if folded(path) in twins and not spelling.is_exact(path)}

    def _look_closer(self) -> tuple[str, ...]:
        """Notes the changes of mode that git overlooks, and gives the nested repositories."""
        for path in self._sizes:
            with suppress(OSError):  # the next scan finds it gone
                if (mode := mode_of(os.lstat(f"{self.root}/{path}"))) in (FILE, PROGRAM, LINK):
                    self._modes.pop(path, None)
                else:
                    self._modes[path] = mode
        parents = {path.rpartition("/")[0] for path in self._sizes}
        folders = {folder for parent in parents for folder in folders_of(f"{parent}/")}
        return tuple(sorted(folder for folder in folders if os.path.lexists(f"{self.root}/{folder}/.git")))

    def _resume(self) -> list[str]:
        """Starts from the shared index. Returns its paths that can no longer be held."""
        index = self.folder / "index"
        try:
            shutil.copy2(self.state / "index", index)
            self._commit()
        except OSError:
            index.unlink(missing_ok=True)
            self._move_head(self.objects.put_flat_tree({}))
            return []
        return [path for path in names(self._git("ls-files", "-z")) if not self._measure(path)]

    def _read_rules(self) -> bool:
        """Whether the ignore rules outside the tree, or the user's index, changed."""
        rules = self.tracking.ignore_rules(), self.tracking.index_stamp()
        if rules == self._rules and self.last:
            return False
        ours = ("/" + "".join(c if c.isalnum() or c == "/" else "\\" + c for c in path) for path in self._ours)
        (self.folder / "info/exclude").write_bytes(b"\n".join([*map(os.fsencode, (*DISPOSABLE, *ours)), rules[0]]))
        self._rules = rules
        return True

    def _scan(self) -> tuple[set[str], set[str]]:
        """Return the paths that differ from the index, and the ignored ones."""
        options = ("--porcelain", "-z", "-uall", "--ignored=matching", "--no-renames", "--ignore-submodules")
        probed: set[str] = set()
        while True:
            # A row is "XY path". X and Y are "?" for untracked and "!" for ignored, and a folder ends in a slash.
            rows = names(self._git("status", *options, timeout=SCAN_SECONDS))
            nested_repositories = {row[3:] for row in rows if row[0] == "?" and row.endswith("/")}
            if nested_repositories <= probed:
                break
            # Git enters a nested repository only once the index has a path in it. This one is then found missing.
            probed |= nested_repositories
            probes = (f"100644 {self.objects.put(b'')}\t{folder}.sisyphus-probe" for folder in nested_repositories)
            self._git("update-index", "-z", "--replace", "--index-info", feed=listed(probes))
        changed = set()
        ignored = set()
        for row in rows:
            if row[0] == "!" or row.endswith("/"):
                ignored.add(row[3:].rstrip("/"))
            elif row[1] != " ":
                changed.add(row[3:])
        return changed, ignored

    def _measure(self, path: str) -> bool:
        """Notes a file's size and mode. False if it cannot be held."""
        self._sizes.pop(path, None)
        self._modes.pop(path, None)
        full = f"{self.root}/{path}"
        try:
            status = os.lstat(full)
        except OSError:
            return False
        mode = mode_of(status)
        readable = mode == LINK or (stat.S_ISREG(mode) and os.access(full, os.R_OK))
        if not readable or status.st_size > HUGE_BYTES:
            return False
        self._sizes[path] = status.st_size
        if mode not in (FILE, PROGRAM, LINK):
            self._modes[path] = mode
        return True

    def _sort(self, changed: set[str]) -> tuple[list[str], list[str], set[str]]:
        """Return the paths to store, those to drop from the index, and those that exist but cannot be held."""
        _refuse_too_many(changed)
        held = []
        gone = []
        unheld = set()
        behind_links = self._behind_links(changed)
        for path in changed:
            is_reachable = path not in behind_links
            was_held = path in self._sizes
            if is_reachable and self._measure(path):
                held.append(path)
                continue
            is_present = is_reachable and os.path.isfile(self.root / path)
            if is_present:
                unheld.add(path)
            if was_held or self._may_be_indexed(path, is_present):
                gone.append(path)
        _refuse_too_many(self._sizes)
        if held and sum(self._sizes.values()) > TREE_BYTES:
            raise NoSnapshot(f"this folder has more than {TREE_BYTES // 10**9} GB of files that are not ignored")
        return held, gone, unheld

    def _behind_links(self, paths: set[str]) -> set[str]:
        """Return the paths that lead through a folder which has become a symbolic link."""
        folders = {folder for path in paths for folder in folders_of(path)}
        links = {folder for folder in folders if os.path.islink(self.root / folder)}
        return {path for path in paths if not links.isdisjoint(folders_of(path))} if links else set()

    def _may_be_indexed(self, path: str, is_present: bool) -> bool:
        """Say whether the index could list a path that was not measured, as one from another session can."""
        return not self.last or not (is_present or path in self._tracked)

    def _update(self, held: Collection[str], gone: Collection[str]) -> None:
        self._dirty = self._dirty or bool(held or gone)
        if gone:
            self._git("update-index", "-z", "--force-remove", "--stdin", feed=listed(gone))
        for path in gone:
            self._sizes.pop(path, None)
        ordered = sorted(held)
        for start in range(0, len(ordered), BATCH_FILES):
            if start and self.quitting():
                self._commit()
                self.share_index()  # the next session goes on from here
                raise NoSnapshot("the program is quitting")
            batch = ordered[start : start + BATCH_FILES]
            if len(batch) >= _SHARED_OUT_FILES and _CORES > 1:
                self._store_on_all_cores(batch)
            self._git(*_ADD, feed=listed(batch))

    def _store_on_all_cores(self, paths: list[str]) -> None:
        """Most of git's time goes into making a file for each object, so several share that, on throwaway indexes."""
        from concurrent.futures import ThreadPoolExecutor

        def store(share: int) -> None:
            index = self.folder / f"index-{share}"
            try:
                self._git(*_ADD, feed=listed(paths[share::_CORES]), index=index)
            finally:
                index.unlink(missing_ok=True)

        with ThreadPoolExecutor(_CORES) as pool:
            list(pool.map(store, range(_CORES)))

    def _commit(self) -> None:
        """HEAD follows the index, so that `git status` lists only what changed since."""
        self._move_head(self._git("write-tree").decode().strip())

    def _move_head(self, tree: str) -> None:
        (self.folder / "draft").write_text(f"{self.objects.put_commit(tree)}\n")
        (self.folder / "draft").replace(self.folder / "HEAD")
        self._tree, self._dirty = tree, False
