"""Remembers what pages showed, since starting an app and a browser takes seconds."""

import os
from collections.abc import Hashable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sisyphus_agents.changes.objects import Objects
from sisyphus_agents.project.files import is_documentation, is_test
from sisyphus_agents.project.generated import is_disposable
from sisyphus_agents.proof.trial import Tree, Trial
from sisyphus_agents.protocol.examples import Procedure
from sisyphus_agents.protocol.files import Version


class _Remembered(NamedTuple):
    tree: Tree
    ignored_files: Hashable
    trial: Trial


class PageMemory:
    def __init__(self, root: Path, objects: Objects) -> None:
        self._root = root
        self._objects = objects
        self._on_old_code: dict[Procedure, _Remembered] = {}
        self.last_passed: dict[Procedure, Trial] = {}

    def note_old(self, procedure: Procedure, tree: Tree, trial: Trial) -> None:
        """Blocks."""
        self._on_old_code[procedure] = _Remembered(tree, self._ignored_files(tree), trial)

    def recall_old(self, procedure: Procedure, tree: Tree) -> Trial | None:
        """Return a page's trial on this very code, if it has had one. Blocks."""
        known = self._on_old_code.get(procedure)
        if not known or known.ignored_files != self._ignored_files(tree):
            return None
        differing = [path for path in self._differences(known.tree, tree) if not is_documentation(path)]
        may_use_tests = "test" in procedure.serve
        return known.trial if all(is_test(path) and not may_use_tests for path in differing) else None

    def _ignored_files(self, tree: Tree) -> Hashable:
        """Return what changes when the app's local database, settings or packages do."""
        times = set()
        for path in tree.snapshot.skipped:
            if not is_disposable(path):
                with suppress(OSError):
                    times.add((path, os.lstat(self._root / path).st_mtime_ns))
        return frozenset(times)

    def _differences(self, first: Tree, second: Tree) -> list[str]:
        pairs = self._objects.differences(first.snapshot.tree, second.snapshot.tree)

        def content(tree: Tree, path: str, version: Version | None) -> bytes | None:
            if path in tree.overlay:
                return tree.overlay[path]
            return self._objects.get(version.blob) if version else None

        def differs(path: str) -> bool:
            if path in pairs:
                return content(first, path, pairs[path][0]) != content(second, path, pairs[path][1])
            return first.overlay.get(path, "as it stands") != second.overlay.get(path, "as it stands")

        return list(filter(differs, {*pairs, *first.overlay, *second.overlay}))
