"""Remembers for a while how checks ended on each tree, since one proof's new code is often the next one's old code."""

import hashlib
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import msgspec

from sisyphus_agents.changes.snapshots import Snapshot
from sisyphus_agents.checks.report import TestResult
from sisyphus_agents.checks.spec import CheckSpec
from sisyphus_agents.config.files import write_atomically
from sisyphus_agents.git.checkout import ignored
from sisyphus_agents.git.entries import tree_entries
from sisyphus_agents.project.generated import Generated, kind_of_name
from sisyphus_agents.project.python_environments import find_environment
from sisyphus_agents.proof.run import Run
from sisyphus_agents.proof.scenario import Overlay
from sisyphus_agents.proof.site import Site
from sisyphus_agents.protocol.data import Data

# A result may also hang on the date, a database or the network, of which no file tells.
KEPT_SECONDS = 3600
_BY_PRODUCTS = (Generated.CACHE, Generated.BUILD, Generated.LOG)


class Outcome(Data, frozen=True):
    """What is known of a check on one tree. It holds no name or output, which could hold a secret."""

    passed: bool = False  # when all of it was run
    signature: str = ""  # of its failure, when all of it was run
    passing_tests: frozenset[str] = frozenset()

    def has_passed(self, test: TestResult) -> bool:
        return _digest(test.name) in self.passing_tests

    def updated_by(self, run: Run) -> "Outcome":
        passing = {_digest(test.name) for test in run.report.of("passed")}
        if run.selection is None:
            return Outcome(run.passed, run.check.signature if run.failed else "", frozenset(passing))
        return Outcome(passing_tests=frozenset(passing) if run.failed else self.passing_tests | passing)


class Memory:
    """The outcomes on the trees that can be made from one snapshot. Everything here blocks, and nothing raises."""

    def __init__(self, site: Site, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._site = site
        self._folder = site.data / "outcomes"

    def recall(self, check: CheckSpec, overlay: Overlay) -> Outcome:
        with suppress(OSError, msgspec.MsgspecError):
            file = self._file(check, overlay)
            if _is_recent(file):
                return msgspec.json.decode(file.read_bytes(), type=Outcome)
        return Outcome()

    def note(self, check: CheckSpec, overlay: Overlay, run: Run) -> None:
        outcome = self.recall(check, overlay).updated_by(run)
        with suppress(OSError):  # the check is then run again
            write_atomically(self._file(check, overlay), msgspec.json.encode(outcome), durable=False)

    def forget_old(self) -> None:
        with suppress(OSError):
            for file in self._folder.iterdir():
                if not _is_recent(file):
                    file.unlink()

    def _file(self, check: CheckSpec, overlay: Overlay) -> Path:
        blobs = {**self._blobs, **{path: _blob_of(content) for path, content in overlay.items()}}
        tree = sorted((path, blob) for path, blob in blobs.items() if blob)
        folder = os.path.relpath(check.cwd, self._site.root)
        return self._folder / _digest(ascii((folder, check.command, tree, self._surroundings)))

    @cached_property
    def _blobs(self) -> Mapping[str, str]:
        entries = tree_entries(self._site.objects.git("ls-tree", "-r", "-z", self.snapshot.tree))
        return {path: entry.blob for path, entry in entries.items()}

    @cached_property
    def _surroundings(self) -> list[tuple[str, int]]:
        """When each installed package and each ignored file was changed."""
        root = self._site.root
        paths: set[Path] = set()
        for path, kind in ignored.classify(root, self.snapshot.skipped).items():
            if kind is ignored.Kind.ENVIRONMENT:
                paths.update(_packages_in(root / path))
            elif kind is ignored.Kind.LOCAL and kind_of_name(os.path.basename(path)) not in _BY_PRODUCTS:
                paths.add(root / path)
        if environment := find_environment(root, root):
            paths.update(_packages_in(environment))
        return sorted((str(path), path.lstat().st_mtime_ns) for path in paths)


def _packages_in(environment: Path) -> Iterator[Path]:
    for folder in list(environment.glob("lib/*/site-packages")) or [environment]:
        yield from (entry for entry in folder.iterdir() if kind_of_name(entry.name) is not Generated.CACHE)


def _is_recent(file: Path) -> bool:
    return 0 <= time.time() - file.stat().st_mtime < KEPT_SECONDS


def _blob_of(content: bytes | None) -> str:
    if content is None:
        return ""
    return hashlib.sha1(b"blob %d\0" % len(content) + content, usedforsecurity=False).hexdigest()


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="backslashreplace"), digest_size=12).hexdigest()
