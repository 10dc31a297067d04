"""Tells a change of wording from one of behaviour: a new message, a line for the log, or a name replaced throughout."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from sisyphus_agents.languages.functions import Statement
from sisyphus_agents.languages.model import Function
from sisyphus_agents.languages.source import Source
from sisyphus_agents.languages.tree import Token

# The last name before a message's text.
_TELLER = re.compile(
    r"(?i)raise|throw|panic|bail|abort|die|echo|puts|perror|stderr|cerr|log|debug|info|critical|expect|writeline"
    r"|[ef]?print(f|ln)?|(fatal|warn|warning|\w*error|\w*exception)f?"
)
_LOGGING = re.compile(
    r"(?i)(?:(?:self|this|\w)\.)?[@_]?(?:s?log|logger|logging|tracing|console(?=\.(?:debug|warn)))(?:\.|::)"
    r"(?:trace|debug|info|warn|error|exception|print)|(?:trace|debug|info|warn)!"
)
_PRINTER = re.compile(r"(?i)echo|puts|perror|warn|console|[ef]?print(f|ln)?")
_PIECE_OF_TEXT = re.compile(r"string|escape_sequence|escape_interpolation|type_conversion")
_FORMATTING = frozenset({"%", "+", ".", "format", "{", "}", "${", "#{", "`", '"'})
_BEFORE_A_BINDING = frozenset({"let", "const", "var", "mut", "for", "as", "local"})
_AFTER_A_BINDING = frozenset({"=", ":="})
_LONGEST_BINDING = 6  # tokens
_BEFORE_A_MEMBER = frozenset({".", "->", "::", "?."})


def only_rewords(old: Source, was: Function, new: Source, now: Function, renamed: Mapping[str, str]) -> bool:
    """Say whether a function does what it did, in other words. `renamed` gives the new names of other functions."""
    before = _without_logging(old.outline.statements[was.offset])
    after = _without_logging(new.outline.statements[now.offset])
    old_locals, new_locals = local_names(before), local_names(after)
    if len(before) != len(after) or len(old_locals) != len(new_locals):
        return False
    names = {**renamed, **dict(zip(old_locals, new_locals, strict=True))}
    if not _words(before).isdisjoint(set(new_locals) - set(old_locals)):
        return False  # the new name hides another
    return all(
        earlier.depth == later.depth and _gist(earlier, names) == _gist(later, {})
        for earlier, later in zip(before, after, strict=True)
    )


def _without_logging(statements: Sequence[Statement]) -> list[Statement]:
    return [statement for statement in statements if not _only_logs(statement)]


def _only_logs(statement: Statement) -> bool:
    """One that calls something else for its message may do anything."""
    text = "".join(token.text for token in statement.leaves)
    return bool(_LOGGING.match(text)) and len(_called_in(statement)) <= 1


def only_tells(statement: Statement) -> bool:
    """Say whether all that a statement does is to log or print a message."""
    words = [token.text for token in statement.leaves]
    return _only_logs(statement) or any(map(_PRINTER.fullmatch, words[:3]))


def incidental_words(source: Source) -> set[str]:
    """Return the words that a file uses and does not offer: keywords, local variables, messages and what it calls."""
    offered: set[str] = set()
    for function, statements in source.outline.statements.items():
        hidden = set(local_names(statements)) if function is not None else set()
        for statement in statements:
            offered.update(word for word in _offered_by(statement) if word not in hidden)
    in_statements = {token for own in source.outline.statements.values() for part in own for token in part.tokens}
    offered.update(token.text for token in source.tree.tokens if token not in in_statements and token.is_name)
    return {token.text for token in in_statements} - offered


def local_names(statements: Sequence[Statement]) -> list[str]:
    """Return the variables that these statements bind, in order."""
    names = []
    for statement in statements:
        leaves = statement.leaves
        called = _called_in(statement)
        for index, token in enumerate(leaves[:_LONGEST_BINDING]):
            earlier = [leaf.text for leaf in leaves[:index]]
            is_declared = bool(earlier) and earlier[-1] in _BEFORE_A_BINDING
            is_assigned = index + 1 < len(leaves) and leaves[index + 1].text in _AFTER_A_BINDING
            if token.is_name and (is_declared or is_assigned) and _BEFORE_A_MEMBER.isdisjoint(earlier):
                names.append(token.text)
            if token.text in _AFTER_A_BINDING or token in called:
                break
    return list(dict.fromkeys(names))


def _words(statements: Sequence[Statement]) -> set[str]:
    return {token.text for statement in statements for token in statement.leaves}


def _offered_by(statement: Statement) -> Iterator[str]:
    if _message_in(statement.tokens):
        return
    called = _called_in(statement)
    for token in statement.leaves:
        if (token.is_name and token not in called) or _PIECE_OF_TEXT.search(token.kind):
            yield token.text


def _called_in(statement: Statement) -> set[Token]:
    return {token for token, after in pairwise(statement.tokens) if after.kind in ("arguments", "argument_list")}


def _message_in(tokens: Sequence[Token]) -> Token | None:
    """Return the start of the text that a statement raises, logs or prints."""
    names: list[str] = []
    for token in tokens:
        if _PIECE_OF_TEXT.search(token.kind):
            is_told = bool(names) and (_TELLER.fullmatch(names[-1]) or names[-2:] == ["errors", "New"])
            return token if is_told else None
        if token.text not in _FORMATTING and token.text not in ("", "new"):
            names.append(token.text)
    return None


def _gist(statement: Statement, names: Mapping[str, str]) -> list[str]:
    """Return a statement under these new names. Of a message, only the values that it shows count."""
    message = _message_in(statement.tokens)
    if message is None:
        return [names.get(token.text, token.text) or token.kind for token in statement.tokens]
    words = []
    for token in statement.leaves:
        is_key = token.kind == "string" and token != message and " " not in token.text
        if _PIECE_OF_TEXT.search(token.kind) and not is_key:
            words += re.findall(r"[{$]([a-zA-Z_]\w*)", token.text)
        elif token.text not in _FORMATTING:
            words.append(token.text)
    return [names.get(word, word) for word in words]
