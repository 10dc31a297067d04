"""A copy of the project to work in. It stands alone, so the user's shell and editor can enter it."""

import os
from collections.abc import Iterable
from pathlib import Path

from sisyphus_agents.git.checkout import ignored, repositories
from sisyphus_agents.git.checkout.copying import Copier
from sisyphus_agents.git.checkout.ignored import Kind
from sisyphus_agents.git.checkout.neighbours import link_neighbours
from sisyphus_agents.git.checkout.relocation import Relocation
from sisyphus_agents.git.repository import Repository
from sisyphus_agents.project.generated import is_disposable


class Checkout:
    """Its methods raise OSError, and leave it to the caller to delete what they had made."""

    def __init__(self, origin: Path, root: Path) -> None:
        """The folder above `root` must be this copy's alone."""
        self.origin = origin.resolve()
        self.root = root
        self._relocation = Relocation({self.origin: root})

    def make_worktree(self, branch: str, commit: str, ignored_paths: Iterable[str]) -> None:
        """Make it a linked worktree of the user's repository, on a new branch."""
        repositories.add_worktree(self.origin, self.root, branch, commit)
        self._copy_submodules()
        self._make_runnable(ignored_paths)

    def make_from_tree(
        self, store: repositories.Store, tree: str, ignore_rules: bytes, ignored_paths: Iterable[str]
    ) -> None:
        """Make it a repository of its own, which starts from a tree of the store."""
        repositories.start_repository(self.root, store, tree, ignore_rules)
        self._make_runnable(ignored_paths)

    def _copy_submodules(self) -> None:
        """Git leaves a submodule's folder empty, and would need the network to fill it."""
        copier = Copier(self._relocation, leaves_out=lambda path: is_disposable(path) or path.endswith("/.git"))
        for path, entry in Repository(self.root).index().entries.items():
            if entry.is_submodule and (self.origin / path).is_dir():
                copier.copy(self.origin / path, self.root / path)

    def _make_runnable(self, ignored_paths: Iterable[str]) -> None:
        """Copy the project's environments and its small ignored files, so that nothing needs to be installed."""
        link_neighbours(self.origin, self.root, Repository(self.root).tracked())
        kinds = ignored.classify(self.origin, ignored_paths)
        for path, outside in ignored.outside_environments(self.origin, kinds).items():
            if self._is_free(path):
                ignored.adopt_environment(outside, self.root / path, self._relocation, saves_space=True)
        copier = Copier(self._relocation, saves_space=True)
        for path, kind in kinds.items():
            if self._is_free(path) and self._is_needed(self.origin / path, kind):
                copier.copy(self.origin / path, self.root / path)

    def _is_needed(self, source: Path, kind: Kind) -> bool:
        if kind is Kind.ENVIRONMENT:
            return True
        return kind is Kind.LOCAL and ignored.can_be_copied(source, ignored.SMALL)

    def _is_free(self, path: str) -> bool:
        """Say whether the commit has nothing at a path, and no link on the way there."""
        target = self.root / path
        return not os.path.lexists(target) and target.parent.resolve() == target.parent
