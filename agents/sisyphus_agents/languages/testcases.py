"""Finds a file's tests, and whether each runs."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from sisyphus_agents.languages.model import Test, TestState
from sisyphus_agents.languages.tree import Part, Tree, fingerprint, in_order, innermost

_STATES = {"skip": TestState.SKIPPED, "skip_if": TestState.SOMETIMES_SKIPPED, "xfail": TestState.EXPECTED_TO_FAIL}
_GRAVITY = list(TestState)


class _Mark(NamedTuple):
    state: TestState
    line: int


def find_tests(tree: Tree, redefinable: frozenset[str]) -> tuple[Test, ...]:
    """Return a file's tests, each with the gravest mark, such as a skip, on it or on any group around it."""
    parts = tree.parts("test", "group")
    lineages: dict[int, list[Part]] = {}  # each part, after those that are around it
    for part, outer in zip(parts, innermost(parts, parts), strict=True):
        lineages[part.node.id] = [*lineages[outer.node.id], part] if outer else [part]
    marks = _marks_by_owner(tree, parts)
    for part, later in _shadowed(parts, redefinable):
        marks[part.node.id].insert(0, _Mark(TestState.SHADOWED, tree.line_at((later.name or later.node).start_byte)))
    only_marks = tree.parts("only")
    # A mark such as `.only` skips every test that is not under one.
    focused = {owner.node.id for owner in innermost(parts, only_marks) if owner}
    tests = []
    for lineage in lineages.values():
        if lineage[-1].role != "test":
            continue
        ids = [part.node.id for part in lineage]
        found = [mark for owner in (*ids, None) for mark in marks[owner][:1]]  # the owner None is the whole file
        if focused and focused.isdisjoint(ids):
            found.append(_Mark(TestState.SKIPPED, tree.line_at(only_marks[0].start)))
        tests.append(_test(tree, lineage, max(found, key=_gravity, default=_Mark(TestState.RUNS, 0))))
    return tuple(tests)


def _shadowed(parts: list[Part], redefinable: frozenset[str]) -> Iterator[tuple[Part, Part]]:
    """Yield each test or group that a later one in the same block replaces, with that later one."""
    last: dict[tuple[int, str], Part] = {}
    for part in reversed(parts):
        if part.node.type in redefinable:
            later = last.setdefault((_block_id(part), part.title), part)
            if later is not part:
                yield part, later


def _block_id(part: Part) -> int:
    """The node that holds only a definition and its decorators is passed over."""
    node = part.node
    while node.parent and node.start_byte >= part.start and node.end_byte <= part.end:
        node = node.parent
    return node.id


def _gravity(mark: _Mark) -> int:
    return _GRAVITY.index(mark.state)


def _marks_by_owner(tree: Tree, parts: list[Part]) -> dict[int | None, list[_Mark]]:
    """Return the marks of each test or group, the gravest first, and those of the file under None."""
    found = tree.parts(*_STATES)
    owners = innermost(in_order([*parts, *tree.parts("file_mark")]), found)
    functions = innermost([part for part in tree.parts("function") if part.name], found)
    conditions = innermost(tree.parts("conditional"), found)
    marks: dict[int | None, list[_Mark]] = defaultdict(list)
    for part, owner, function, condition in zip(found, owners, functions, conditions, strict=True):
        if owner is None:
            continue
        if function and function.start > owner.start and not _is_set_up(function):
            continue
        state = _STATES[part.role]
        if condition and condition.start >= owner.start:
            state = TestState.SOMETIMES_SKIPPED
        marks[None if owner.role == "file_mark" else owner.node.id].append(_Mark(state, tree.line_at(part.start)))
    for own in marks.values():
        own.sort(key=_gravity, reverse=True)
    return marks


def _is_set_up(function: Part) -> bool:
    """A skip in a group's set-up skips its tests, while one in a helper may never be reached."""
    return function.title.lower().startswith("setup")


def _test(tree: Tree, lineage: list[Part], mark: _Mark) -> Test:
    *groups, part = lineage
    tokens = tree.tokens_in(part.start, part.end)
    suites = [tree.text(node) for node in tree.suites.get(part.node.id, ())]
    return Test(
        title=part.title,
        groups=(*(group.title for group in groups), *suites),
        first_line=tree.line_at(part.start),
        line=tree.line_at((part.name or part.node).start_byte),
        last_line=tree.line_at(part.end - 1),
        state=mark.state,
        state_line=mark.line,
        fingerprint=fingerprint(tokens, without=part.name),
        names=frozenset(token.text for token in tokens if token.is_name) - {part.title},
        offset=part.start,
    )
