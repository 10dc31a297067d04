"""Tells whether an edit to tests only adapts them to the code: a new call style, or a longer set-up.

This is asked only once runs have shown that the old tests fail on the new code, and that the new ones pass on both
versions. Any other edit that has this effect has made the tests accept more than they did.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from sisyphus_agents.languages import Function, Source, Test
from sisyphus_agents.project.files import decoded
from sisyphus_agents.proof.change import Change
from sisyphus_agents.proof.changed_file import ChangedFile
from sisyphus_agents.proof.changed_tests import Form
from sisyphus_agents.proof.roles import Role

Line = tuple[str, ...]  # its words

_DIVERTING = re.compile(
    r"if|unless|while|for|return|continue|break|next|goto|exit|or|\|\||\?|except|catch|rescue|recover|trap|suppress"
    r"|#\s*(if|ifdef|ifndef|define|undef)|cfg|go|setTimeout|setImmediate"
)
_CATCHING = frozenset({"except", "catch", "rescue", "recover", "suppress", "catch_unwind"})
# These hand over the same value in another form.
_CONVERTING = frozenset(
    {"await", "async", "list", "tuple", "dict", "str", "float", "Array", "from", "to_a", "to_s", "to_string"}
    | {"collect", "toString", "String", "...", "[", "]", ".", "&"}
)
_IMPORTING = frozenset({"import", "from", "use", "using", "require", "require_relative", "#include"})


def form_only_adapts(change: Change, old: Form, new: Form) -> bool:
    return _only_adapts(change, _lines_of_test(old), _lines_of_test(new))


def catches_more(old: Form, new: Form) -> bool:
    """Say whether a test catches errors in more places than it did, itself or through helpers in its file."""
    return _catches(new) > _catches(old)


def _catches(form: Form) -> int:
    tree = form.source.tree
    helpers = [helper for name in form.test.names - {form.test.title} for helper in tree.named("function", name)]
    words = [token.text for helper in helpers for token in tree.tokens_in(helper.start, helper.end)]
    return sum(word in _CATCHING for word in [*form.words, *words])


def puts_an_old_step_under_a_condition(file: ChangedFile) -> bool:
    """Say whether a script of tests has more conditions, and one of its old statements now stands deeper."""
    if not (file.old_source and file.new_source) or file.new_words["if"] <= file.old_words["if"]:
        return False
    old_depths = _depths(file.old_source)
    return any(depth > old_depths.get(words, depth) for words, depth in _depths(file.new_source).items())


def _depths(source: Source) -> dict[Line, int]:
    """Return how deep each statement stands where it is least deep."""
    depths: dict[Line, int] = {}
    for statements in source.outline.statements.values():
        for statement in statements:
            words = tuple(token.text for token in statement.leaves)
            depths[words] = min(statement.depth, depths.get(words, statement.depth))
    return depths


def file_only_adapts(change: Change, file: ChangedFile, *, with_tests: bool) -> bool:
    """Return whether a file of tests, helpers or expected values only follows the change in the product's code.

    What it newly defines counts as set-up. Its tests are compared too only `with_tests`.
    """
    if file.old is None:
        return not _replaces_what_tests_call(change, file)
    if not file.old_source and file.new is None:
        return _deleted_data_is_explained(change)
    if not file.old_source:
        return _only_adapts(change, _lines_of_data(file.old), _lines_of_data(file.new))
    if not (file.new_source and file.changes):
        return True  # its tests are followed one by one
    added = [changed.function for changed in file.changes.functions if changed.old is None]
    if any(function.name.rpartition(".")[2] in file.old_words for function in added if not function.is_test):
        return False  # it takes the place of something that the tests call
    old_lines = _lines(file.old_source, _numbers(() if with_tests else file.old_source.tests))
    new_lines = _lines(file.new_source, _numbers(added) | _numbers(() if with_tests else file.new_source.tests))
    return _only_adapts(change, old_lines, new_lines)


def _replaces_what_tests_call(change: Change, new_file: ChangedFile) -> bool:
    """Say whether a new helper defines a function that the tests called already, and did not define."""
    sources = [file.old_source for file in change.tests.files if file.old_source]
    borrowed = {name for source in sources for test in source.tests for name in test.names}
    borrowed -= {function.name.rpartition(".")[2] for source in sources for function in source.functions}
    borrowed -= change.project.defined_names  # a stand-in has the methods of what it stands for
    functions = new_file.new_source.functions if new_file.new_source else ()
    return any(function.name.rpartition(".")[2] in borrowed for function in functions if not function.is_test)


def _numbers(parts: Iterable[Function | Test]) -> set[int]:
    return {line for part in parts for line in range(part.first_line, part.last_line + 1)}


def _deleted_data_is_explained(change: Change) -> bool:
    """Say whether the tests' deleted files speak of something that is gone from the product."""
    deleted = [file for file in change.having(Role.TEST, Role.DATA) if file.new is None]
    words = {word for file in deleted for word in re.findall(r"[^\W_]+", f"{file.path} {decoded(file.old)}")}
    return any(name.strip("\"'-)") in words for name in change.gone_names)


def _only_adapts(change: Change, old: Counter[Line], new: Counter[Line]) -> bool:
    gained_words = _words(new) - _words(old)
    if any(map(_DIVERTING.fullmatch, gained_words)):
        return False
    if _words(old)["await"] > _words(new)["await"]:
        return False
    gained = new - old
    if _assigned(gained) & _assigned(old & new):
        return False  # a result is overwritten before it is compared
    explained = change.new_interfaces | change.gone_names.difference(_words(new)) | _IMPORTING
    restated = {_plain(line) for line in gained}
    return all(not explained.isdisjoint(line) or _plain(line) in restated for line in old - new)


def _plain(line: Line) -> Line:
    """Return a line without its conversions and the names of its arguments."""
    labels = {index for index in range(2, len(line)) if line[index] in ("=", ":")}
    labels |= {index - 1 for index in labels}
    return tuple(word for index, word in enumerate(line) if index not in labels and word not in _CONVERTING)


def _words(lines: Counter[Line]) -> Counter[str]:
    return Counter(word for line in lines.elements() for word in line)


def _assigned(lines: Iterable[Line]) -> set[str]:
    starts = (line[: line.index(sign)] for line in lines for sign in ("=", ":=") if sign in line[1:3])
    return {start[-1] for start in starts}


def _lines_of_test(form: Form) -> Counter[Line]:
    outside = set(range(form.source.data.count(b"\n") + 2)) - _numbers([form.test])
    return _lines(form.source, outside)


def _lines(source: Source, left_out: Collection[int]) -> Counter[Line]:
    """A function's heading is left out too, since that is where a test asks for its fixtures."""
    headings = {function.line for function in source.functions if function.last_line > function.line}
    words = defaultdict(list)
    for token in source.tree.tokens:
        number = source.tree.line_at(token.start)
        if token.text and number not in left_out and number not in headings:
            words[number].append(token.text)
    return Counter(map(tuple, words.values()))


def _lines_of_data(data: bytes | None) -> Counter[Line]:
    """Each value is a line of its own, so that a record may gain a field. It is quoted as a literal of the code is."""
    return Counter((f'"{value}"',) for value in re.findall(r"[\w.-]+", decoded(data)))
