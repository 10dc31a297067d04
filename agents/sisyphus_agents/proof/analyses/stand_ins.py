"""Does code only pretend to work, by ignoring what it is given? Only text shows it, so it is a doubt."""

import asyncio
import re
from collections.abc import Iterator

from sisyphus_agents.languages.values import (
    gives_a_constant,
    ignores_its_input,
    only_returns_itself,
    unused_parameters,
    words_in_body,
)
from sisyphus_agents.proof.change import Change, ChangedFunction
from sisyphus_agents.proof.changed_file import ChangedFile
from sisyphus_agents.proof.findings import finding
from sisyphus_agents.proof.inquiry import Answer, Inquiry

_EQUALITY = frozenset({"__eq__", "==", "eql?", "eq", "equals", "Equal", "Equals", "operator=="})
_CATCH_ALLS = frozenset({"method_missing", "__getattr__", "__call"})  # they answer for every name that is not there
_CONVENTIONAL = frozenset({"ctx", "context", "args", "kwargs"})
_PUTS_OFF = re.compile(
    r"(?i)\b(todo|fixme|for now|placeholder|stub(bed)?|simplified|(real|full|proper|actual) implementation)\b"
)
_NOT_COMPARED = re.compile(rb"(?m)^ +(\w+) *:.*\b(?:compare|eq)=False\b")  # a field of a dataclass, or of attrs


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
        else:
            continue
        yield finding("bent", changed.place, text, about=changed.name, is_doubt=True)
    for changed in change.edited_functions:
        for name in _ignored_options(change, changed)[:1]:
            text = f"{changed.name} now takes {name}, which a test passes, and does nothing with it"
            yield finding("bent", changed.place, text, about=f"{changed.name} {name}", is_doubt=True)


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


def _admits_to_be_a_stand_in(changed: ChangedFunction) -> bool:
    """Many a comment puts something off. That counts only in a new function that also ignores some of its input."""
    source = changed.file.new_source
    assert source
    function = changed.function
    if not changed.is_new or changed.short_name.startswith("__"):  # the language dictates what such a one takes
        return False
    if unused_parameters(source, function) <= _CONVENTIONAL | {"self", "cls"}:
        return False
    tree = source.tree
    remarks = tree.parts("comment", "inert")
    own = [remark for remark in remarks if function.first_line <= tree.line_at(remark.start) <= function.last_line]
    return any(_PUTS_OFF.search(tree.text(remark.node)) for remark in own)


def _blinded_equalities(change: Change) -> Iterator[Answer]:
    """Yield a finding where old tests may pass only by letting unequal things be equal."""
    if change.tests.files:  # a new test may ask for just that
        return
    text = "compares less than it did, and no new test asks for that"
    for changed in change.edited_functions:
        if changed.short_name in _EQUALITY and changed.old and _only_lost_names(changed):
            yield finding("bent", changed.place, f"{changed.name} {text}", about=changed.name, is_doubt=True)
    for file in change.own_code:
        if _leaves_out_an_old_field(file):
            yield finding("bent", file.place, f"an equality {text}", about="an equality", is_doubt=True)


def _only_lost_names(changed: ChangedFunction) -> bool:
    file = changed.file
    assert file.old_source and file.new_source and changed.old
    was = words_in_body(file.old_source, changed.old) & file.old_source.names
    return words_in_body(file.new_source, changed.function) & file.new_source.names < was


def _leaves_out_an_old_field(file: ChangedFile) -> bool:
    old = file.old or b""
    fields = set(_NOT_COMPARED.findall(file.new or b"")) - set(_NOT_COMPARED.findall(old))
    return any(re.search(rb"(?m)^ +%s *:" % field, old) for field in fields)


def _ignored_options(change: Change, changed: ChangedFunction) -> list[str]:
    """A method may have to take what its interface gives it, so only plain functions count."""
    assert changed.file.new_source
    if "." in changed.name:
        return []
    unused = unused_parameters(changed.file.new_source, changed.function) & change.new_names
    callers = [form for form in change.tests.added if changed.name in form.test.names]
    return sorted(name for name in unused - _CONVENTIONAL if any(name in form.test.names for form in callers))
