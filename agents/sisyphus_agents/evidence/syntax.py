"""Which statements and functions a change touched, and where Rust keeps its tests, from the languages' grammars."""

import functools
import importlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from tree_sitter import Language, Node, Parser

from sisyphus_agents.workspace.files.diffs import Alignment

_GRAMMARS = {
    **dict.fromkeys([".py"], ("python", "language")),
    **dict.fromkeys([".js", ".jsx", ".cjs", ".mjs"], ("javascript", "language")),
    **dict.fromkeys([".ts", ".cts", ".mts"], ("typescript", "language_typescript")),
    ".tsx": ("typescript", "language_tsx"),
    ".go": ("go", "language"),
    ".rs": ("rust", "language"),
}
_LARGEST = 2_000_000
_FUNCTION = re.compile(
    r"(generator_)?function_(definition|declaration|item|expression)|method_(definition|declaration)"
)
_BODIES = re.compile(r"(statement_)?block|statement_list|module|program|\w+_case|switch_default")
_NEVER_RUNS = re.compile(r"comment|type_(annotation|parameters|arguments|alias_declaration)|interface_declaration")
_NO_STATEMENT = re.compile(r".*(_definition|import.*|_case|_list)|(pass|export|empty|global|nonlocal)_statement")


@dataclass
class Function:
    name: str  # empty for what stands outside any function
    line: int
    tokens: list[bytes] = field(default_factory=list)
    first: int = 0  # the line of its first statement
    changed: set[int] = field(default_factory=set)  # the lines on which its changed statements begin


@dataclass
class Parsed:
    functions: list[Function]
    lines: dict[int, list[bytes]]  # the tokens of each line that has code
    owners: dict[int, set[tuple[int, int]]]  # by line: the index of a function, and the line of a statement


def can_parse(path: str, data: bytes | None) -> bool:
    return os.path.splitext(path)[1].lower() in _GRAMMARS and len(data or b"") <= _LARGEST


def parse(path: str, data: bytes | None) -> Parsed:
    """Without comments, docstrings, types and the choice of quotes, none of which changes what runs."""
    parsed = Parsed([Function("", 1)], {}, {})
    todo = [(_tree(path, data or b""), 0, 0)]
    while todo:
        node, function, statement = todo.pop()
        line = node.start_point[0] + 1
        if _is_inert(node, path):
            continue
        if _FUNCTION.fullmatch(node.type) or _is_named_arrow(node):
            name = node.child_by_field_name("name") or (node.parent and node.parent.child_by_field_name("name"))
            if name or not function:  # an unnamed one inside a function is part of it
                parsed.functions.append(Function(_text(name) if name else "a function", line))
                function, statement = len(parsed.functions) - 1, 0
        elif _is_statement(node):
            statement = line
            parsed.functions[function].first = parsed.functions[function].first or line
        if node.child_count and node.type != "string_content":
            todo += [(child, function, statement) for child in reversed(node.children)]
        elif (token := node.text or b"") not in (b",", b";", b"(", b")"):
            token = token.replace(b"'", b'"').replace(b"\r\n", b"\n")
            parsed.functions[function].tokens.append(token)
            parsed.lines.setdefault(line, []).append(token)
            parsed.owners.setdefault(line, set()).add((function, statement))
    return parsed


def mark_changes(old: Parsed, new: Parsed) -> None:
    """Fills in `changed` for each function of `new`."""
    numbers = list(new.lines)
    rows = [[repr(tokens) for tokens in side.lines.values()] for side in (old, new)]
    for tag, _, _, start, end in Alignment(*rows).get_opcodes():
        for number in numbers[start:end] if tag != "equal" else ():
            for index, statement in new.owners[number]:
                new.functions[index].changed |= {statement} - {0}


def split_rust(data: bytes) -> tuple[bytes, bytes]:
    """A file's code, with empty lines in place of its tests, and its tests."""
    code, tests, done = [], [], 0
    for start, end in _rust_tests(_tree("a.rs", data)):
        code += [data[done:start], b"\n" * data.count(b"\n", start, end)]
        tests.append(data[start:end])
        done = end
    return b"".join([*code, data[done:]]), b"\n".join(tests)


def _rust_tests(root: Node) -> Iterator[tuple[int, int]]:
    attributes: list[Node] = []
    for node in root.children:
        if node.type == "attribute_item":
            attributes.append(node)
        elif "comment" not in node.type:
            if any(re.match(r"#\[(cfg\((all\()?test\b|(\w+::)?(rs)?test\b)", _text(one)) for one in attributes):
                yield attributes[0].start_byte, node.end_byte
            attributes = []


def _tree(path: str, data: bytes) -> Node:
    return Parser(_language(*_GRAMMARS[os.path.splitext(path)[1].lower()])).parse(data).root_node


@functools.cache
def _language(package: str, function: str) -> Language:
    return Language(getattr(importlib.import_module(f"tree_sitter_{package}"), function)())


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _is_inert(node: Node, path: str) -> bool:
    if _NEVER_RUNS.fullmatch(node.type) or node.type.endswith("_comment"):
        return True
    if node.type == "expression_statement" and node.child_count:
        return node.children[0].type in ("string", "concatenated_string", "ellipsis")
    if node.type in ("type", "->") and path.endswith(".py"):
        return True
    return node.type == ":" and bool(node.next_sibling and node.next_sibling.type == "type")


def _is_named_arrow(node: Node) -> bool:
    return node.type == "arrow_function" and bool(node.parent and node.parent.child_by_field_name("name"))


def _is_statement(node: Node) -> bool:
    if node.type == "elif_clause":
        return True
    in_body = node.is_named and node.parent is not None and _BODIES.fullmatch(node.parent.type)
    return bool(in_body) and not _NO_STATEMENT.fullmatch(node.type)
