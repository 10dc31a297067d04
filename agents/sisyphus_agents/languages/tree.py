"""A parsed file, seen through its language's query and as a flat list of the tokens that matter."""

import hashlib
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple, Protocol, TypeVar

from tree_sitter import Node, QueryCursor

from sisyphus_agents.languages.language import Language, text_of

_ALWAYS_TRANSPARENT = frozenset({"parenthesized_expression", "expression_statement"})
_QUOTED = re.compile(r"""(?s)(\w*)('''|\"\"\"|['"`])(.*)\2""")


class Range(Protocol):
    @property
    def start(self) -> int: ...

    @property
    def end(self) -> int: ...


class Token(NamedTuple):
    """A leaf, or the start of a larger node. Their order and depths give the shape of the tree."""

    start: int
    end: int
    depth: int
    kind: str
    text: str  # empty for a larger node

    @property
    def is_name(self) -> bool:
        return self.kind.endswith(("identifier", "constant", "name", "word")) and bool(self.text)


class Part(NamedTuple):
    """A node that the query captured, from its first decorator on."""

    start: int
    end: int
    role: str
    node: Node
    name: Node | None = None
    body: Node | None = None

    @property
    def title(self) -> str:
        text = text_of(self.name)
        quoted = _QUOTED.fullmatch(text)
        return re.sub(r"""\\(['"`\\])""", r"\1", quoted[3]) if quoted else " ".join(text.split())


class Tree:
    def __init__(self, language: Language, data: bytes, root: Node) -> None:
        self.language = language
        self.data = data
        self.root = root
        self._by_name: dict[str, dict[str, list[Part]]] = {}
        self._parts: dict[tuple[str, ...], list[Part]] = {}

    @cached_property
    def _matches(self) -> dict[str, list[dict[str, list[Node]]]]:
        by_capture = defaultdict(list)
        for _, match in QueryCursor(self.language.compiled_query).matches(self.root):
            for capture in match:
                by_capture[capture].append(match)
        for role in ("test", "test_module"):
            for match in by_capture[f"marks_{role}"]:
                if marked := _decorated_by(match[f"marks_{role}"][0]):
                    by_capture[role].append({role: [marked], "name": marked.children_by_field_name("name")})
        return by_capture

    def matches(self, capture: str) -> list[dict[str, list[Node]]]:
        return self._matches.get(capture, [])

    def nodes(self, *captures: str) -> list[Node]:
        found = {node.id: node for capture in captures for match in self.matches(capture) for node in match[capture]}
        return sorted(found.values(), key=lambda node: (node.start_byte, -node.end_byte))

    def ids(self, *captures: str) -> set[int]:
        return {node.id for node in self.nodes(*captures)}

    def parts(self, *captures: str) -> list[Part]:
        """Return what these captures found, in order. Of two matches of one node, that with a name is kept."""
        if captures not in self._parts:
            self._parts[captures] = self._find_parts(captures)
        return self._parts[captures]

    def parts_in(self, outer: Part, *captures: str) -> list[Part]:
        return _within(self.parts(*captures), outer.start, outer.end)

    def _find_parts(self, captures: tuple[str, ...]) -> list[Part]:
        found: dict[int, Part] = {}
        for capture in captures:
            for match in self.matches(capture):
                node = match[capture][0]
                name = match["name"][0] if match.get("name") else None
                body = match["body"][0] if "body" in match else None
                if node.id not in found or (name and not found[node.id].name):
                    start = self._decorated_starts.get(node.id, node.start_byte)
                    found[node.id] = Part(start, node.end_byte, capture, node, name, body)
        return in_order(found.values())

    @cached_property
    def suites(self) -> dict[int, list[Node]]:
        """The groups that tests name in their own headings, by the id of the test's node."""
        return {match["test"][0].id: match["suite"] for match in self.matches("suite")}

    def named(self, capture: str, name: str) -> list[Part]:
        if capture not in self._by_name:
            self._by_name[capture] = defaultdict(list)
            for part in self.parts(capture):
                self._by_name[capture][part.title].append(part)
        return self._by_name[capture].get(name, [])

    @cached_property
    def tests_by_offset(self) -> dict[int, Part]:
        return {part.start: part for part in self.parts("test")}

    @cached_property
    def _decorated_starts(self) -> dict[int, int]:
        decorators = self.ids("decorator")
        comments = self.ids("comment")
        starts = {}
        for parent in self.nodes("decorated"):
            start = None
            for child in parent.named_children:
                if child.id in decorators:
                    start = child.start_byte if start is None else start
                elif start is not None and child.id not in comments:
                    starts[child.id] = start
                    start = None
        return starts

    @cached_property
    def tokens(self) -> list[Token]:
        """The file without its comments, annotations and layout."""
        ignored = self.ids("comment", "inert")
        strings = self.ids("string")
        blocks = self.ids("block")
        significant = self.ids("significant")
        transparent = self.language.transparent | _ALWAYS_TRANSPARENT
        tokens = []
        todo = [(child, 0) for child in reversed(self.root.children)]
        while todo:
            node, depth = todo.pop()
            kind = node.type
            if (node.id in ignored or kind in self.language.layout) and node.id not in significant:
                continue
            if node.id in strings:
                tokens.append(Token(node.start_byte, node.end_byte, depth, "string", _plain_string(self.text(node))))
                continue
            if node.id in blocks:
                depth += 1
            elif not node.child_count or kind.endswith(("_content", "heredoc_body")):
                tokens.append(Token(node.start_byte, node.end_byte, depth, kind, self.text(node)))
                continue
            elif kind not in transparent:
                tokens.append(Token(node.start_byte, node.end_byte, depth, kind, ""))
                depth += 1
            todo += [(child, depth) for child in reversed(node.children)]
        return tokens

    def tokens_in(self, start: int, end: int) -> list[Token]:
        return _within(self.tokens, start, end)

    def text(self, node: Node) -> str:
        return self.data[node.start_byte : node.end_byte].replace(b"\r\n", b"\n").decode(errors="surrogateescape")

    @cached_property
    def _line_ends(self) -> list[int]:
        return [found.start() for found in re.finditer(b"\n", self.data)] + [len(self.data)]

    def line_at(self, offset: int) -> int:
        return bisect_left(self._line_ends, offset) + 1

    def line_text(self, line: int) -> str:
        """Return a line without its margins. One of a minified file is cut short."""
        start = self._line_ends[line - 2] + 1 if line > 1 else 0
        end = min(self._line_ends[line - 1], start + 1000)
        return self.data[start:end].decode("utf-8-sig", errors="replace").strip()


def _decorated_by(decorator: Node) -> Node | None:
    node: Node | None = decorator
    while node and (node.type == decorator.type or node.is_extra):
        node = node.next_named_sibling
    return node


def _plain_string(text: str) -> str:
    quoted = _QUOTED.fullmatch(text)
    if not quoted:
        return text
    prefix = quoted[1].lower().replace("u", "")
    content = quoted[3] if "r" in prefix else re.sub(r"""\\(['"`])""", r"\1", quoted[3])
    return f'{prefix}"{content}"'


def fingerprint(tokens: Sequence[Token], without: Node | None = None) -> str:
    """Return a digest of tokens that does not depend on where they stand, leaving out those of one node."""
    if without:
        tokens = [token for token in tokens if token.start < without.start_byte or token.end > without.end_byte]
    base = tokens[0].depth if tokens else 0
    text = "\0".join(f"{token.depth - base} {token.text or token.kind}" for token in tokens)
    return hashlib.blake2b(text.encode(errors="surrogateescape"), digest_size=10).hexdigest()


def in_order(parts: Iterable[Part]) -> list[Part]:
    return sorted(parts, key=lambda part: (part.start, -part.end))


Outer = TypeVar("Outer", bound=Range)


def _within(ranges: list[Outer], start: int, end: int) -> list[Outer]:
    first = bisect_left(ranges, start, key=lambda found: found.start)
    last = bisect_left(ranges, end, key=lambda found: found.start)
    return [found for found in ranges[first:last] if found.end <= end]


def innermost(outers: Sequence[Outer], inners: Iterable[Range]) -> list[Outer | None]:
    """Return, for each inner range, the smallest other range that holds it. Both come in the order of the file."""
    found: list[Outer | None] = []
    opened: list[Outer] = []
    waiting = list(reversed(outers))
    for inner in inners:
        while waiting and waiting[-1] is not inner and _opens_before(waiting[-1], inner):
            opened.append(waiting.pop())
        while opened and opened[-1].end < inner.end:
            opened.pop()
        found.append(opened[-1] if opened else None)
    return found


def _opens_before(outer: Range, inner: Range) -> bool:
    return outer.start < inner.start or (outer.start == inner.start and outer.end >= inner.end)
