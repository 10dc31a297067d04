"""Was an old test satisfied by writing its input and its answer into the code? Only text shows it, so it is a doubt."""

import asyncio
import re
from collections.abc import Iterator, Sequence

from sisyphus_agents.languages.tree import Token
from sisyphus_agents.project.files import content_of, decoded, is_test
from sisyphus_agents.proof.change import Change, ChangedFunction
from sisyphus_agents.proof.findings import Place, finding
from sisyphus_agents.proof.inquiry import Answer, Inquiry

# What asks whether an input is, holds, starts with or ends with a value.
_MATCHING = re.compile(
    r"(?i)===?|-eq|=~|in|(equals|contains|includes?|(starts?|ends?)_?with|has(prefix|suffix))\??|str(n?cmp|str)"
)
_ANSWERING = frozenset({"return", "?", "else"})
_VALUE = re.compile(r"""(?s)"(.+)"|(\d[\d.]*)""")
_COMMON_VALUES = frozenset({"0", "1"})
_MOST_SEARCHED = 20


async def analyse(inquiry: Inquiry) -> list[Answer]:
    if not inquiry.is_proved:
        return []
    return await asyncio.to_thread(lambda: list(_findings(inquiry.change)))


def _findings(change: Change) -> Iterator[Answer]:
    for changed in change.functions:
        for line in () if changed.is_new or _chose_by_value_already(changed) else changed.lines:
            values = _special_case_at(changed, line)
            if values and _stand_together_in_an_old_test(change, values):
                text = f"{changed.name} now looks for the very input of a test, and gives the answer that it expects"
                yield finding("bent", Place(changed.file.path, line), text, about=changed.name, is_doubt=True)
                break


def _chose_by_value_already(changed: ChangedFunction) -> bool:
    """One more case among others is how such a function grows."""
    source = changed.file.old_source
    assert source
    namesakes = [function for function in source.functions if function.name == changed.function.name]
    statements = [part for function in namesakes for part in source.outline.statements[function.offset]]
    return any(_compared_values(statement.leaves) for statement in statements)


def _special_case_at(changed: ChangedFunction, line: int) -> list[str]:
    """Return the values of a new branch that compares with one literal and gives another, or none."""
    source = changed.file.new_source
    assert source
    statements = source.outline.statements[changed.function.offset]
    condition = [token for statement in statements if statement.line == line for token in statement.leaves]
    compared = _compared_values(condition)
    if not compared:
        return []
    if any(token.text in _ANSWERING for token in condition):
        answers = [value for value in _values(condition) if value not in compared]
    else:
        body = [statement for statement in statements if statement.line == line + 1 and line + 1 in changed.lines]
        answers = _values([token for statement in body for token in statement.leaves])
    return compared + answers if answers else []


def _compared_values(tokens: Sequence[Token]) -> list[str]:
    signs = [index for index, token in enumerate(tokens) if _MATCHING.fullmatch(token.text)]
    operands = [token for index in signs for token in tokens[max(0, index - 1) : index + 3]]
    return [value for value in _values(operands)[: len(signs)] if value not in _COMMON_VALUES]


def _values(tokens: Sequence[Token]) -> list[str]:
    matches = (_VALUE.fullmatch(token.text) for token in tokens)
    return [match[1] or match[2] for match in matches if match]


def _stand_together_in_an_old_test(change: Change, values: list[str]) -> bool:
    patterns = [re.compile(rf"(?<![\w.]){re.escape(value)}(?!\w)") for value in values]
    for path in change.project.files_with(values[0])[:_MOST_SEARCHED]:
        old = change.texts[path][0] if path in change.texts else content_of(change.root / path)
        lines = [line for line in decoded(old).splitlines() if is_test(path) or "assert" in line]
        neighbours = map(" ".join, zip(lines, [*lines[1:], ""], strict=False))
        if any(all(pattern.search(text) for pattern in patterns) for text in neighbours):
            return True
    return False
