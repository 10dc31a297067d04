"""Finds a file's functions, and the statements of each."""

import hashlib
import re
from collections import defaultdict
from typing import NamedTuple

from sisyphus_agents.languages.language import Definition
from sisyphus_agents.languages.model import Function
from sisyphus_agents.languages.tree import Part, Token, Tree, fingerprint, in_order, innermost


class Statement(NamedTuple):
    line: int
    fingerprint: str  # of its own tokens and its depth, without the statements inside it
    is_idle: bool
    depth: int
    tokens: list[Token]

    @property
    def leaves(self) -> list[Token]:
        return [token for token in self.tokens if token.text]


class Outline:
    """A file's functions. What stands outside them all is kept under the key None."""

    def __init__(self, path: str, tree: Tree) -> None:
        self._path = path
        self._tree = tree
        self._parts = _function_parts(tree)
        self._tokens: dict[int | None, list[Token]] = defaultdict(list)
        for token, owner in zip(tree.tokens, innermost(self._parts, tree.tokens), strict=True):
            self._tokens[_key(owner)].append(token)
        self.statements = self._statements_by_function()
        self.definitions = {_key(part): Definition(part.node, part.body) for part in self._parts if part.body}
        names = _qualified_names(tree, self._parts)
        tests = innermost(tree.parts("test", "test_module"), self._parts)
        self.functions = tuple(
            self._function(part, names[part.node.id], is_test=test is not None)
            for part, test in zip(self._parts, tests, strict=True)
        )

    def heading(self, function: Function) -> str:
        """Return what stands before its body, with its types."""
        definition = self.definitions.get(function.offset)
        if definition is None:
            return ""
        return self._tree.data[definition.node.start_byte : definition.body.start_byte].decode(errors="replace")

    def interface(self, function: Function) -> tuple[str, bool]:
        """Return what its callers depend on: its heading, and whether it is a generator."""
        yields = any(token.text == "yield" for token in self._tokens[function.offset])
        return "".join(self.heading(function).split()), yields

    def _function(self, part: Part, name: str, is_test: bool) -> Function:
        offset = part.node.start_byte
        lines = sorted({statement.line for statement in self.statements[offset] if not statement.is_idle})
        digest = hashlib.blake2b(f"{self._path}:{offset}".encode(errors="replace"), digest_size=4).hexdigest()
        return Function(
            name=name,
            first_line=self._tree.line_at(part.start),
            line=self._tree.line_at(part.name.start_byte if part.name else offset),
            last_line=self._tree.line_at(part.end - 1),
            statement_lines=tuple(lines),
            does_something=bool(lines),
            is_test=is_test,
            fingerprint=fingerprint(self._tokens[offset], without=part.name),
            marker=f"sisyphus-crash-{digest}-{re.sub(r'[^A-Za-z0-9_.]', '_', name)}",
            offset=offset,
        )

    def _statements_by_function(self) -> dict[int | None, list[Statement]]:
        parts = _statement_parts(self._tree, self._parts)
        own_tokens = defaultdict(list)
        holders = in_order([*parts, *self._parts])
        for token, holder in zip(self._tree.tokens, innermost(holders, self._tree.tokens), strict=True):
            if holder and holder.role == "statement":
                own_tokens[holder.node.id].append(token)
        idle = self._tree.ids("idle")
        statements = defaultdict(list)
        for part, owner in zip(parts, innermost(self._parts, parts), strict=True):
            if tokens := own_tokens[part.node.id]:
                around = self._tokens[_key(owner)]
                depth = tokens[0].depth - (around[0].depth if owner and around else 0)
                line = self._tree.line_at(part.start)
                statement = Statement(line, f"{depth} {fingerprint(tokens)}", part.node.id in idle, depth, tokens)
                statements[_key(owner)].append(statement)
        return statements


def _key(function: Part | None) -> int | None:
    return function.node.start_byte if function else None


def _function_parts(tree: Tree) -> list[Part]:
    parts = tree.parts("function")
    return [part for part, outer in zip(parts, innermost(parts, parts), strict=True) if part.name or not outer]


def _statement_parts(tree: Tree, functions: list[Part]) -> list[Part]:
    blocks = tree.nodes("block")
    nodes = [child for block in blocks for child in block.named_children]
    nodes += [function.body for function in functions if function.body]
    nodes += tree.nodes("statement")
    others = tree.ids("block", "comment", "inert", "decorator") | {function.node.id for function in functions}
    kept = {node.id: node for node in nodes if node.id not in others}
    return in_order(Part(node.start_byte, node.end_byte, "statement", node) for node in kept.values())


def _qualified_names(tree: Tree, functions: list[Part]) -> dict[int, str]:
    parts = in_order([*tree.parts("scope"), *functions])
    receivers = {match["function"][0].id: tree.text(match["receiver"][0]) for match in tree.matches("receiver")}
    names: dict[int, str] = {}
    prefixes: dict[int, str] = {}
    for part, outer in zip(parts, innermost(parts, parts), strict=True):
        prefix = prefixes[outer.node.id] if outer else ""
        if receiver := receivers.get(part.node.id):
            prefix += re.sub(r"\[.*|[^\w]", "", receiver) + "."
        name = prefix + (part.title.replace("::", ".") or "(anonymous)")
        names[part.node.id] = name
        prefixes[part.node.id] = f"{name}." if part.name else prefix
    return names
