"""Finds the test files that reach changed files, the nearest first."""

import os
import re
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from sisyphus_agents.checks.imports import importers_by_file
from sisyphus_agents.project.files import files_under

_TEST_FILE = re.compile(
    r"(^|/)(test_[^/]*|tests?|[^/]*_test|tests?/test[^/]*|unittest_[^/]*)\.py$"
    r"|([._-](test|spec)|(^|/)(__tests__|test)/(?!(.*/)?fixtures?/).*)\.[cm]?[jt]sx?$"
    r"|_test\.go$|(^|/)tests/[^/]*\.rs$|(_spec|_test|(^|/)test_[^/]*)\.rb$"
    r"|Tests?\.(java|kt|cs|php)$|(_test|(^|/)test_[^/]*)\.(c|cc|cpp)$"
)
_TEST_AFFIX = re.compile(r"^(unit)?test_|[_-](test|spec)$|Tests?$")
_STANDS_FOR_ITS_FOLDER = ("__init__", "index", "mod", "tests", "test")


def related_tests(root: Path, changed: Sequence[str], folder: str = "") -> list[str]:
    """Return the test files under `folder` that reach the changed files, the nearest first. Paths are from the root.

    Changed tests lead, then those named after a changed file or importing it, then those that reach it through other
    files. In a large project that may be nearly all, so take as many as fit: see `durations.Estimate.fitting`.
    """
    files = list(files_under(root))
    distances = _distances(changed, importers_by_file(root, files, changed))
    subjects = set(map(_subject, changed))
    changed_folders = {above for path in changed for above in _folders_above(path)}

    ranks: dict[str, tuple[int, int, int]] = {}
    for test in _tests_among(files, folder):
        is_namesake = _subject(test) in subjects
        if test not in distances and not is_namesake:
            continue
        distance = distances.get(test, 2)
        if is_namesake:
            distance = min(distance, 1)
        shared_folders = len(changed_folders.intersection(_folders_above(test)))
        ranks[test] = (distance, -is_namesake, -shared_folders)
    return sorted(ranks, key=ranks.__getitem__)


def test_files(root: Path, folder: str = "") -> list[str]:
    """Return the files under `folder` that a runner would take for tests. Paths are from the root."""
    return _tests_among((os.path.join(folder, path) for path in files_under(root / folder)), folder)


def _tests_among(files: Iterable[str], folder: str) -> list[str]:
    prefix = os.path.join(folder, "")
    return [path for path in files if path.startswith(prefix) and _TEST_FILE.search(path)]


def _distances(changed: Sequence[str], importers: Mapping[str, set[str]]) -> dict[str, int]:
    """Return, for each file that reaches a changed one, how many imports lie between them."""
    distances = dict.fromkeys(changed, 0)
    waiting = deque(distances)
    while waiting:
        path = waiting.popleft()
        for importer in importers.get(path, ()):
            if importer not in distances:
                distances[importer] = distances[path] + 1
                waiting.append(importer)
    return distances


def _subject(path: str) -> str:
    """Return what a file is about by its name, which is the same for `fee.py` and `test_fee.py`."""
    folder, name = os.path.split(path)
    stem = name.partition(".")[0]
    if stem in _STANDS_FOR_ITS_FOLDER:
        stem = os.path.basename(folder)
    return _TEST_AFFIX.sub("", stem).strip("_").lower()


def _folders_above(path: str) -> list[str]:
    return [path[: slash.start()] for slash in re.finditer("/", path)]
