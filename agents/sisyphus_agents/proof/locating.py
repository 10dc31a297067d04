"""Finds where the test that a runner reported is written. Go and Cargo name no file, and no runner names a line."""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import PurePosixPath

from sisyphus_agents import languages
from sisyphus_agents.checks.report import TestResult
from sisyphus_agents.languages import Source, Test, TestState
from sisyphus_agents.project.files import content_of, decoded
from sisyphus_agents.proof.change import Change
from sisyphus_agents.proof.changed_tests import title_pattern
from sisyphus_agents.proof.findings import Place

_MOST_PARSED = 30
_WORD = re.compile(r"\w+")
_IN_NO_NAME = frozenset({"src", "lib", "main", "mod", "tests"})  # parts of a path that a test's name leaves out


def place_of_test(change: Change, result: TestResult) -> Place | None:
    """Return where the test with this result is written: by parsing the likely files, or at worst by its title."""
    pair = change.tests.by_new_result(result) or change.tests.by_old_result(result)
    if pair and (result.file or not pair.new):
        return pair.place
    paths = _likely_files(change, result)[:_MOST_PARSED]
    contents = {path: content for path in paths if (content := content_of(change.root / path)) is not None}
    for path, content in contents.items():
        if test := _written_as(result, _tests_in(path, content)):
            return Place(path, test.line)
    if pair:
        return pair.place
    for path, content in contents.items():
        if line := _line_with(result.title, content):
            return Place(path, line)
    return Place(result.file, 1) if result.file in contents else None


@lru_cache(maxsize=_MOST_PARSED)
def _tests_in(path: str, content: bytes) -> Sequence[Test]:
    """Many failures are usually in one file, which is then parsed once."""
    source = languages.read(path, content)
    return source.tests if isinstance(source, Source) else ()


def _likely_files(change: Change, result: TestResult) -> list[str]:
    """Several packages may have a test of one title, so those whose path agrees with its full name come first."""
    if result.file:
        return [result.file]
    if not result.title:
        return []
    named = set(_WORD.findall(result.name))

    def disagreement(path: str) -> tuple[int, int]:
        file = PurePosixPath(path)
        module = file.parent if file.suffix == ".go" else file.with_suffix("")
        words = set(_WORD.findall(str(module))) - _IN_NO_NAME
        return -len(words & named), len(words - named)

    return sorted(change.project.files_with(result.title), key=disagreement)


def _written_as(result: TestResult, tests: Sequence[Test]) -> Test | None:
    running = [test for test in tests if test.state is not TestState.SHADOWED]
    fitting = [test for test in running if test.title == result.title]
    if not fitting and result.file:
        fitting = [test for test in running if _makes_title(test, result.title)]
    return min(fitting, key=lambda test: not all(group in result.name for group in test.groups), default=None)


def _makes_title(test: Test, title: str) -> bool:
    pattern = title_pattern(test.title)
    return bool(title and pattern and pattern.fullmatch(title[:200]))


def _line_with(title: str, content: bytes) -> int | None:
    lines = decoded(content).split("\n")
    return next((number for number, line in enumerate(lines, 1) if title and title in line), None)
