"""A copy of the project to run checks in. It is laid with one tree after another, and only what differs is written."""

import os
import re
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from sisyphus_agents.git.checkout import ignored, repositories
from sisyphus_agents.git.checkout.copying import Copier, delete, names_its_place
from sisyphus_agents.git.checkout.ignored import Kind
from sisyphus_agents.git.checkout.location import plain_name
from sisyphus_agents.git.checkout.neighbours import link_neighbours
from sisyphus_agents.git.checkout.relocation import Relocation
from sisyphus_agents.git.checkout.tool_caches import ToolCaches
from sisyphus_agents.git.run import git, names
from sisyphus_agents.project.generated import is_cache_of_packages

_MOST_SHARED = 500  # each mount makes the next one slower


@dataclass(eq=False)
class Mounts:
    """The paths of the original that a laid copy uses in place, since it has no copy of them."""

    shared: list[Path] = field(default_factory=list)  # to be shown read-only
    layered: list[Path] = field(default_factory=list)  # those of them that are shown under a layer which takes writes
    writable: list[Path] = field(default_factory=list)  # caches inside them, which are the copy's own
    left_out: list[str] = field(default_factory=list)  # from the root; too large to copy, where nothing can be mounted


class TrialCheckout:
    """Copies in different folders share nothing, so several can be laid and used at once."""

    def __init__(
        self,
        origin: Path,
        store: repositories.Store,
        holder: Path,
        state: Path,
        *,
        is_mounted: bool,
        is_secret: Callable[[Path], bool] = lambda path: False,
        can_layer: Callable[[Path], bool] = lambda folder: False,
    ) -> None:
        """The copy lies in `holder`, and its index in `state`, which must be out of any check's reach.

        One that `is_mounted` will be shown at the original's path, with the environments mounted in it. Any other
        runs where it lies, with environments and a git folder of its own.
        """
        self.origin = origin.resolve()
        self.root = holder.resolve() / plain_name(origin.name)
        self.files: list[str] = []  # those of the tree that is laid
        self._store = store
        self._state = state
        self._is_mounted = is_mounted
        self._is_secret = is_secret
        self._can_layer = can_layer
        self._relocation = Relocation({self.origin: self.root})
        self._ever_replaced: set[str] = set()

    def lay(self, tree: str, ignored_paths: Iterable[str], taken: int, replaced: Collection[str] = ()) -> Mounts:
        """Make it a tree of the store, with these ignored paths of the original. What a run left goes.

        The tree was `taken` from the original at that time, in nanoseconds. The caller will write the `replaced` files.
        A copy that is not mounted shares nothing but secrets, and lacks what is too large to copy. Raises OSError.
        """
        kinds = ignored.classify(self.origin, ignored_paths)
        caches = ToolCaches(self.origin, kinds, is_mounted=self._is_mounted)
        kinds = {path: kind for path, kind in kinds.items() if self._is_needed(path, kind)}
        adopted = {} if self._is_mounted else ignored.outside_environments(self.origin, kinds)
        copied = {path for path, kind in kinds.items() if path not in adopted and self._is_copied(path, kind)}
        self._check_out(tree, keep=[*adopted, *copied, *caches.paths])
        for path, outside in adopted.items():
            ignored.adopt_environment(outside, self._target(path), self._relocation, saves_space=False)
        secrets = self._remove_secrets()
        for path in sorted(copied):
            secrets += self._copy(path, kinds[path])
        not_copied = [path for path in kinds if path not in copied and path not in adopted]
        mounts = self._mount([*secrets, *not_copied]) if self._is_mounted else self._stand_alone(secrets, not_copied)
        caches.copy_to(self.root, replaced, taken, self._is_secret)
        self._copy_times(self._needing_their_times(kinds, caches), taken)
        self._ever_replaced.update(replaced)
        return mounts

    def modified_files(self) -> list[str]:
        """Return the files of the laid tree that have since been changed or removed."""
        return names(self._git("ls-files", "--modified", "-z"))

    def _is_needed(self, path: str, kind: Kind) -> bool:
        return kind is not Kind.CACHE and not self.root.is_relative_to(self.origin / path)

    def _is_copied(self, path: str, kind: Kind) -> bool:
        source = self.origin / path
        if source.is_symlink():
            return True
        if kind is Kind.ENVIRONMENT:
            return not self._is_mounted
        if not self._is_mounted:
            return self._is_secret(source) or ignored.fits(source, ignored.LARGE)
        # An app cannot run on a database that it may only read.
        may_be_large = kind is not Kind.LOCAL or ignored.is_database(source)
        return ignored.can_be_copied(source, ignored.LARGE if may_be_large else ignored.SMALL, self._is_secret)

    def _copy(self, path: str, kind: Kind) -> list[str]:
        """Copy an ignored file or folder, and return the secrets that were kept out of the copy."""
        source = self.origin / path
        if self._is_mounted:  # one that holds a secret is mounted instead
            Copier(None).copy(source, self._target(path))
            return []
        secrets: list[str] = []

        def keeps_out(entry: str) -> bool:
            is_secret = kind is not Kind.ENVIRONMENT and not os.path.islink(entry) and self._is_secret(Path(entry))
            if is_secret:
                secrets.append(os.path.relpath(entry, self.origin))
            return is_secret

        # A build folder that was not rewritten would build the original's sources, in the original's folder.
        rewrites = (lambda entry: True) if kind is Kind.BUILD else names_its_place
        if not keeps_out(str(source)):
            Copier(self._relocation, rewrites=rewrites, leaves_out=keeps_out).copy(source, self._target(path))
        return secrets

    def _needing_their_times(self, kinds: dict[str, Kind], caches: ToolCaches) -> list[str]:
        if Kind.BUILD in kinds.values():
            # A copied build folder is then as fresh as the real one. Cargo's is not copied, and outlasts a tree.
            return [path for path in self.files if not path.endswith(".rs")]
        # What an earlier tree built outside the copy must not look newer than a file that is put back.
        return [path for path in caches.needing_their_times(self.files) if path not in self._ever_replaced]

    def _copy_times(self, paths: Iterable[str], taken: int) -> None:
        """Give files the times of their originals, unless those have changed since the tree was taken."""
        has_changed_any = False
        for path in paths:
            with suppress(FileNotFoundError, NotADirectoryError):
                original = os.lstat(f"{self.origin}/{path}")
                copy = f"{self.root}/{path}"
                if original.st_ctime_ns <= taken and original.st_mtime_ns != os.lstat(copy).st_mtime_ns:
                    os.utime(copy, ns=(original.st_atime_ns, original.st_mtime_ns), follow_symlinks=False)
                    has_changed_any = True
        if has_changed_any:  # or git would write them all again for the next tree
            self._git("update-index", "-q", "--ignore-missing", "--refresh")

    def _check_out(self, tree: str, keep: list[str]) -> None:
        if self.root.resolve() != self.root:
            raise OSError("a link has taken the place of the copy")
        self.root.mkdir(parents=True, exist_ok=True)
        (self._state / "refs").mkdir(parents=True, exist_ok=True)
        (self._state / "info").mkdir(exist_ok=True)
        (self._state / "info/attributes").write_text(repositories.BYTE_FOR_BYTE)
        (self._state / "HEAD").write_text("ref: refs/heads/none\n")
        patterns = ("/" + re.sub(r"([\\*?\[ ])", r"\\\1", path) for path in keep if "\n" not in path)
        folders = [f"--exclude={pattern}/" for pattern in patterns if (self.root / pattern[1:]).is_dir()]
        self._git("-c", "core.protectNTFS=false", "read-tree", "--reset", "-u", tree)
        self._git("clean", "-ffdxq", *folders[:_MOST_SHARED])
        self.files = names(self._git("ls-files", "-z"))

    def _git(self, *args: str) -> bytes:
        env = {**self._store, "GIT_DIR": str(self._state), "GIT_WORK_TREE": str(self.root)}
        return git(self.root, *args, env=env)

    def _target(self, path: str) -> Path:
        target = self.root / path
        if target.parent.resolve() != target.parent:
            raise OSError(f"{path} lies behind a link in this tree")
        target.parent.mkdir(parents=True, exist_ok=True)
        return target

    def _remove_secrets(self) -> list[str]:
        """A sandbox hides a secret by its path, so the copy must use the original."""
        candidates = (path for path in self.files if ".env" in os.path.basename(path))
        secrets = [path for path in candidates if self._is_secret(self.origin / path)]
        for path in secrets:
            (self.root / path).unlink()
        return secrets

    def _stand_alone(self, secrets: list[str], left_out: list[str]) -> Mounts:
        """A check could write through a link, so only the secrets get one. A sandbox guards those by their paths."""
        for path in secrets:
            delete(target := self._target(path))
            target.symlink_to(self.origin / path)
        link_neighbours(self.origin, self.root, self.files)
        self._redirect_links(set(self.files) - set(secrets))
        repositories.borrow_repository(self.origin, self.root)
        return Mounts([self.origin / path for path in secrets], left_out=left_out)

    def _redirect_links(self, paths: Iterable[str]) -> None:
        """Mend the tree's own links that lead astray from here, such as one that names the original."""
        for path in (path for path in paths if os.path.islink(f"{self.root}/{path}")):
            link = self.root / path
            text = self._relocation.link(os.readlink(link), self.origin / path, link)
            if os.path.realpath(link.parent / text) != os.path.realpath(link):
                link.unlink()
                link.symlink_to(text)

    def _mount(self, shared: list[str]) -> Mounts:
        mounts = Mounts([self.origin / ".git", *(self.origin / path for path in shared)][:_MOST_SHARED])
        for packages in [path for path in mounts.shared if path.name == "node_modules"]:
            self._open_for_caches(packages, mounts)
        return mounts

    def _open_for_caches(self, packages: Path, mounts: Mounts) -> None:
        """Node's tools make folders of their own in node_modules, and fail if they cannot."""
        copy = self._target(str(packages.relative_to(self.origin)))
        entries = sorted(packages.iterdir())
        caches = [entry for entry in entries if is_cache_of_packages(str(entry))]
        if self._can_layer(packages):
            mounts.layered.append(packages)
        elif len(mounts.shared) + len(entries) <= _MOST_SHARED:
            mounts.shared.remove(packages)
            for entry in entries:
                if entry.is_symlink() or not entry.is_dir():
                    Copier(None).copy(entry, copy / entry.name)
                elif entry in caches:
                    (copy / entry.name).mkdir(parents=True, exist_ok=True)
                else:
                    mounts.shared.append(entry)
            return
        for cache in filter(Path.is_dir, caches):
            (copy / cache.name).mkdir(parents=True, exist_ok=True)
            mounts.writable.append(cache)
