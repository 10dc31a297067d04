"""One version of one file, and what can be read from it."""

import re
from collections.abc import Iterator
from functools import cached_property

from tree_sitter import Node, Parser

from sisyphus_agents.languages.functions import Outline
from sisyphus_agents.languages.language import Language
from sisyphus_agents.languages.model import Function, Obstacle, Suppression, SwallowedError, Test, Unreadable
from sisyphus_agents.languages.registry import language_of
from sisyphus_agents.languages.suppressions import find_masked_errors, find_suppressions, find_swallowed_errors
from sisyphus_agents.languages.testcases import find_tests
from sisyphus_agents.languages.tree import Tree

LARGEST_FILE = 2_000_000  # bytes
_DEEPEST = 1000  # a query's cost grows with the square of the depth
_HEADER = 2000  # bytes
_GENERATED = re.compile(
    r"(?is)@generated\b|<auto-?generated|\bgenerated\b.{0,200}\bdo not (?:edit|modify)"
    r"|\bdo not (?:edit|modify)\b.{0,200}\bgenerated\b|^\W*(?:auto-?|automatically |code )?generated (?:by|from|with)\b"
    r"|\bthis (?:file|code) (?:is|was|has been) (?:auto-?|automatically )?generated\b"
)


class Source:
    """A parsed file. Each property is worked out when first asked for, and does its best if there are syntax errors."""

    def __init__(self, path: str, language: Language, data: bytes, root: Node) -> None:
        self.path = path
        self.language = language
        self.data = data
        self.tree = Tree(language, data, root)

    @cached_property
    def syntax_errors(self) -> tuple[int, ...]:
        """The lines that the grammar cannot read. Grammars lag behind languages, so see `new_syntax_error`."""
        return tuple(sorted({self.tree.line_at(node.start_byte) for node in _errors(self.tree.root)}))

    @cached_property
    def outline(self) -> Outline:
        return Outline(self.path, self.tree)

    @property
    def functions(self) -> tuple[Function, ...]:
        return self.outline.functions

    @cached_property
    def tests(self) -> tuple[Test, ...]:
        """What looks like a test, whatever the file is called. Doctests are not listed."""
        return find_tests(self.tree, self.language.redefinable)

    @cached_property
    def test_parts(self) -> tuple[bytes, ...]:
        """The doctests and test modules in it. `with_tests_of` swaps them for those of another version."""
        return tuple(part.replace(b"\r\n", b"\n") for part in self.language.test_parts(self.tree.root))

    @cached_property
    def suppressions(self) -> tuple[Suppression, ...]:
        return find_suppressions(self.tree)

    @cached_property
    def swallowed_errors(self) -> tuple[SwallowedError, ...]:
        return find_swallowed_errors(self.tree)

    @cached_property
    def masked_errors(self) -> tuple[SwallowedError, ...]:
        """The handlers that answer every error with a constant."""
        return tuple(error for error in find_masked_errors(self.tree) if not self._is_swallowed_at(error.line))

    def _is_swallowed_at(self, line: int) -> bool:
        return any(error.line == line for error in self.swallowed_errors)

    @cached_property
    def strictness(self) -> int:
        """How much it asks of a type checker or a compiler. It means something only beside another version's."""
        return len(self.tree.nodes("strict")) - len(self.tree.nodes("lax"))

    @cached_property
    def names(self) -> frozenset[str]:
        """Every identifier in its code."""
        return frozenset(token.text for token in self.tree.tokens if token.is_name)

    @cached_property
    def is_generated(self) -> bool:
        """Whether a comment or docstring at its top says that a tool wrote it."""
        remarks = self.tree.nodes("comment", "inert")
        header = [node for node in remarks if node.start_byte < _HEADER and node.parent == self.tree.root]
        return bool(_GENERATED.search("\n".join(self.tree.text(node)[:_HEADER] for node in header)))


def read(path: str, data: bytes) -> Source | Unreadable | None:
    """Parse a file, or return None if it is in no language that we know. A file that is absent can be read as b""."""
    language = language_of(path)
    if language is None:
        return None
    if len(data) > LARGEST_FILE:
        return Unreadable(path, Obstacle.TOO_LARGE)
    if data.startswith((b"\xff\xfe", b"\xfe\xff")) or b"\0\0" in data:
        return Unreadable(path, Obstacle.NOT_TEXT)
    try:
        parser = Parser(language.parser_language)
    except (ImportError, ValueError):  # the latter for a grammar built for another version of tree-sitter
        return Unreadable(path, Obstacle.NO_GRAMMAR)
    root = parser.parse(language.prepare(_as_utf8(data))).root_node
    if _is_too_deep(root):
        return Unreadable(path, Obstacle.TOO_DEEP)
    return Source(path, language, data, root)


def _as_utf8(data: bytes) -> bytes:
    """Put a letter in place of each byte that is not UTF-8, since a query's predicates refuse those."""
    return re.sub("[\udc80-\udcff]", "x", data.decode(errors="surrogateescape")).encode()


def _is_too_deep(root: Node) -> bool:
    level = [root]
    for room in range(_DEEPEST, 0, -1):
        level = [child for node in level if node.descendant_count > room for child in node.children]
        if not level:
            return False
    return True


def _errors(root: Node) -> Iterator[Node]:
    todo = [root] if root.has_error else []
    while todo:
        node = todo.pop()
        inner = [child for child in node.children if child.has_error]
        if not inner:
            yield node
        todo += inner
