"""Finds where code still meets an error that it used to report, and now lets it pass."""

import re
from collections.abc import Iterator, Sequence

from sisyphus_agents.languages.functions import Statement
from sisyphus_agents.languages.wording import only_tells

# Both are searched for in a statement's tokens, which are joined by spaces and have no brackets or commas.
_REPORTS = re.compile(
    r"^(raise|throw|panic|bail|abort|die)\b"
    r"|^(\w+ \. )?[eE]xit [1-9]"
    r"|^return\b.*\b(err|Err|errors|Errorf)\b"
    r"| \?( \.|$)"  # Rust hands the error to the caller
)
_DISCARDS = re.compile(r"\b_ :?= |\|\| (true|:)$|\. (ok$|unwrap_or_default\b|unwrap_or \d)")


def error_let_pass(before: Sequence[Statement], after: Sequence[Statement]) -> Statement | None:
    """Return the statement at which a function or script now goes on after an error, if there is one.

    That is a new statement that discards an error, or an old condition whose branch now only writes a message.
    """
    old_texts = {_text(statement) for statement in before}
    reports_fewer = sum(map(_reports, after)) < sum(map(_reports, before))
    old_guards = {_text(guard) for guard, branch in _branches(before) if any(map(_reports, branch))}
    for statement, branch in _branches(after):
        text = _text(statement)
        if text in old_texts:
            lets_pass = reports_fewer and text in old_guards and _only_tells(branch)
        else:
            was_returned = f"return {text.partition('= ')[2]}" in old_texts  # Go hands on both results of a call
            lets_pass = (reports_fewer or was_returned) and bool(_DISCARDS.search(text))
        if lets_pass:
            return statement
    return None


def _branches(statements: Sequence[Statement]) -> Iterator[tuple[Statement, Sequence[Statement]]]:
    """Yield each statement with those that stand inside it."""
    for index, outer in enumerate(statements):
        end = index + 1
        while end < len(statements) and statements[end].depth > outer.depth:
            end += 1
        yield outer, statements[index + 1 : end]


def _only_tells(branch: Sequence[Statement]) -> bool:
    return bool(branch) and all(statement.is_idle or only_tells(statement) for statement in branch)


def _reports(statement: Statement) -> bool:
    return not statement.is_idle and bool(_REPORTS.search(_text(statement)))


def _text(statement: Statement) -> str:
    return " ".join(token.text for token in statement.leaves)
