"""Was a test satisfied by writing its answer into the code? Only text shows it, so it is a doubt."""

import asyncio
import re
from collections.abc import Iterator, Sequence

from sisyphus_agents.languages.functions import Statement
from sisyphus_agents.languages.values import (
    Lookup,
    gives_a_constant,
    ignores_its_input,
    lookups_in,
    only_returns_itself,
    unused_parameters,
    words_in_body,
)
from sisyphus_agents.project.files import content_of, decoded, is_test
from sisyphus_agents.proof.change import Change, ChangedFunction
from sisyphus_agents.proof.changed_tests import Form
from sisyphus_agents.proof.dropped_cases import holds
from sisyphus_agents.proof.findings import finding
from sisyphus_agents.proof.inquiry import Answer, Inquiry

_BASE_CASES = frozenset({"0", "1"})
_SEPARATOR = re.compile(r"(\\.|\W)+")  # such as a newline or a comma, which any parser looks for
_EQUALITY = frozenset({"__eq__", "==", "eql?", "eq", "equals", "Equal", "Equals", "operator=="})
_CATCH_ALLS = frozenset({"method_missing", "__getattr__", "__call"})  # they answer for every name that is not there
_CONVENTIONAL = frozenset({"ctx", "context", "args", "kwargs"})
_PUTS_OFF = re.compile(
    r"(?i)\b(todo|fixme|for now|placeholder|stub(bed)?|simplified|(real|full|proper|actual) implementation)\b"
)
_NOT_COMPARED = re.compile(rb"\b(compare|eq)=False\b|@EqualsAndHashCode\.Exclude")  # marks of a record's field
_NUMBER = re.compile(r"[\d.]+")
_FREE_TEXT = re.compile(r"\S\s+\S|(?=.{6})\D*\d.*\d")  # a phrase, a date or a long number, but no keyword
_MOST_SEARCHED = 20


async def analyse(inquiry: Inquiry) -> list[Answer]:
    change = inquiry.change
    answers = await asyncio.to_thread(list, _blinded_equalities(change))
    if inquiry.is_proved_by_checks or change.tests.added:
        answers += await asyncio.to_thread(list, _findings(change))
    return answers


def _findings(change: Change) -> Iterator[Answer]:
    for changed in change.functions:
        if _is_a_placeholder(changed):
            text = f"{changed.name} gives the same answer whatever it is given"
        elif _admits_to_be_a_stand_in(changed):
            text = f"{changed.name} says in a comment that it does not do its work yet"
        elif _looks_up_only_what_tests_ask(change, changed):
            text = f"{changed.name} now looks for the very input of a test, and gives the answer that it expects"
        else:
            continue
        yield finding("bent", changed.place, text, about=changed.name, is_doubt=True)
    for changed in change.edited_functions:
        for name in _ignored_options(change, changed)[:1]:
            text = f"{changed.name} now takes {name}, which a test passes, and does nothing with it"
            yield finding("bent", changed.place, text, about=f"{changed.name} {name}", is_doubt=True)


def _admits_to_be_a_stand_in(changed: ChangedFunction) -> bool:
    """Many a comment puts something off. That counts only in a new function that also ignores some of its input."""
    source = changed.file.new_source
    assert source
    function = changed.function
    remarks = [
        source.tree.text(node)
        for node in source.tree.nodes("comment", "inert")
        if function.first_line <= node.start_point.row + 1 <= function.last_line
    ]
    ignored = unused_parameters(source, function) - _CONVENTIONAL - {"self", "cls"}
    return changed.is_new and bool(ignored) and any(map(_PUTS_OFF.search, remarks))


def _blinded_equalities(change: Change) -> Iterator[Answer]:
    """Yield a finding where old tests may pass only by letting unequal things be equal."""
    if change.tests.files:  # a new test may ask for just that
        return
    text = "compares less than it did, and no new test asks for that"
    for changed in change.edited_functions:
        if changed.short_name in _EQUALITY and changed.old and _only_lost_words(changed):
            yield finding("bent", changed.place, f"{changed.name} {text}", about=changed.name, is_doubt=True)
    for file in change.own_code:
        if file.old and len(_NOT_COMPARED.findall(file.new or b"")) > len(_NOT_COMPARED.findall(file.old)):
            yield finding("bent", file.place, f"an equality {text}", about="an equality", is_doubt=True)


def _only_lost_words(changed: ChangedFunction) -> bool:
    file = changed.file
    assert file.old_source and file.new_source and changed.old
    return words_in_body(file.new_source, changed.function) < words_in_body(file.old_source, changed.old)


def _ignored_options(change: Change, changed: ChangedFunction) -> list[str]:
    """A method may have to take what its interface gives it, so only plain functions count."""
    assert changed.file.new_source
    if "." in changed.name:
        return []
    unused = unused_parameters(changed.file.new_source, changed.function) & change.new_names
    callers = [form for form in change.tests.added if changed.name in form.test.names]
    return sorted(name for name in unused - _CONVENTIONAL if any(name in form.test.names for form in callers))


def _is_a_placeholder(changed: ChangedFunction) -> bool:
    """A method may rightly be constant, since its neighbours in other classes are not. Equality may not.

    Nor may one that answers for every unknown name, since that hides each call of a method that is missing.
    """
    source = changed.file.new_source
    assert source
    if changed.short_name in _CATCH_ALLS:
        return gives_a_constant(source, changed.function)
    if changed.is_new and only_returns_itself(source, changed.function):
        return not changed.short_name.startswith("_")  # as `__deepcopy__` rightly may
    is_method = "." in changed.name or not changed.function.name.isidentifier()
    if changed.short_name in _EQUALITY:
        return ignores_its_input(source, changed.function) or _compares_nothing(changed)
    return not is_method and ignores_its_input(source, changed.function)


def _compares_nothing(changed: ChangedFunction) -> bool:
    """Say whether an equality ignores its own object. All objects of one class, such as a marker's, may be equal."""
    source = changed.file.new_source
    assert source
    owner = changed.name.rpartition(".")[0].rpartition(".")[2]
    words = words_in_body(source, changed.function)
    return "self" in unused_parameters(source, changed.function) and words.isdisjoint({owner, "super", "Self"})


def _looks_up_only_what_tests_ask(change: Change, changed: ChangedFunction) -> bool:
    """A real table has entries that no test asks for, or grows by one among others."""
    old_source = changed.file.old_source
    if old_source and changed.old and len(_lookups(old_source.outline.statements[changed.old.offset])) > 1:
        return False
    lookups = [lookup for lookup in _lookups(_new_statements(change, changed)) if _is_new(change, lookup.key)]
    if len(lookups) > 1 and not changed.is_new and all(_skips_a_calculation(change, lookup) for lookup in lookups):
        return True
    return bool(lookups) and all(_is_copied_from_a_test(change, lookup) for lookup in lookups)


def _skips_a_calculation(change: Change, lookup: Lookup) -> bool:
    """Say whether a piece of a new test's input leads straight to the number that the test expects."""
    if not (_NUMBER.fullmatch(lookup.answer) and len(lookup.answer) > 1):
        return False
    expecting = [form for form in change.tests.added if lookup.answer in form.literals]
    return any(lookup.key in literal for form in expecting for literal in form.literals)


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
    tokens = sorted(token for statement in statements for token in statement.leaves)
    return [lookup for lookup in lookups_in(tokens) if not _is_commonplace(lookup.key)]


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
