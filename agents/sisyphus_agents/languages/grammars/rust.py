"""Rust, with its test modules and doctests."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from sisyphus_agents.languages.language import Definition, Directive, Edit, Language, field_text, text_of
from sisyphus_agents.languages.model import Ability, Limit, Silenced

_TEST = r"#\[(\w+::)*(test|rstest|test_case|quickcheck|wasm_bindgen_test)\b"
_ONLY_IN_TESTS = r"#\[cfg\((all\(([^()]*, *)?)?test\b"
_QUERY = r"""
(function_item name: (_) @name body: (_) @body) @function
(function_signature_item name: (_) @name) @function
(closure_expression body: (_) @body) @function
(impl_item type: [(type_identifier) @name (generic_type type: (_) @name) (scoped_type_identifier) @name]) @scope
(trait_item name: (_) @name) @scope
(mod_item name: (_) @name body: (_)) @scope @group
(source_file (attribute_item) @decorator) @decorated
(declaration_list (attribute_item) @decorator) @decorated
(block (attribute_item) @decorator) @decorated
[(source_file) (block)] @block
(match_arm value: (_) @statement)
(else_clause (if_expression) @statement)
[(use_declaration) (struct_item) (enum_item) (impl_item) (trait_item) (mod_item) (const_item) (static_item)
 (type_item) (inner_attribute_item) (macro_definition)] @idle
((block . [(macro_invocation) (expression_statement (macro_invocation))] @idle .)
 (#match? @idle "^(todo|unimplemented|unreachable)!"))
[(line_comment) (block_comment)] @comment
([(attribute_item) (inner_attribute_item)] @inert @directive (#match? @inert "^#!?\\[(allow|expect)\\("))
([(attribute_item) (inner_attribute_item)] @inert (#match? @inert "^#!?\\[(doc|warn|deny|forbid|must_use)\\b"))
([(attribute_item) (inner_attribute_item)] @strict (#match? @strict "^#!?\\[(deny|forbid|must_use)\\b"))
(string_literal) @string

((attribute_item) @marks_test @marks_test_module (#match? @marks_test "^TEST"))
((attribute_item) @marks_test_module (#match? @marks_test_module "^ONLY"))
((attribute_item) @skip (#match? @skip "^#\\[(ignore\\b|cfg\\((any\\(\\)|false)\\))"))
((attribute_item) @skip_if (#match? @skip_if "^#\\[cfg_attr\\(.*\\bignore\\b"))
((macro_invocation macro: (_) @_call) @assertion (#match? @_call "(^|::)(debug_|prop_)?assert"))
((attribute_item) @row (#match? @row "^#\\[(test_)?case\\b"))
(for_expression value: [(array_expression) @table (reference_expression (array_expression) @table)])
(let_declaration pattern: (_) @name value: [(array_expression) @data (reference_expression (array_expression) @data)])
(const_item name: (_) @name value: [(array_expression) @data (reference_expression (array_expression) @data)])
((call_expression function: (identifier) @_call) @assertion (#match? @_call "^(assert|check)(_|$)"))
((let_declaration value: (call_expression function: (_) @_call) @guarded) @_let
 (#match? @_call "catch_unwind$") (#match? @_let "^let _"))
(((attribute_item) @_mark . (attribute_item)* . (function_item body: (_) @guarded))
 (#match? @_mark "^#\\[should_panic"))
(if_expression condition: (boolean_literal "false") consequence: (_) @guarded)
""".replace("TEST", _TEST.replace("\\", "\\\\")).replace("ONLY", _ONLY_IN_TESTS.replace("\\", "\\\\"))

_HAS_DEFAULT = re.compile(
    r"\(\)|bool|char|[iuf](\d+|size)|String|&('\w+ )?(str|\[[^;]*\])"
    r"|(\w+::)*(Option|Vec|VecDeque|HashMap|HashSet|BTreeMap|BTreeSet)<.*|(\w+::)*(PathBuf|Duration)",
    re.DOTALL,
)


class _Item(NamedTuple):
    """Something that can have doctests or be test code, or the file itself."""

    key: tuple[str, int]  # the same in other versions of the file
    start: int  # of its first attribute or comment
    end: int
    text: str  # of all of it if it is test code, or else empty
    docs: list[Node]

    @property
    def doctests(self) -> list[str]:
        lines = "\n".join(text_of(doc).strip()[3:].strip() for doc in self.docs)
        return re.findall(r"(?s)```.*?```", lines)


class Rust(Language):
    name = "Rust"
    grammar = "tree_sitter_rust.language"
    query = _QUERY
    directives = (
        Directive(
            Silenced.LINT,
            r"^#(?P<file>!)?\[(?:allow|(?P<expects>expect))\("
            r"(?:[^\]]*\b(?:warnings|clippy::all)\b[^\]]*|(?P<rule>[^\]]*))\]",
        ),
    )
    limits = (
        Limit(Ability.FUNCTIONS, "Rust functions and tests that are written inside a macro are not seen."),
        Limit(Ability.RETURN_NOTHING, "A Rust function cannot be emptied if its result has no known zero value."),
    )
    compiler_warns = True
    openers = frozenset({"inner_attribute_item"})
    crash_statement = 'if true { panic!("MARKER"); }'

    def return_nothing(self, function: Definition) -> list[Edit]:
        if function.node.type != "function_item":
            return []
        result = function.node.child_by_field_name("return_type")
        value = _zero_value(result) if result else ""
        return [] if value is None else self.begin_with(function, f"if true {{ return {value}; }}")

    def test_parts(self, root: Node) -> list[bytes]:
        parts = [part for item in _items(root) for part in ([item.text] if item.text else item.doctests)]
        return [part.encode(errors="surrogateescape") for part in parts]

    def take_tests(self, code: Node, tests: Node) -> list[Edit]:
        wanted = {item.key: item for item in _items(tests)}
        edits = []
        for item in _items(code):
            other = wanted.pop(item.key, None)
            if item.text:
                edits.append(Edit(item.start, item.end, other.text if other else ""))
            elif item.doctests != (other.doctests if other else []):
                docs = "".join(text_of(doc).rstrip() + "\n" for doc in other.docs) if other else ""
                edits.append(Edit(item.start, item.start, docs))
                edits += [Edit(doc.start_byte, doc.end_byte, "") for doc in item.docs]
        added = [f"\n{item.text}\n" for item in wanted.values() if item.text and item.key[0].count("/") == 1]
        return [*edits, Edit(code.end_byte, code.end_byte, "".join(added))]


def _zero_value(result: Node) -> str | None:
    name = text_of(result)
    if re.match(r"(\w+::)*Result\b", name):
        arguments = result.child_by_field_name("type_arguments")
        if arguments is None:
            return "Ok(())" if name.endswith("fmt::Result") else None
        return "Ok(Default::default())" if _has_default(arguments.named_children[0]) else None
    return "Default::default()" if _has_default(result) else None


def _has_default(result: Node) -> bool:
    members = result.named_children if result.type == "tuple_type" else [result]
    return all(_HAS_DEFAULT.fullmatch(text_of(member)) for member in members)


def _items(root: Node) -> Iterator[_Item]:
    source = root.text or b""
    seen: Counter[str] = Counter()
    inner_docs = [child for child in root.children if child.child_by_field_name("inner")]
    yield _Item(("", 0), root.start_byte, root.start_byte, "", inner_docs)
    todo = [("", root)]
    while todo:
        scope, parent = todo.pop()
        for heading, node in _with_headings(parent):
            name = f"{scope}/{node.type} {' '.join(field_text(node, field) for field in ('name', 'trait', 'type'))}"
            seen[name] += 1
            start = [*heading, node][0].start_byte
            text = ""
            if any(re.match(f"{_TEST}|{_ONLY_IN_TESTS}", text_of(line)) for line in heading):
                text = source[start - root.start_byte : node.end_byte - root.start_byte].decode(
                    errors="surrogateescape"
                )
            elif (body := node.child_by_field_name("body")) and body.type == "declaration_list":
                todo.append((name, body))
            docs = [line for line in heading if line.child_by_field_name("outer")]
            yield _Item((name, seen[name]), start, node.end_byte, text, docs)


def _with_headings(parent: Node) -> Iterator[tuple[list[Node], Node]]:
    """Yield each item with the attributes and documentation above it."""
    heading: list[Node] = []
    for child in parent.named_children:
        if child.type == "attribute_item" or child.child_by_field_name("outer"):
            heading.append(child)
        elif not child.is_extra:
            yield heading, child
            heading = []


LANGUAGE = Rust()
