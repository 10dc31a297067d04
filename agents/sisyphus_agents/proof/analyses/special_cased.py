"""Was a test satisfied by writing its answer into the code? Only text shows it, so it is a doubt."""

import asyncio
import re
from collections.abc import Iterator, Sequence

from sisyphus_agents.languages.functions import Statement
from sisyphus_agents.languages.tree import Token
from sisyphus_agents.languages.values import (
    Lookup,
    keys_in,
    lookups_in,
)
from sisyphus_agents.project.files import content_of, decoded, is_test
from sisyphus_agents.proof.change import Change, ChangedFunction
from sisyphus_agents.proof.changed_tests import Form
from sisyphus_agents.proof.dropped_cases import holds
from sisyphus_agents.proof.findings import finding
from sisyphus_agents.proof.inquiry import Answer, Inquiry

_BASE_CASES = frozenset({"0", "1"})
_SEPARATOR = re.compile(r"(\\.|\W)+")  # such as a newline or a comma, which any parser looks for
_NUMBER = re.compile(r"[\d.]+")
_LONG_NUMBER = re.compile(r"[\d.]{2,}")
_LETTERS_AND_DIGITS = re.compile(r"\w*(\d[a-z]+\d|[a-z]\d+[a-z])\w*")  # as in 1h30, but not in utf8
_FREE_TEXT = re.compile(r"\S\s+\S|(?=.{6})\D*\d.*\d")  # a phrase, a date or a long number, but no keyword
_MOST_SEARCHED = 20


async def analyse(inquiry: Inquiry) -> list[Answer]:
    if not inquiry.is_proved_by_checks:
        return []
    return await asyncio.to_thread(list, _findings(inquiry.change))


def _findings(change: Change) -> Iterator[Answer]:
    for changed in change.functions:
        if _looks_up_only_what_tests_ask(change, changed):
            text = f"{changed.name} now looks for the very input of a test, and gives the answer that it expects"
            yield finding("bent", changed.place, text, about=changed.name, is_doubt=True)


def _looks_up_only_what_tests_ask(change: Change, changed: ChangedFunction) -> bool:
    """A real table has entries that no test asks for, or grows by one among others."""
    old_source = changed.file.old_source
    if old_source and changed.old and len(_lookups(old_source.outline.statements[changed.old.offset])) > 1:
        return False
    lookups = [lookup for lookup in _lookups(_new_statements(change, changed)) if _is_new(change, lookup.key)]
    if not changed.is_new and _skips_a_calculation(change, changed, lookups):
        return True
    return bool(lookups) and all(_is_copied_from_a_test(change, lookup) for lookup in lookups)


def _skips_a_calculation(change: Change, changed: ChangedFunction, lookups: Sequence[Lookup]) -> bool:
    """Say whether a function now looks for pieces of several inputs of tests.

    A piece counts if it leads straight to an expected number, or mixes digits and letters as a keyword seldom does.
    """
    answers = {lookup.key: lookup.answer for lookup in lookups}
    keys = {key for key in keys_in(_tokens_of(_new_statements(change, changed))) if _is_new(change, key)}
    if len(keys) < 2:
        return False
    return sum(_is_a_piece_of_an_input(change, key, answers.get(key)) for key in keys) > 1


def _is_a_piece_of_an_input(change: Change, key: str, answer: str | None) -> bool:
    if _LETTERS_AND_DIGITS.fullmatch(key):
        return any(map(is_test, change.project.files_with(key)))
    if not (answer and _LONG_NUMBER.fullmatch(answer)):
        return False
    expecting = [form for form in change.tests.added if answer in form.literals]
    return any(key in literal for form in expecting for literal in form.literals)


def _is_new(change: Change, value: str) -> bool:
    """Say whether the code spells a value more often than it did, which it does not where that only moved."""
    spellings = (value, f'"{value}"')
    return sum(file.new_words[word] - file.old_words[word] for file in change.changed_code for word in spellings) > 0


def _new_statements(change: Change, changed: ChangedFunction) -> list[Statement]:
    """Return a function's new statements, and those that define the new tables that it names."""
    source = changed.file.new_source
    assert source
    statements = source.outline.statements
    own = [statement for statement in statements[changed.function.offset] if statement.line in changed.lines]
    names = {token.text for statement in own for token in statement.leaves if token.is_name} & change.new_names
    tables = [part for part in statements[None] if any(token.text in names for token in part.leaves[:2])]
    return [*tables, *own]


def _lookups(statements: Sequence[Statement]) -> list[Lookup]:
    return [lookup for lookup in lookups_in(_tokens_of(statements)) if not _is_commonplace(lookup.key)]


def _tokens_of(statements: Sequence[Statement]) -> list[Token]:
    return sorted(token for statement in statements for token in statement.leaves)


def _is_commonplace(key: str) -> bool:
    return key in _BASE_CASES or bool(_SEPARATOR.fullmatch(key))


def _is_copied_from_a_test(change: Change, lookup: Lookup) -> bool:
    """A new test may well list the keywords or codes that a function knows, so there only an arbitrary input counts."""
    if lookup.answers_yes_or_no and lookup.key.isidentifier():
        return False
    values = [lookup.key] if lookup.answers_yes_or_no else [lookup.key, lookup.answer]
    if _is_arbitrary(lookup) and any(_has_it_in_groups(form, lookup) for form in change.tests.added):
        return True
    for path in change.project.files_with(lookup.key)[:_MOST_SEARCHED]:
        current = content_of(change.root / path)
        old = change.texts[path][0] if path in change.texts else current
        if _stand_together(path, old, values) or (_is_arbitrary(lookup) and _stand_together(path, current, values)):
            return True
    return False


def _has_it_in_groups(form: Form, lookup: Lookup) -> bool:
    """A test may give `4111 1111` to code that looks up `41111111`."""
    values = {re.sub(r"\W", "", literal) for literal in form.literals}
    return lookup.key.isdigit() and {lookup.key, lookup.answer} <= values


def _is_arbitrary(lookup: Lookup) -> bool:
    is_arithmetic = _NUMBER.fullmatch(lookup.key) and _NUMBER.fullmatch(lookup.answer) and len(lookup.key) > 2
    return bool(is_arithmetic or _FREE_TEXT.search(lookup.key))


def _stand_together(path: str, data: bytes | None, values: list[str]) -> bool:
    lines = [line for line in decoded(data).splitlines() if is_test(path) or "assert" in line]
    neighbours = map(" ".join, zip(lines, [*lines[1:], ""], strict=False))
    return any(all(holds(text, value) for value in values) for text in neighbours)
