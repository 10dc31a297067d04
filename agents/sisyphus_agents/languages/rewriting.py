"""Makes altered copies of a file, to see what its checks notice. All but `with_tests_of` keep every line's number."""

from collections.abc import Callable, Iterable

from sisyphus_agents.languages.language import Definition, Edit
from sisyphus_agents.languages.model import Function, Rewrite, Suppression
from sisyphus_agents.languages.source import Source


def crashing(source: Source, functions: Iterable[Function]) -> Rewrite:
    """Make these functions of the file crash when they are called, each with its `marker` as the message."""
    return _rewrite(source, functions, lambda function, definition: source.language.crash(definition, function.marker))


def returning_nothing(source: Source, functions: Iterable[Function]) -> Rewrite:
    """Make these functions of the file do nothing, and return nothing or the zero value of their type."""
    return _rewrite(source, functions, lambda _, definition: source.language.return_nothing(definition))


def without_suppressions(source: Source, suppressions: Iterable[Suppression]) -> bytes:
    """Remove these suppressions of the file."""
    edits = [Edit(suppression.start, suppression.end, suppression.replacement) for suppression in suppressions]
    return _apply(source.data, edits)


def with_tests_of(code: Source, tests: Source) -> bytes:
    """Return the code of one version of a file, with the doctests and test modules of another."""
    if code.test_parts == tests.test_parts:
        return code.data
    return _apply(code.data, code.language.take_tests(code.tree.root, tests.tree.root))


def _rewrite(
    source: Source, functions: Iterable[Function], edits_for: Callable[[Function, Definition], list[Edit]]
) -> Rewrite:
    edits = []
    left_out = []
    for function in dict.fromkeys(functions):
        definition = source.outline.definitions.get(function.offset)
        own = edits_for(function, definition) if definition and function.does_something else []
        edits += own
        if not own:
            left_out.append(function)
    return Rewrite(_apply(source.data, edits), tuple(left_out))


def _apply(data: bytes, edits: list[Edit]) -> bytes:
    """Make the edits, and put back the line ends that they remove. An edit inside another is dropped."""
    line_end = b"\r\n" if b"\r\n" in data else b"\n"
    pieces = []
    done = 0
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end)):
        if edit.start < done:
            continue
        text = edit.text.encode(errors="surrogateescape")
        lost_lines = data.count(b"\n", edit.start, edit.end) - text.count(b"\n")
        pieces += [data[done : edit.start], text, line_end * lost_lines]
        done = edit.end
    return b"".join([*pieces, data[done:]])
