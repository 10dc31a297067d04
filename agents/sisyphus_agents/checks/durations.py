"""Estimates how long a suite takes: by its last run, or on a first run by its size."""

import contextlib
import hashlib
import os
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import msgspec

from sisyphus_agents.checks.related import test_files
from sisyphus_agents.checks.report import Report
from sisyphus_agents.checks.spec import CheckSpec
from sisyphus_agents.protocol.data import Data

# A rough middle of real suites. It only has to tell a suite of seconds from one of an hour.
_BYTES_PER_SECOND = 5_000


class Estimate(Data, frozen=True):
    seconds: float  # of the whole suite
    is_measured: bool  # by a run; else it is a guess from the size of the test files
    by_file: dict[str, float]  # from the root

    def fitting(self, files: Sequence[str], seconds: float) -> list[str]:
        """Return as many of these test files as run within the time, in their order. The first is always taken."""
        taken: list[str] = []
        for file in files:
            cost = self.by_file.get(file, 0.0)
            if cost <= seconds or not taken:
                taken.append(file)
                seconds -= cost
        return taken


class _Timing(Data, frozen=True):
    whole: float | None  # of the last run that took in every test
    by_file: dict[str, float]


class Durations:
    """What the project remembers of how long its checks took, in a folder of its data."""

    def __init__(self, project_data: Path, root: Path) -> None:
        self._folder = project_data / "durations"
        self._root = root

    def estimate(self, check: CheckSpec) -> Estimate:
        """Return how long the check would take. This walks the project, so call it in a thread."""
        timing = self._read(check)
        folder = self._folder_of(check)
        files = _named_by(check.command, folder, test_files(self._root, folder))
        by_file = {file: _guess(self._root / file) for file in files} | timing.by_file
        if timing.whole is None:
            return Estimate(sum(by_file.values()), False, by_file)
        return Estimate(timing.whole, True, by_file)

    def note(self, check: CheckSpec, report: Report, seconds: float, *, is_whole: bool) -> None:
        """Remember a run. A run of the whole suite that timed out counts as whole, since it takes at least that."""
        earlier = self._read(check)
        by_file: defaultdict[str, float] = defaultdict(float)
        for test in report.tests.values():
            if test.file:
                by_file[test.file] += test.seconds
        timing = _Timing(seconds if is_whole else earlier.whole, earlier.by_file | by_file)
        with contextlib.suppress(OSError):  # the next estimate is then a guess
            self._folder.mkdir(parents=True, exist_ok=True)
            self._file(check).write_bytes(msgspec.json.encode(timing))

    def _read(self, check: CheckSpec) -> _Timing:
        try:
            return msgspec.json.decode(self._file(check).read_bytes(), type=_Timing)
        except (OSError, msgspec.MsgspecError):
            return _Timing(None, {})

    def _file(self, check: CheckSpec) -> Path:
        """All worktrees of a project share it."""
        key = os.fsencode(f"{self._folder_of(check)}\0{check.command}")
        return self._folder / f"{hashlib.sha256(key).hexdigest()[:16]}.json"

    def _folder_of(self, check: CheckSpec) -> str:
        folder = os.path.relpath(check.cwd, self._root)
        return "" if folder == "." else folder


def _named_by(command: str, folder: str, files: list[str]) -> list[str]:
    """Return the test files that a command names, or all of them if it names none. An option's value does not count."""
    words = (word for before, word in pairwise(command.split()) if "=" in before or not before.startswith("--"))
    named = tuple(os.path.normpath(os.path.join(folder, word.strip("'\"").partition("::")[0])) + "/" for word in words)
    return [file for file in files if f"{file}/".startswith(named)] or files


def _guess(test_file: Path) -> float:
    try:
        return test_file.stat().st_size / _BYTES_PER_SECOND
    except OSError:
        return 0.0
