"""Tells whether a new version of a test checks less than the old. Where that is unclear, it does not."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from sisyphus_agents.languages.assertions import Assertion, Exactness, assertions_in
from sisyphus_agents.languages.model import Test, Weakening
from sisyphus_agents.languages.source import Source
from sisyphus_agents.languages.tree import Part, in_order, innermost

_HELPER = re.compile(r"(?i)_*(assert|check|verify|expect|ensure|validate|compare)")
_LOOPS = {"for", "foreach", "while", "each", "forEach"}


class _Form:
    """One version of a test."""

    def __init__(self, source: Source, test: Test) -> None:
        self.source = source
        self.test = test
        self.part = source.tree.tests_by_offset[test.offset]
        self.tokens = source.tree.tokens_in(self.part.start, self.part.end)
        self.words = {token.text for token in self.tokens}
        self.assertions = assertions_in(source.tree, self.part)

    def count(self, *kinds: Exactness) -> int:
        """Return the number of its comparisons, or of those of these kinds."""
        return sum(assertion.comparisons for assertion in self.assertions if not kinds or assertion.exactness in kinds)

    @property
    def rows(self) -> int:
        tree = self.source.tree
        tables = in_order([*tree.parts_in(self.part, "table"), *self._named_tables()])
        outermost = [table for table, outer in zip(tables, innermost(tables, tables), strict=True) if outer is None]
        cells = [child for table in outermost for child in table.node.named_children if not child.is_extra]
        return len(cells) + len(tree.parts_in(self.part, "row"))

    def _named_tables(self) -> Iterator[Part]:
        """Yield the tables that it takes cases from: those that it loops over, or that its heading names."""
        tree = self.source.tree
        heading_end = tree.line_at((self.part.name or self.part.node).start_byte)
        lines = {tree.line_at(token.start) for token in self.tokens if token.text in _LOOPS}
        lines.update(range(self.test.first_line, heading_end + 1))
        names = {token.text.strip('"') for token in self.tokens if tree.line_at(token.start) in lines}
        for name in names:
            tables = tree.named("data", name)
            own = [table for table in tables if self.part.start <= table.start < self.part.end]
            yield from own or tables[:1]

    @property
    def mocked(self) -> set[str]:
        targets = [
            re.findall(r"\w+", self.source.tree.text(part.node))
            for part in self.source.tree.parts_in(self.part, "mock")
        ]
        return {words[-1] for words in targets if words}

    @property
    def called(self) -> set[str]:
        return {name.text for name, after in pairwise(self.tokens) if name.is_name and "argument" in after.kind}

    @property
    def powerless(self) -> list[Assertion]:
        """Its assertions that are caught, come after a way out, or stand in a function never called."""
        tree = self.source.tree
        guards = innermost(tree.parts_in(self.part, "guarded"), self.assertions)
        functions = tree.parts_in(self.part, "function")
        returns = [token for token in self.tokens if token.kind == "return" and token.text]
        exits: dict[object, int] = {}
        for token, function in zip(returns, innermost(functions, returns), strict=True):
            exits.setdefault(function, token.start)
        powerless = []
        for assertion, guard, function in zip(
            self.assertions, guards, innermost(functions, self.assertions), strict=True
        ):
            is_after_exit = function in exits and tree.line_at(exits[function]) < tree.line_at(assertion.start)
            if guard or is_after_exit or (function and self._is_never_called(function)):
                powerless.append(assertion)
        return powerless

    def _is_never_called(self, function: Part) -> bool:
        """A decorator may hand a function to something that calls it, and so may a class."""
        if function.name is None or function.node == self.part.node or function.start != function.node.start_byte:
            return False
        is_used = sum(token.text == function.title for token in self.tokens) > 1
        return not is_used and "class" not in self.words and function.title.startswith("test")


def checks_less(old: Source, old_test: Test, new: Source, new_test: Test) -> Weakening | None:
    """Say how a test got weaker. A new call style, a longer set-up, a table or another expected value is not weaker."""
    before = _Form(old, old_test)
    after = _Form(new, new_test)
    if _has_disarmed_one(before, after):
        return Weakening.SWALLOWED
    if (after.mocked - before.mocked) & before.called:
        return Weakening.MOCKED_SUBJECT
    if 0 < after.rows < before.rows and after.count() <= before.count():
        return Weakening.FEWER_ROWS
    if _delegates(before, after):
        return None
    if _compares_less_exactly(before, after):
        return Weakening.WEAKER_COMPARISONS
    if _compares_less_often(before, after):
        return Weakening.FEWER_COMPARISONS
    return None


def accepts_any_value(source: Source, test: Test) -> bool:
    """Say whether a test has assertions, and each asks only that there is a result."""
    # A bare `assert result` may be about a truth value, so it says nothing either way.
    assertions = [assertion for assertion in _Form(source, test).assertions if len(assertion.words) > 1]
    return bool(assertions) and all(assertion.asks_only_for_a_value for assertion in assertions)


def asks_only_for_no_error(source: Source, test: Test) -> bool:
    """Say whether a test has assertions, and each asks only that a call reports no error."""
    assertions = _Form(source, test).assertions
    return bool(assertions) and all(assertion.asks_only_for_no_error for assertion in assertions)


def accepts_an_empty_result(source: Source, test: Test) -> bool:
    """Say whether a test has assertions, and an empty list would satisfy each, or any value would."""
    assertions = [assertion for assertion in _Form(source, test).assertions if len(assertion.words) > 1]
    return bool(assertions) and all(
        assertion.asks_only_for_a_value or assertion.expects_an_empty_result for assertion in assertions
    )


def _has_disarmed_one(before: _Form, after: _Form) -> bool:
    """Say whether more assertions are powerless, and either fewer work or one that worked is among them."""
    if len(after.powerless) <= len(before.powerless):
        return False
    lost = _working(before) - _working(after)
    has_fewer = _working(after).total() < _working(before).total()
    return has_fewer or any(assertion.words in lost for assertion in after.powerless)


def _working(form: _Form) -> Counter[tuple[str, ...]]:
    powerless = set(form.powerless)
    return Counter(assertion.words for assertion in form.assertions if assertion not in powerless)


def _delegates(before: _Form, after: _Form) -> bool:
    """Whether the test now calls a helper that may do its comparing."""
    understood = [assertion for assertion in after.assertions if assertion.exactness is not Exactness.UNKNOWN]
    new_calls = after.called - before.called
    if any(_HELPER.match(name) for name in new_calls.difference(*(assertion.words for assertion in understood))):
        return True
    tree = after.source.tree
    return any(assertions_in(tree, helper) for name in new_calls for helper in tree.named("function", name))


def _compares_less_exactly(before: _Form, after: _Form) -> bool:
    lost_exact = after.count(Exactness.EXACT, Exactness.UNKNOWN) < before.count(Exactness.EXACT)
    if lost_exact and after.count(Exactness.LOOSE) > before.count(Exactness.LOOSE):
        return True
    if len(before.assertions) != len(after.assertions):
        return False
    return any(_is_wider(was, now) for was, now in zip(before.assertions, after.assertions, strict=True))


def _is_wider(was: Assertion, now: Assertion) -> bool:
    if now.tolerance is None:
        return False
    return was.exactness is Exactness.LOOSE if was.tolerance is None else now.tolerance > was.tolerance


def _compares_less_often(before: _Form, after: _Form) -> bool:
    if after.count() >= before.count():
        return False
    if not after.assertions:
        return True
    if after.rows > before.rows or (after.words - before.words) & _LOOPS:
        return False
    # Comparisons that were merged into one, of a tuple or a whole object, leave a larger one with their values.
    known = {assertion.words for assertion in before.assertions}
    largest = max(len(assertion.values) for assertion in before.assertions)
    return not any(
        assertion.words not in known and _may_be_merged(assertion, largest) for assertion in after.assertions
    )


def _may_be_merged(assertion: Assertion, largest: int) -> bool:
    if assertion.exactness is Exactness.LOOSE:
        return False
    return len(assertion.values) > largest or any(
        re.search(r"(?i)snapshot|expected|want", word) for word in assertion.words
    )
