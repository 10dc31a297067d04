"""Compares two versions of a file."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Sequence

from sisyphus_agents.languages.functions import Statement
from sisyphus_agents.languages.model import Changes, Function, FunctionChange
from sisyphus_agents.languages.source import Source
from sisyphus_agents.languages.tree import fingerprint, innermost


def new_syntax_error(old: Source | None, new: Source) -> int | None:
    """Return the line of a syntax error that the old version did not have.

    An old error may move, and its line may be edited, so there is a new one only if there are more than before.
    """
    before = old.syntax_errors if old else ()
    if len(new.syntax_errors) <= len(before):
        return None
    known = {old.tree.line_text(line) for line in before} if old else set()
    return next((line for line in new.syntax_errors if new.tree.line_text(line) not in known), None)


def compare(old: Source | None, new: Source) -> Changes:
    """Say what changed in a file. `old` is None for a new file."""
    old_functions = old.functions if old else ()
    earlier = _pair(old_functions, new.functions)
    changes = []
    for function in new.functions:
        was = earlier.get(function.offset)
        if was is None or was.fingerprint != function.fingerprint:
            before = old.outline.statements[was.offset] if old and was else []
            changes.append(FunctionChange(function, was, _changed(before, new.outline.statements[function.offset])))
    kept = {function.offset for function in earlier.values()}
    return Changes(
        functions=tuple(changes),
        removed=tuple(function for function in old_functions if function.offset not in kept),
        outside_lines=_changed(old.outline.statements[None] if old else [], new.outline.statements[None]),
        changes_behaviour=_behaviour(new) != (_behaviour(old) if old else fingerprint([])),
        changes_test_parts=new.test_parts != (old.test_parts if old else ()),
    )


def _behaviour(source: Source) -> str:
    tokens = source.tree.tokens
    test_modules = innermost(source.tree.parts("test_module"), tokens)
    return fingerprint([token for token, module in zip(tokens, test_modules, strict=True) if module is None])


def _pair(old: Sequence[Function], new: Sequence[Function]) -> dict[int, Function]:
    """Return the old form of each new function, by its offset. Of those that share a name, equal ones pair first."""
    keys: list[Callable[[Function], Hashable]] = [
        lambda function: (function.name, function.fingerprint),
        lambda function: (function.name, function.does_something),
        lambda function: function.name,
    ]
    pairs: dict[int, Function] = {}
    for key in keys:
        taken = {function.offset for function in pairs.values()}
        free: dict[Hashable, deque[Function]] = defaultdict(deque)
        for function in old:
            if function.offset not in taken:
                free[key(function)].append(function)
        for function in new:
            if function.offset not in pairs and free[key(function)]:
                pairs[function.offset] = free[key(function)].popleft()
    return pairs


def _changed(old: list[Statement], new: list[Statement]) -> tuple[int, ...]:
    """Return the lines of the statements that are new, or if there are none, of those that changed places."""
    shared = 0
    while shared < min(len(old), len(new)) and old[-1 - shared].fingerprint == new[-1 - shared].fingerprint:
        shared += 1
    old = old[: len(old) - shared]
    new = new[: len(new) - shared]
    unused = Counter(statement.fingerprint for statement in old)
    changed = []
    for statement in new:
        unused[statement.fingerprint] -= 1
        if unused[statement.fingerprint] < 0:
            changed.append(statement)
    if not changed and len(old) == len(new):
        changed = [now for was, now in zip(old, new, strict=True) if was.fingerprint != now.fingerprint]
    return tuple(sorted({statement.line for statement in changed if not statement.is_idle}))
