"""What the module of a language provides."""

import importlib
from functools import cached_property
from typing import NamedTuple

import tree_sitter
from tree_sitter import Node

from sisyphus_agents.languages.model import Limit, Silenced


class Edit(NamedTuple):
    start: int
    end: int
    text: str


class Directive(NamedTuple):
    """A kind of suppression, as a pattern that is looked for in each `@comment` and `@directive`.

    The group `rule` matches if it names a rule, `file` if it covers the file, and `expects` if it needs an error.
    To remove it, the group `cut` is replaced, or the whole match if there is no such group.
    """

    silences: Silenced
    pattern: str
    replacement: str = ""
    is_cast: bool = False
    covers_file_at_top: bool = False  # it covers the file if no code comes before it


class Definition(NamedTuple):
    """A function's node, and that of its body."""

    node: Node
    body: Node


class Language:
    """A grammar, a query that says what its nodes mean, and the edits that rewrite its functions.

    The query uses these captures. Those that start with `_` only serve its predicates.

    - `@function`, with `@name` and `@body` where it has them. `@scope`, with `@name`, qualifies the names inside it.
    - `@decorator` belongs to the node that follows it, and `@decorated` is the parent of both.
    - `@block` has statements as its children. `@statement` is any other, and `@idle` is one that does nothing.
    - `@comment` and `@inert` never change what runs. `@string` is a plain literal, whose quotes do not matter.
    - `@significant` is a token that matters here, though it is a comment or is listed in `layout`.
    - `@test` and `@group`, with `@name`. `@test_module` is test code in a product file.
    - `@marks_test` and `@marks_test_module` are decorators that make the node after them one of those.
    - `@skip`, `@skip_if`, `@xfail` and `@only` mark the test or group around them. `@file_mark` holds the file's marks.
    - `@conditional` is code that may not run. `@receiver` and `@suite` qualify a function and a test from within.
    - `@assertion` must hold, and `@failure` is a condition under which a test fails.
    - `@table` has cases as its children, and `@row` is one case. `@data` is a table that has a `@name`.
    - `@guarded` is code whose failures are caught. `@mock` names what a test replaces.
    - `@directive` is code that may be a suppression. `@cast` silences types, and its `@cut` is what removes it.
      One with a `@type` says what the value is, and so counts as naming its rule. An `@assumption` is an everyday one.
    - `@strict` gives a checker more to check, as a type does. `@lax` takes some away, as the type `any` does.
    - `@handler` catches every error. It is empty if its `@body` holds only comments and `@nothing`.
    """

    name: str
    grammar: str  # the package, and the function in it
    query: str
    directives: tuple[Directive, ...] = ()
    limits: tuple[Limit, ...] = ()
    compiler_warns: bool = False  # so a suppression may be all that lets its tests build
    transparent: frozenset[str] = frozenset()  # nodes that come and go with layout or annotations
    layout: frozenset[str] = frozenset("(),;")  # tokens that the shape of the tree makes redundant
    openers: frozenset[str] = frozenset()  # nodes that must stay at the start of a body
    redefinable: frozenset[str] = frozenset()  # definitions that a later one of the same name silently replaces
    crash_statement = ""  # goes at the start of a body in braces, with the marker in place of MARKER
    return_statement = ""

    @cached_property
    def parser_language(self) -> tree_sitter.Language:
        package, function = self.grammar.split(".")
        return tree_sitter.Language(getattr(importlib.import_module(package), function)())

    @cached_property
    def compiled_query(self) -> tree_sitter.Query:
        return tree_sitter.Query(self.parser_language, self.query)

    def prepare(self, data: bytes) -> bytes:
        """Return the bytes to parse in place of a file's own. Each must stay at its offset."""
        return data

    def crash(self, function: Definition, marker: str) -> list[Edit]:
        """Return the edits that make a function crash when it is called, or none if that cannot be done."""
        return self.begin_with(function, self.crash_statement.replace("MARKER", marker))

    def return_nothing(self, function: Definition) -> list[Edit]:
        """Return the edits that make a function return nothing or a zero value, or none if that cannot be done."""
        return self.begin_with(function, self.return_statement)

    def begin_with(self, function: Definition, statement: str) -> list[Edit]:
        """Put a statement first in a body in braces. The rest stays, so whatever it uses is still used."""
        children = function.body.children
        if not children or children[0].type != "{":
            return []
        last = [child for child in children if child.type in self.openers][-1:] or children
        return [Edit(last[0].end_byte, last[0].end_byte, f" {statement} ")]

    def test_parts(self, root: Node) -> list[bytes]:
        """Return the doctests and test modules of a product file."""
        return []

    def take_tests(self, code: Node, tests: Node) -> list[Edit]:
        """Return the edits that give one version of a file the test parts of another."""
        return []


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def field_text(node: Node, field: str) -> str:
    return text_of(node.child_by_field_name(field))


def wrap(node: Node, before: str, after: str) -> list[Edit]:
    return [Edit(node.start_byte, node.start_byte, before), Edit(node.end_byte, node.end_byte, after)]


def contains(body: Node, kinds: set[str], outside: set[str]) -> bool:
    """Whether a body has a node of these kinds, other than inside a node of the kinds in `outside`."""
    todo = [body]
    while todo:
        node = todo.pop()
        if node.type in kinds:
            return True
        if node.type not in outside:
            todo += node.named_children
    return False
