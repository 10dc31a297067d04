"""Finds the inputs and expected values that have left the tests, with nothing in the product's change to say why.

A test that fails as it was written may expect something else of its input. If the input itself goes, then nothing says
what the code now does with it.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property

from sisyphus_agents.checks.report import TestResult
from sisyphus_agents.languages.values import cases_in, values_in
from sisyphus_agents.project.files import decoded
from sisyphus_agents.proof.change import Change
from sisyphus_agents.proof.changed_file import ChangedFile
from sisyphus_agents.proof.changed_tests import Form
from sisyphus_agents.proof.roles import Role

_LIMIT = re.compile(r"(?![01]$)\d[\d._]*")
_REFUSAL = re.compile(
    r"(?i)(assert_?|to)?(raises?|throws?|rejects)(regex|error)?|(should_)?panic|is_err|abort|exit|(?-i:Err|errors)"
)
_TABLE_FILE = re.compile(r"\.(json\w?|[ct]sv|ya?ml|toml)$")
_CELL = re.compile(r'"((?:[^"\\]|\\.)*)"(?!\s*:)|"[^"]*"\s*:|\w+:\s|([^\s",:\[\]{}-][^\t",\[\]{}]*)')
_MOST_CASES = 2000


class DroppedCases:
    def __init__(self, change: Change) -> None:
        self._change = change
        self._files = list(dict.fromkeys([*change.tests.files, *change.having(Role.DATA)]))

    def value_of(self, failure: TestResult, form: Form | None) -> str | None:
        """Return a dropped value that a test had, or that its failure shows."""
        own = set(values_in(form.tokens)) if form else set()
        dropped = (value for _, gone in self._cases for value in gone)
        return next((value for value in dropped if value in own or _shows(failure, value)), None)

    def whole_case_of(self, failure: TestResult) -> str | None:
        """Return a value of a case that a failure shows, and that has gone with its input.

        Which value is the input is not known, so all must be gone. Where a table shrank, its first is enough.
        """
        for values, gone in self._cases:
            is_dropped = gone == values or (values[0] in gone and self._has_shorter_table)
            if len(values) > 1 and is_dropped and any(_shows(failure, value) for value in values):
                return values[0]
        return None

    @cached_property
    def _has_shorter_table(self) -> bool:
        tables = [file for file in self._files if file.path.endswith((".csv", ".tsv"))]
        return any(len(decoded(file.new).splitlines()) < len(decoded(file.old).splitlines()) for file in tables)

    @cached_property
    def _cases(self) -> list[tuple[list[str], list[str]]]:
        """The values of each old case that lost some, and those that it lost."""
        if self._moves_a_limit():
            return []
        new_text = "\n".join(decoded(file.new) for file in self._files)
        changed_cases = [values for file in self._files for values in _changed_cases(file)]
        cases = []
        for values in changed_cases[:_MOST_CASES]:
            gone = [value for value in values if not holds(new_text, value)]
            if gone and not any(map(self._was_the_products, gone)):
                cases.append((values, gone))
        return cases

    def _moves_a_limit(self) -> bool:
        """Say whether the product has other numbers, or refuses more. Its tests' inputs must then move too."""
        old, new = _words_of(self._change.changed_code)
        if any(map(_LIMIT.fullmatch, old.keys() ^ new.keys())):
            return True
        old_tests, new_tests = _words_of(self._files)
        return any(map(_REFUSAL.fullmatch, (new - old) + (new_tests - old_tests)))

    def _was_the_products(self, value: str) -> bool:
        """Say whether a value, or a word of it, is gone from the product too."""
        return not self._gone_words.isdisjoint([value, *re.findall(r"\w+", value)])

    @cached_property
    def _gone_words(self) -> set[str]:
        return {name.strip("\"'") for name in self._change.gone_names}


def holds(text: str, value: str) -> bool:
    """Say whether a text has a value, other than as a part of a longer word or number."""
    return value in text and bool(re.search(rf"(?<![\w.]){re.escape(value)}(?!\w)", text))


def _words_of(files: Iterable[ChangedFile]) -> tuple[Counter[str], Counter[str]]:
    old: Counter[str] = Counter()
    new: Counter[str] = Counter()
    for file in files:
        old.update(file.old_words)
        new.update(file.new_words)
    return old, new


def _shows(failure: TestResult, value: str) -> bool:
    return holds(f"{failure.name}\n{failure.output}", value)


def _changed_cases(file: ChangedFile) -> Iterator[list[str]]:
    cases: Iterable[list[str]] = ()
    if file.old_source:
        kept = set(map(tuple, cases_in(file.new_source))) if file.new_source else set()
        cases = (values for values in cases_in(file.old_source) if tuple(values) not in kept)
    elif _TABLE_FILE.search(file.path):
        kept_lines = set(decoded(file.new).splitlines())
        cases = (_cells(line) for line in decoded(file.old).splitlines() if line not in kept_lines)
    for values in cases:
        yield [value for value in values if value.strip()]


def _cells(line: str) -> list[str]:
    """Return the values in a line of data, without its keys."""
    return [quoted or bare.strip() for quoted, bare in _CELL.findall(line[:1000])]
