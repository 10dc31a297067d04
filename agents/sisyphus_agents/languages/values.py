"""Reads the values that code spells out: the inputs and answers of tests, and the canned answers of functions."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

from tree_sitter import Node

from sisyphus_agents.languages.language import Definition, text_of
from sisyphus_agents.languages.model import Function
from sisyphus_agents.languages.source import Source
from sisyphus_agents.languages.tree import Token, Tree

_VALUE = re.compile(r"""(?s)\w*"(.*)"|(\d[\d.]*)""")
_TRUTH = frozenset({"true", "false", "True", "False"})
_EMPTY = frozenset({"[", "]", "None", "nil", "null", "undefined"})
_ARGUMENTS = frozenset({"arguments", "argument_list", "token_tree"})
_CALLBACK = re.compile(r"function|lambda|func_literal|closure")
# What asks whether an input is, holds, starts with or ends with the value after it.
_MATCHING = re.compile(
    r"(?i)===?|-eq|=~|case|when|in|(equals|contains|includes?|(starts?|ends?)_?with|has(prefix|suffix))\??"
    r"|str(n?cmp|str)"
)
_AFTER_A_KEY = frozenset({":", "=>", "->", "==", "==="})
_COMPUTING = frozenset({"+", "*", "/", "//", "%", ".", "<", ">", "<=", ">=", "!=", "!==", "-"})
_FARTHEST_ANSWER = 8  # tokens


class Call(NamedTuple):
    name: str
    arguments: tuple[str, ...]  # only their values and brackets


class Lookup(NamedTuple):
    """A fixed answer for one input, as a condition, a case of a switch or an entry of a table gives it."""

    key: str
    answer: str

    @property
    def answers_yes_or_no(self) -> bool:
        return self.answer in _TRUTH


def value_of(token: Token) -> str | None:
    """Return a number, or a string without its quotes."""
    match = _VALUE.fullmatch(token.text)
    return match[match.lastindex or 0] if match else None


def values_in(tokens: Iterable[Token]) -> list[str]:
    return [value for value in map(value_of, tokens) if value is not None]


def calls_in(tree: Tree, tokens: Sequence[Token]) -> Iterator[Call]:
    """Yield the calls whose arguments are spelt out, as in `fee(1500)`."""
    for name, following in pairwise(tokens):
        if name.is_name and following.kind in _ARGUMENTS:
            inside = tree.tokens_in(following.start, following.end)
            given = takewhile(lambda token: not _CALLBACK.search(token.kind), inside)
            arguments = tuple(token.text for token in given if _is_constant(token) or token.text == "[")
            if arguments:
                yield Call(name.text, arguments)


def cases_in(source: Source) -> Iterator[list[str]]:
    """Yield the values of each assertion, and of each row of a table."""
    tree = source.tree
    rows = [row for table in tree.nodes("table", "data") for row in table.named_children]
    for node in [*rows, *tree.nodes("assertion", "failure", "row")]:
        yield values_in(tree.tokens_in(node.start_byte, node.end_byte))


def lookups_in(tokens: Iterable[Token]) -> list[Lookup]:
    leaves = [token for token in tokens if token.text]
    lookups = []
    for index, token in enumerate(leaves):
        key = value_of(token)
        if key and _is_key(leaves, index) and (answer := _answer_after(leaves, index)) is not None:
            lookups.append(Lookup(key, answer))
    return lookups


def keys_in(tokens: Iterable[Token]) -> list[str]:
    """Return the values that these tokens look for, whatever is then done."""
    leaves = [token for token in tokens if token.text]
    return [key for index, token in enumerate(leaves) if (key := value_of(token)) and _is_key(leaves, index)]


def ignores_its_input(source: Source, function: Function) -> bool:
    """Say whether a function has parameters, and all that it does is to give a number, a text or a truth value."""
    said = _tokens_of_body(source, function)
    return len(said) == 1 and _is_constant(said[0]) and takes_input(source, function)


def only_returns_itself(source: Source, function: Function) -> bool:
    """Say whether a method has parameters, and all that it does is to return its own object."""
    said = [token.text for token in _tokens_of_body(source, function)]
    return said in (["this"], ["self"]) and bool(unused_parameters(source, function))


def gives_a_constant(source: Source, function: Function) -> bool:
    """Say whether all that a function does is to give one value, which may be an empty one."""
    said = _tokens_of_body(source, function)
    return len(function.statement_lines) == 1 and all(_is_constant(token) or token.text in _EMPTY for token in said)


def takes_input(source: Source, function: Function) -> bool:
    definition = source.outline.definitions.get(function.offset)
    return bool(definition and text_of(_parameters(definition)).strip("() ") not in ("", "void"))


def _tokens_of_body(source: Source, function: Function) -> list[Token]:
    definition = source.outline.definitions.get(function.offset)
    body = source.tree.tokens_in(definition.body.start_byte, definition.body.end_byte) if definition else []
    return [token for token in body if token.text not in ("", "return", "{", "}")]


def unused_parameters(source: Source, function: Function) -> set[str]:
    """Return the parameters that a function's body never mentions, other than those that are marked as unused."""
    definition = source.outline.definitions.get(function.offset)
    parameters = _parameters(definition) if definition else None
    if not (definition and parameters):
        return set()
    tokens = source.tree.tokens_in(parameters.start_byte, parameters.end_byte)
    calls = [token for token in tokens if token.kind in _ARGUMENTS]  # in default values
    leaves = [
        token for token in tokens if token.text and not any(call.start <= token.start < call.end for call in calls)
    ]
    names = {
        token.text
        for index, token in enumerate(leaves)
        if token.kind == "identifier" and _word_at(leaves, index - 1) not in ("=", ":", ".")
    }
    return {name for name in names - words_in_body(source, function) if not name.startswith("_")}


def words_in_body(source: Source, function: Function) -> set[str]:
    """Return the words of a function's body, with those in its strings, which may interpolate a name."""
    definition = source.outline.definitions.get(function.offset)
    return set(re.findall(r"\w+", text_of(definition.body))) if definition else set()


def _parameters(definition: Definition) -> Node | None:
    heading = definition.node.child_by_field_name("declarator") or definition.node
    return heading.child_by_field_name("parameters") or heading.child_by_field_name("parameter")


def _is_constant(token: Token) -> bool:
    return token.text in _TRUTH or value_of(token) is not None


def _word_at(leaves: Sequence[Token], index: int) -> str:
    return leaves[index].text if 0 <= index < len(leaves) else ""


def _is_key(leaves: Sequence[Token], index: int) -> bool:
    earlier = _word_at(leaves, index - 2)
    before = _word_at(leaves, index - 1)
    begins_a_slice = before == "[" and _word_at(leaves, index + 1) == ":"
    if before in _COMPUTING or before == "?" or begins_a_slice:
        return False
    if before == "[" and [_word_at(leaves, index + 1), _word_at(leaves, index + 2)] == ["]", "="]:
        return index < 2 or not leaves[index - 2].is_name  # a table's entry by its index, and no assignment
    if before == "=":  # it compares only in a shell's test
        return _word_at(leaves, index + 1) in ("]", "]]")
    opens_a_pair = before == "[" and earlier in ("[", "]")
    is_compared = _MATCHING.fullmatch(before) or (_MATCHING.fullmatch(earlier) and not _is_constant(leaves[index - 1]))
    return bool(opens_a_pair or is_compared or _word_at(leaves, index + 1) in _AFTER_A_KEY)


def _answer_after(leaves: Sequence[Token], index: int) -> str | None:
    """Return the next constant, unless that is a key itself or is only a part of a calculation."""
    for later in range(index + 1, min(len(leaves), index + 1 + _FARTHEST_ANSWER)):
        token = leaves[later]
        if not _is_constant(token):
            continue
        if _word_at(leaves, later - 1) in ("==", "===") and token.text == "0":
            continue  # as after `strcmp`
        neighbours = {_word_at(leaves, later - 1), _word_at(leaves, later + 1)} - {"-"}
        is_converted = re.match("to_|into", _word_at(leaves, later + 2))
        if (neighbours & _COMPUTING and not is_converted) or _word_at(leaves, later - 1) in ("==", "===", "case"):
            return None
        return token.text if token.text in _TRUTH else value_of(token)
    return None
