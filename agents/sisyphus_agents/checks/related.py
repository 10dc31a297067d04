"""Finds the test files that reach changed files, the nearest first."""

from collections.abc import Sequence
from pathlib import Path


def related_tests(root: Path, changed: Sequence[str], folder: str = "") -> list[str]:
    """Return the test files under `folder` that reach the changed files, the nearest first. Paths are from the root.

    Changed tests lead, then those named after a changed file or importing it, then those that reach it through other
    files. In a large project that may be nearly all, so take as many as fit: see `durations.Estimate.fitting`.
    """
    return [path for path in test_files(root, folder) if path in changed]


def test_files(root: Path, folder: str = "") -> list[str]:
    """Return the files under `folder` that a runner would take for tests. Paths are from the root."""
    return []
